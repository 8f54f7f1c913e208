# Compiles the one kernel source once for each instruction set. src/kernels/dispatch.c chooses
# among them at run time.
option(FFNN_PORTABLE_16_LANES "For testing: give the baseline kernels AVX-512's shape" OFF)

function(ffnn_add_kernels isa)
    set(sources across_rows.c columns.c convert.c decisions.c direct.c dot.c doubles.c
        elementwise.c input.c integers.c lone_row.c rowwise.c table.c zero_skipping.c)
    list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/kernels/)
    add_library(ffnn_kernels_${isa} OBJECT ${sources})
    target_include_directories(ffnn_kernels_${isa} PRIVATE
        ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
    target_compile_definitions(ffnn_kernels_${isa} PRIVATE FFNN_ISA_HEADER="kernels/isa/${isa}.h")
    # The kernels are unrolled by hand, and rely on the optimiser even in a debug build.
    target_compile_options(ffnn_kernels_${isa} PRIVATE -O2 -falign-loops=32
        $<$<C_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed> ${ARGN})
    target_link_libraries(ffnn_kernels_${isa} PRIVATE ffnn_warnings)
    target_link_libraries(ffnn_dependencies INTERFACE $<TARGET_OBJECTS:ffnn_kernels_${isa}>)
    add_dependencies(ffnn_dependencies ffnn_kernels_${isa})
endfunction()

if(FFNN_PORTABLE_16_LANES)
    ffnn_add_kernels(baseline -DFFNN_PORTABLE_16_LANES -Wno-psabi)
else()
    ffnn_add_kernels(baseline)
endif()

if(FFNN_X86_64)
    set(avx2 -mavx2 -mfma -mbmi -mbmi2 -mlzcnt -mpopcnt)
    ffnn_add_kernels(avx2 ${avx2})
    ffnn_add_kernels(avx512 ${avx2} -mavx512f -mavx512vl -mavx512bw -mavx512dq)
elseif(FFNN_AARCH64)
    ffnn_add_kernels(neon)
endif()

# GCC otherwise leaves independent chains one after another, where the CPU overlaps too few.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    set_source_files_properties(src/kernels/elementwise.c src/kernels/rowwise.c
        PROPERTIES COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
endif()

# These are plain loops, which the compiler vectorises where they say "omp simd". No OpenMP runtime
# is involved, and a run masks all traps.
set_source_files_properties(src/kernels/convert.c src/kernels/doubles.c src/kernels/integers.c
    PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math")
