# For the crate's `vendored` feature: libffnn.a, which holds its private libraries.
cmake_minimum_required(VERSION 3.22)
project(ffnn_vendored C)
set(BUILD_SHARED_LIBS OFF)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_subdirectory(../../.. ffnn EXCLUDE_FROM_ALL)
add_custom_target(ffnn_archive)
add_dependencies(ffnn_archive ffnn)

# A parser of which the system has no archive is left for build.rs to link.
get_target_property(libraries ffnn INTERFACE_LINK_LIBRARIES)
list(FILTER libraries INCLUDE REGEX "\\.so$")
list(JOIN libraries "\n" libraries)
file(WRITE ${PROJECT_BINARY_DIR}/shared-libraries.txt "${libraries}")
