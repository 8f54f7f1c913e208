# pip enters this folder from the root, to make a wheel. Configured on its own, it makes a folder
# for PYTHONPATH that uses the library of an existing build:
#   cmake -S src/bindings/python -B build/python -DFFNN_BUILD_DIR=$PWD/build
cmake_minimum_required(VERSION 3.20)
set(header_dir "${CMAKE_CURRENT_SOURCE_DIR}/../../../include")

if(NOT TARGET ffnn)
    project(ffnn_python C)
    find_library(FFNN_LIBRARY ffnn PATHS "${FFNN_BUILD_DIR}/lib" NO_DEFAULT_PATH REQUIRED)
    add_library(ffnn SHARED IMPORTED)
    set_target_properties(ffnn PROPERTIES
        IMPORTED_LOCATION "${FFNN_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${header_dir}")
endif()

find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
    message(FATAL_ERROR "Python's C headers are missing. On Debian or Ubuntu, install python3-dev.")
endif()

add_custom_command(OUTPUT native.c
    COMMAND Python::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/generate_native.py"
            "${header_dir}/ffnn.h" native.c
    DEPENDS generate_native.py arrow_stream.h "${header_dir}/ffnn.h"
    VERBATIM)
# cffi's code keeps to Python's stable ABI, so one wheel serves every later version.
Python_add_library(ffnn_native MODULE native.c)
target_link_libraries(ffnn_native PRIVATE ffnn)
target_include_directories(ffnn_native PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
set_target_properties(ffnn_native PROPERTIES
    OUTPUT_NAME _native
    SUFFIX .abi3.so
    C_VISIBILITY_PRESET default
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/ffnn")

if(NOT SKBUILD)
    target_compile_options(ffnn_native PRIVATE -O2)
    file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ffnn/*.py)
    foreach(module IN LISTS modules)
        cmake_path(GET module PARENT_PATH folder)
        file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${folder}")
        file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${module}"
             "${CMAKE_CURRENT_BINARY_DIR}/${module}" SYMBOLIC)
    endforeach()
    file(CREATE_LINK "${FFNN_BUILD_DIR}/lib" "${CMAKE_CURRENT_BINARY_DIR}/ffnn/lib" SYMBOLIC)
    configure_file(launcher.py launcher.py COPYONLY)
    return()
endif()

# A wheel holds no symbolic links, so the library goes in once, under its SONAME.
set_property(TARGET ffnn PROPERTY VERSION)
set_target_properties(ffnn_native PROPERTIES INSTALL_RPATH $ORIGIN/lib)
install(TARGETS ffnn LIBRARY DESTINATION ffnn/lib COMPONENT python NAMELINK_SKIP)
install(TARGETS ffnn_native LIBRARY DESTINATION ffnn COMPONENT python)
install(FILES "${PROJECT_SOURCE_DIR}/docs/THIRD-PARTY-NOTICES.txt"
    DESTINATION "${SKBUILD_METADATA_DIR}/licenses" COMPONENT python)

if(FFNN_BUILD_CLI)
    set_target_properties(ffnn_cli PROPERTIES EXCLUDE_FROM_ALL ON)
    set_target_properties(ffnn_command PROPERTIES INSTALL_RPATH $ORIGIN)
    install(TARGETS ffnn_command LIBRARY DESTINATION ffnn/lib COMPONENT python)
    install(PROGRAMS launcher.py DESTINATION "${SKBUILD_SCRIPTS_DIR}" RENAME ffnn COMPONENT python)
endif()
