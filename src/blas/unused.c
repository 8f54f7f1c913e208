/* OpenBLAS's table for each CPU names every kernel, so a static link would take them all: 25 MB.
 * Defining the ones that a matrix product never calls keeps the archive's out. The generated header
 * has an UNUSED line for each (cmake/OpenBLASUnused.cmake). */
#include <stdio.h>
#include <stdlib.h>

_Noreturn void ffnn_blas_unused(void);

void ffnn_blas_unused(void)
{
    (void)fputs("ffnn: OpenBLAS called a kernel that this build left out\n", stderr);
    abort();
}

/* Weak, so that a kernel which shares an archive member with a needed one is not defined twice. */
#define UNUSED(name) ".weak " #name "\n.hidden " #name "\n.set " #name ", ffnn_blas_unused\n"
__asm__(
#include "blas_unused.h"
    "");
