# Compiles the one kernel source once for each instruction set. src/kernels/dispatch.c chooses
# among them at run time.
option(FFNN_PORTABLE_16_LANES "For testing: give the baseline kernels AVX-512's shape" OFF)
option(FFNN_BASELINE_ONLY "For testing: compile no other instruction set" OFF)
if(FFNN_BASELINE_ONLY)
    add_compile_definitions(FFNN_BASELINE_ONLY)
    target_compile_definitions(ffnn_objects PRIVATE FFNN_BASELINE_ONLY)
endif()

function(ffnn_compile_kernels name isa sources)
    list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/kernels/)
    set(target ffnn_kernels_${name})
    add_library(${target} OBJECT ${sources})
    target_include_directories(${target} PRIVATE
        ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
    target_compile_definitions(${target} PRIVATE FFNN_ISA_HEADER="kernels/isa/${isa}.h")
    # The kernels are unrolled by hand, and rely on the optimiser even in a debug build. Nothing
    # unwinds through them.
    target_compile_options(${target} PRIVATE -O2 -falign-loops=32
        $<$<CONFIG:Release>:-fno-asynchronous-unwind-tables -fno-unwind-tables>
        $<$<C_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed> ${ARGN})
    target_link_libraries(${target} PRIVATE ffnn_warnings)
    target_link_libraries(ffnn_dependencies INTERFACE $<TARGET_OBJECTS:${target}>)
    add_dependencies(ffnn_dependencies ${target})
    # clang-tidy sees each source at each number of bits, and through the tables each set's header.
    if(NOT name MATCHES "^(baseline|baseline_int16|avx512_vnni_int8|neon_dot_int8|.*_table)$")
        set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    endif()
endfunction()

# A variant has a table and integer kernels of its own, and shares the rest with its set.
function(ffnn_add_variant variant isa)
    set_property(GLOBAL APPEND PROPERTY FFNN_VARIANTS ${variant})
    set(options -DFFNN_VARIANT=${variant} ${ARGN})
    ffnn_compile_kernels(${variant}_table ${isa} table.c ${options})
    foreach(bits 16 8)
        ffnn_compile_kernels(${variant}_int${bits} ${isa} "direct.c;short_rows.c;zero_skipping.c"
            -DFFNN_BITS=${bits} ${options})
    endforeach()
endfunction()

function(ffnn_add_kernels isa)
    set(sources across_rows.c chain_rule.c columns.c convert.c decisions.c direct.c dot.c doubles.c
        elementwise.c input.c integers.c lone_row.c magnitudes.c product.c rowwise.c
        zero_skipping.c)
    ffnn_compile_kernels(${isa} ${isa} "${sources}" ${ARGN})
    ffnn_add_variant(${isa} ${isa} ${ARGN})
endfunction()

if(FFNN_PORTABLE_16_LANES)
    ffnn_add_kernels(baseline -DFFNN_PORTABLE_16_LANES -Wno-psabi)
else()
    ffnn_add_kernels(baseline)
endif()

if(FFNN_X86_64 AND NOT FFNN_BASELINE_ONLY)
    set(avx2 -mavx2 -mfma -mbmi -mbmi2 -mlzcnt -mpopcnt)
    set(avx512 ${avx2} -mavx512f -mavx512vl -mavx512bw -mavx512dq)
    ffnn_add_kernels(avx2 ${avx2})
    ffnn_add_kernels(avx512 ${avx512})
    ffnn_add_variant(avx2_vnni avx2 ${avx2} -DFFNN_WITH_DOTS)
    ffnn_add_variant(avx512_vnni avx512 ${avx512} -DFFNN_WITH_DOTS)
elseif(FFNN_AARCH64 AND NOT FFNN_BASELINE_ONLY)
    ffnn_add_kernels(neon)
    ffnn_add_variant(neon_dot neon -march=armv8.2-a+dotprod -DFFNN_WITH_DOTS)
endif()

# GCC otherwise leaves independent chains one after another, where the CPU overlaps too few.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    set_source_files_properties(src/kernels/elementwise.c src/kernels/rowwise.c
        PROPERTIES COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
endif()

# Its loops are short and often entered. One that straddles a third cache line is a tenth slower.
set_source_files_properties(src/kernels/zero_skipping.c PROPERTIES COMPILE_OPTIONS -falign-loops=64)

# These are plain loops, which the compiler vectorises where they say "omp simd". No OpenMP runtime
# is involved, and a run masks all traps.
set_source_files_properties(src/kernels/convert.c src/kernels/doubles.c src/kernels/integers.c
    PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math")

# Newer GCCs would copy enough blocks here to take a process past its limit on locked memory.
# zero_skipping.c is left out, as it would lose a tenth of its speed.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    set(sources chain_rule.c convert.c direct.c doubles.c elementwise.c input.c integers.c rowwise.c
        short_rows.c)
    list(TRANSFORM sources PREPEND src/kernels/)
    set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -fno-thread-jumps)
endif()
