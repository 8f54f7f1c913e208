# The promises of docs/guarantees.md. ./dev check runs these; ./dev test leaves them out.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    return()
endif()

set_property(DIRECTORY PROPERTY LABELS safety)
set(CMAKE_C_VISIBILITY_PRESET default) # so that these programs can stand in for libc and OpenBLAS

add_library(safety_process STATIC process.c)
add_library(safety_subjects STATIC subjects.c)
target_link_libraries(safety_process PRIVATE ffnn_warnings)
target_link_libraries(safety_subjects PRIVATE ffnn_test_support)
target_compile_definitions(safety_subjects PUBLIC MODELS_FOLDER="${PROJECT_SOURCE_DIR}/tests/models"
    CASES_FOLDER="${PROJECT_SOURCE_DIR}/tests/cases")

# It runs before any sanitizer has started, so it is not instrumented.
add_library(safety_interpose OBJECT interpose.c)
target_link_libraries(safety_interpose PRIVATE ffnn_warnings)
target_compile_options(safety_interpose PRIVATE -fno-sanitize=all -fno-builtin)
if(CMAKE_C_FLAGS MATCHES "-fsanitize=address")
    target_compile_definitions(safety_interpose PRIVATE UNDER_ASAN)
endif()

function(add_safety_test name)
    ffnn_add_test(safety_${name} test_${name}.c)
    target_link_libraries(safety_${name} PRIVATE safety_subjects safety_process ${ARGN})
    set_tests_properties(safety_${name} PROPERTIES TIMEOUT 900)
endfunction()

add_safety_test(concurrency)
add_safety_test(tile_heights)
if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize=thread" AND NOT FFNN_SHARED_BLAS)
    add_safety_test(out_of_memory safety_interpose)
endif()

# The rest watch the process itself, which sanitizers and emulators disturb.
if(CMAKE_C_FLAGS MATCHES "-fsanitize" OR CMAKE_CROSSCOMPILING)
    return()
endif()

add_safety_test(big)
add_safety_test(fork safety_interpose)

add_executable(safety_probe probe.c)
target_link_libraries(safety_probe PRIVATE ffnn ffnn_warnings safety_process)

# A shared OpenBLAS starts threads, locks and allocates by itself.
if(FFNN_SHARED_BLAS)
    return()
endif()

add_safety_test(real_time safety_interpose)
add_safety_test(footprint safety_interpose)
add_safety_test(locked_memory)

add_safety_test(guest)
target_compile_definitions(safety_guest PRIVATE LOCALE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
foreach(locale tr_TR ps_AF)
    add_test(NAME safety_make_locale_${locale}
        COMMAND localedef -i ${locale} -f UTF-8 ${CMAKE_CURRENT_BINARY_DIR}/${locale}.UTF-8)
    set_tests_properties(safety_make_locale_${locale} PROPERTIES FIXTURES_SETUP locale)
endforeach()
set_tests_properties(safety_guest PROPERTIES FIXTURES_REQUIRED locale)

if(NOT ffnn_shared_target)
    return()
endif()

add_executable(safety_plugin test_plugin.c)
add_dependencies(safety_plugin ffnn)
target_compile_definitions(safety_plugin PRIVATE LIBRARY_PATH="$<TARGET_FILE:ffnn>")
target_link_libraries(safety_plugin
    PRIVATE safety_process safety_interpose ffnn_test_support ${CMAKE_DL_LIBS})
set_target_properties(safety_plugin PROPERTIES ENABLE_EXPORTS ON)
add_test(NAME safety_plugin COMMAND safety_plugin)
