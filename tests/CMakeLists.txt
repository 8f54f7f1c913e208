find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_LIBRARY)
    message(FATAL_ERROR "The tests need CMocka. On Debian or Ubuntu, install libcmocka-dev.")
endif()

add_library(ffnn_test_support STATIC
    support/arrow.c support/network.c support/reference.c support/support.c)
target_include_directories(ffnn_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(ffnn_test_support PUBLIC ${CMOCKA_LIBRARY} Threads::Threads m ffnn_warnings)

# A CMocka program that sees the library as users do.
function(ffnn_add_test name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE ffnn_test_support ffnn)
    add_test(NAME ${name} COMMAND ${name})
endfunction()

# One that is linked with the library's objects, and so reaches its internals.
function(ffnn_add_internal_test name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE ffnn_test_support ffnn_objects ffnn_formats
        ffnn_dependencies)
    target_link_options(${name} PRIVATE $<$<NOT:$<PLATFORM_ID:Darwin>>:LINKER:--gc-sections>)
    add_test(NAME ${name} COMMAND ${name})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
    cmake_path(GET suite PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
