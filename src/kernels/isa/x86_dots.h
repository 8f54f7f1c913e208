/* Integer dot products for AVX2 and AVX-512. They are in assembly because GCC 12 copies each sum
 * to another register and back round the intrinsics. */

#ifdef FFNN_WITH_DOTS

#define QUAD_WEIGHT_OFFSET 0

INLINE vec dot_pairs(vec x, vec weights, vec sums)
{
    __asm__(X86_ENCODING "vpdpwssd %2, %1, %0"
            : "+" X86_REGISTER(sums)
            : X86_REGISTER(x), X86_REGISTER "m"(weights));
    return sums;
}

INLINE vec dot_quads(vec x, vec weights, vec sums)
{
    __asm__(X86_ENCODING "vpdpbusd %2, %1, %0"
            : "+" X86_REGISTER(sums)
            : X86_REGISTER(x), X86_REGISTER "m"(weights));
    return sums;
}

#else

INLINE vec dot_pairs(vec x, vec weights, vec sums)
{
    vec products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+" X86_REGISTER(sums), "=&" X86_REGISTER(products)
            : X86_REGISTER(x), X86_REGISTER "m"(weights));
    return sums;
}

#endif
