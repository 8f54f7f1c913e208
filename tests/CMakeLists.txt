find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_LIBRARY)
    message(FATAL_ERROR "The tests need CMocka. On Debian or Ubuntu, install libcmocka-dev.")
endif()

add_library(ffnn_test_support STATIC
    support/arrow.c support/instruction_sets.c support/network.c support/reference.c
    support/support.c)
target_include_directories(ffnn_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(ffnn_test_support PUBLIC ${CMOCKA_LIBRARY} Threads::Threads m ffnn_warnings)

# A CMocka program that sees the library as users do.
function(ffnn_add_test name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE ffnn_test_support ffnn)
    add_test(NAME ${name} COMMAND ${name})
endfunction()

# One that is linked with the library's objects, and so reaches its internals.
function(ffnn_add_internal_program name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE ffnn_test_support ffnn_objects ffnn_formats
        ffnn_dependencies)
    target_link_options(${name} PRIVATE $<$<NOT:$<PLATFORM_ID:Darwin>>:LINKER:--gc-sections>)
endfunction()

function(ffnn_add_internal_test name)
    ffnn_add_internal_program(${name} ${ARGN})
    add_test(NAME ${name} COMMAND ${name})
endfunction()

# A documented example, which must print what the .txt file beside it says. Further arguments are
# its own.
set(ffnn_iris ${CMAKE_CURRENT_SOURCE_DIR}/models/sklearn-dataframe-columns/model.onnx)
function(ffnn_add_example name file)
    set(source ${PROJECT_SOURCE_DIR}/docs/examples/${file})
    cmake_path(REPLACE_EXTENSION source .txt OUTPUT_VARIABLE printed)
    add_executable(example_${name} ${source})
    target_link_libraries(example_${name} PRIVATE ffnn ffnn_warnings Threads::Threads)
    add_test(NAME example_${name} COMMAND example_${name} ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${printed})
    file(READ ${printed} expected)
    string(REGEX REPLACE "([][.()+*?^$|])" "\\\\\\1" expected "${expected}")
    set_tests_properties(example_${name} PROPERTIES PASS_REGULAR_EXPRESSION "^${expected}$")
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
    cmake_path(GET suite PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
