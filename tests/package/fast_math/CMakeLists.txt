# A user's project that asks for unsafe arithmetic in every way that reaches a subproject.
cmake_minimum_required(VERSION 3.22)
project(fast_math C CXX)

set(unsafe -Ofast -ffast-math -funsafe-math-optimizations -ffinite-math-only -fassociative-math
    -freciprocal-math -fno-signed-zeros -fno-trapping-math -ffp-contract=fast -march=native)
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    list(APPEND unsafe -fsingle-precision-constant -flto)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
        list(APPEND unsafe -mfpmath=387)
    endif()
endif()

list(JOIN unsafe " " text)
foreach(kind C CXX EXE_LINKER SHARED_LINKER)
    set(CMAKE_${kind}_FLAGS ${text})
    set(CMAKE_${kind}_FLAGS_RELEASE ${text})
endforeach()
add_compile_options(-fno-fast-math ${unsafe})
add_link_options(-fno-fast-math ${unsafe})
add_library(host_options INTERFACE)
target_compile_options(host_options INTERFACE "SHELL:${text}")
target_link_options(host_options INTERFACE "SHELL:${text}")
link_libraries($<BUILD_INTERFACE:host_options>)

# The other instruction sets are most of a build, and get their flags in the same way.
set(FFNN_BASELINE_ONLY ON CACHE BOOL "")
set(FFNN_BUILD_CLI ON CACHE BOOL "")
add_subdirectory(${FFNN_SOURCE} ffnn)
