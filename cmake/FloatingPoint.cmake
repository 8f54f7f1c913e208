# Keeps a host project's compiler flags from changing results. Options that come from a linked
# target follow all others on the command line, so ours have the last word.
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" FFNN_X86_64)
check_symbol_exists(__aarch64__ "" FFNN_AARCH64)

# Only an explicit fused multiply-add may fuse. Link-time optimisation would compile the code again
# under the link line's flags, and drop the definitions that --wrap needs.
set(float_flags -fno-fast-math -fno-associative-math -fno-reciprocal-math -fno-finite-math-only
    -fsigned-zeros -ffp-contract=off -fno-math-errno -fno-lto)
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    # To Clang this one would also mean strict exceptions, which stop it from vectorising.
    list(PREPEND float_flags -fno-unsafe-math-optimizations)
endif()
if(FFNN_X86_64)
    list(APPEND float_flags -mfpmath=sse)
endif()

# Flags that are undone only if given: the remedy is unknown to some tools, or has other effects.
get_directory_property(inherited COMPILE_OPTIONS)
get_directory_property(inherited_link LINK_OPTIONS)
get_cmake_property(flag_variables VARIABLES)
list(FILTER flag_variables INCLUDE REGEX "^CMAKE_(C|CXX|[A-Z]+_LINKER)_FLAGS")
foreach(variable ${flag_variables})
    list(APPEND inherited ${${variable}})
endforeach()
list(APPEND inherited ${inherited_link})
if(inherited MATCHES "-Ofast")
    list(PREPEND float_flags -O3) # it also allows stores that race
endif()
if(inherited MATCHES "-fsingle-precision-constant" AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    list(APPEND float_flags -fno-single-precision-constant)
endif()

# On the link line, fast-math adds start-up code that flushes denormals in the whole process.
set(float_link_flags -O2 -fno-fast-math -fno-unsafe-math-optimizations)
if(inherited MATCHES "-mdaz-ftz")
    list(APPEND float_link_flags -mno-daz-ftz)
endif()

# As one group each, since CMake would drop a flag that the host has given earlier.
list(JOIN float_flags " " float_flags)
list(JOIN float_link_flags " " float_link_flags)
add_library(ffnn_floating_point INTERFACE)
target_compile_options(ffnn_floating_point INTERFACE "SHELL:${float_flags}"
    "SHELL:-include \"${PROJECT_SOURCE_DIR}/src/base/strict_math.h\"")
target_link_options(ffnn_floating_point INTERFACE "SHELL:${float_link_flags}")
string(APPEND CMAKE_REQUIRED_FLAGS " ${float_flags}")

# Call this once every target in and below `folder` exists.
function(ffnn_enforce_floating_point folder)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    foreach(target ${targets})
        get_target_property(type ${target} TYPE)
        if(NOT type MATCHES "INTERFACE_LIBRARY|UTILITY")
            set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ffnn_floating_point)
        endif()
    endforeach()
    get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
    foreach(inner ${folders})
        ffnn_enforce_floating_point(${inner})
    endforeach()
endfunction()
