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
