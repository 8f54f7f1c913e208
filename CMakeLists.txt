cmake_minimum_required(VERSION 3.22)

file(STRINGS include/ffnn.h version REGEX "^#define FFNN_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM version REPLACE "^.* " "")
list(JOIN version . version)
project(ffnn VERSION ${version} LANGUAGES C)

option(FFNN_BUILD_CLI "Build the ffnn command" ${PROJECT_IS_TOP_LEVEL})
option(FFNN_BUILD_TESTS "Build the tests" OFF)
option(FFNN_SHARED_BLAS "Link the system's shared OpenBLAS in place of a private copy" OFF)
option(FFNN_WERROR "Treat warnings as errors" OFF)
if(PROJECT_IS_TOP_LEVEL) # under a parent, this would change the parent's own libraries
    option(BUILD_SHARED_LIBS "Build libffnn.so as well as libffnn.a" ON)
endif()

# Under a parent project this is an ordinary variable, so it reaches ffnn alone.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release)
    if(PROJECT_IS_TOP_LEVEL)
        set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release or RelWithDebInfo" FORCE)
    endif()
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
    set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()
add_compile_definitions(_GNU_SOURCE)
include(GNUInstallDirs)
include(cmake/FloatingPoint.cmake)

add_library(ffnn_warnings INTERFACE)
target_compile_options(ffnn_warnings INTERFACE
    -Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wno-format-nonliteral
    $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes -Wmissing-prototypes>
    $<$<BOOL:${FFNN_WERROR}>:-Werror>)

find_package(Threads REQUIRED)
add_library(ffnn_dependencies INTERFACE)
target_link_libraries(ffnn_dependencies INTERFACE Threads::Threads m)

add_library(ffnn_objects OBJECT
    src/base/blob.c src/base/error.c src/base/functions.c src/base/name_map.c src/base/text.c
    src/base/short_weights.c src/base/vocabulary.c src/base/weights.c
    src/graph/activation.c src/graph/discontinuities.c
    src/graph/graph.c src/graph/operations.c src/graph/ports.c src/graph/prune.c src/graph/quantization.c
    src/graph/patterns.c src/graph/simplify.c src/graph/terms.c
    src/graph/chain_rule.c src/graph/formulas.c
    src/derivatives/backwards.c src/derivatives/forwards.c src/derivatives/jacobian.c
    src/derivatives/nodes.c src/derivatives/rules.c
    src/plan/conversions.c src/plan/holdings.c src/plan/ranges.c src/plan/schema.c src/plan/tables.c
    src/plan/buffers.c src/plan/layers.c src/plan/planner.c src/plan/quantized.c
    src/plan/chains.c src/plan/noise.c src/plan/precision.c src/plan/preprocessing.c src/plan/routes.c src/plan/steps.c
    src/plan/groups.c src/plan/loops.c src/plan/picks.c src/plan/tiny_groups.c src/runtime/loop.c
    src/kernels/dispatch.c src/kernels/sgemm.c
    src/runtime/builder.c src/runtime/classify.c src/runtime/columns.c src/runtime/compare.c
    src/runtime/bind_columns.c src/runtime/cpus.c
    src/runtime/float_mode.c src/runtime/footprint.c
    src/runtime/introspection.c src/runtime/model.c src/runtime/pool.c src/runtime/run.c
    src/runtime/session.c src/runtime/sharing.c src/runtime/sized.c src/runtime/tile.c
    src/table/bad_rows.c src/table/batches.c src/table/bind.c src/table/blame.c src/table/decimal.c
    src/table/explain.c src/table/field.c src/table/fill.c src/table/results.c src/table/values.c)
target_include_directories(ffnn_objects PUBLIC include src)
target_link_libraries(ffnn_objects PRIVATE ffnn_warnings ffnn_dependencies)

# The library and the command each compile these.
set(ffnn_common_sources
    ${PROJECT_SOURCE_DIR}/src/files/permissions.c ${PROJECT_SOURCE_DIR}/src/files/replacement.c
    ${PROJECT_SOURCE_DIR}/src/names/index.c ${PROJECT_SOURCE_DIR}/src/names/unicode.c)

include(cmake/Twins.cmake)
include(cmake/OpenBLAS.cmake)
include(cmake/Kernels.cmake)
add_subdirectory(src/formats)
include(cmake/Library.cmake)
if(FFNN_BUILD_CLI)
    add_subdirectory(src/cli)
endif()
if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
    add_subdirectory(src/bindings/python)
endif()
include(cmake/Install.cmake)
if(FFNN_BUILD_TESTS)
    enable_language(CXX)
    enable_testing()
    add_subdirectory(tests)
endif()
ffnn_enforce_floating_point(${PROJECT_SOURCE_DIR})
