/* Compiled into ffnn._native: checks for which NumPy's overhead would double a one-row call. */
#include <float.h>
#include <math.h>
#include <stddef.h>

/* Whether a number may be infinite as a float32. A NaN is not. */
static int reaches_float_limit(const void *numbers, size_t count, size_t item_size)
{
    int found = 0;
    if (item_size == sizeof(float))
        for (size_t i = 0; i < count; i++)
            found |= fabsf(((const float *)numbers)[i]) >= FLT_MAX;
    else
        for (size_t i = 0; i < count; i++)
            found |= fabsf((float)((const double *)numbers)[i]) >= FLT_MAX;
    return found;
}
