# Writes the header for src/blas/unused.c: the kernels in OpenBLAS's per-CPU tables that sgemm and
# dgemm never call. `symbols` is what nm says of the archive, member by member.
function(ffnn_list_unused_kernels symbols header)
    set(needed "[sd]gemm")
    # Some builds hand a product of one row or column to gemv, which calls on vector kernels.
    if(symbols MATCHES "\ncblas_[sd]gemm\\.o:[^:]* U [sd]gemv_\n")
        string(APPEND needed "|^[sd](gemv|scal|copy|axpy|dot)_")
    endif()

    # A kernel's name ends in its CPU's, in capitals. A build for one CPU has no tables.
    string(REGEX MATCHALL "\nsetparam_[A-Z0-9_]+\\.o:[^:]*" tables "${symbols}")
    string(REGEX MATCHALL " U [a-z][A-Za-z0-9_]*_[A-Z][A-Z0-9]*\n" kernels "${tables}")
    list(TRANSFORM kernels REPLACE "^ U |\n" "")
    # Of the small-matrix kernels, src/blas/private.c permits only sgemm's untransposed ones.
    set(never_permitted ${kernels})
    list(FILTER never_permitted INCLUDE REGEX "^(dgemm_small_kernel|sgemm_small_kernel(_b0)?_(nt|tn|tt))_")
    list(FILTER kernels EXCLUDE REGEX "${needed}")
    list(APPEND kernels ${never_permitted})
    list(REMOVE_DUPLICATES kernels)
    list(TRANSFORM kernels REPLACE "(.+)" "UNUSED(\\1)\n")
    list(JOIN kernels "" lines)
    file(CONFIGURE OUTPUT ${header} CONTENT "${lines}")
endfunction()

# Sets `options` to have the linker give some CPUs another's table, which leaves out their own
# kernels. Those from before 2016 get a common one's, and newer ones that of the CPU whose sgemm and
# dgemm theirs are copies of.
function(ffnn_share_cpu_tables symbols options)
    set(PRESCOTT CORE2 PENRYN DUNNINGTON ATOM NANO OPTERON_SSE3 BARCELONA BOBCAT)
    set(SANDYBRIDGE BULLDOZER PILEDRIVER STEAMROLLER EXCAVATOR)
    set(HASWELL ZEN)
    set(SKYLAKEX COOPERLAKE SAPPHIRERAPIDS)
    set(aliases "")
    foreach(common PRESCOTT SANDYBRIDGE HASWELL SKYLAKEX)
        foreach(cpu ${${common}})
            if(symbols MATCHES " D gotoblas_${cpu}\n" AND symbols MATCHES " D gotoblas_${common}\n")
                list(APPEND aliases -Wl,--defsym=gotoblas_${cpu}=gotoblas_${common})
            endif()
        endforeach()
    endforeach()
    set(${options} ${aliases} PARENT_SCOPE)
endfunction()
