/* Usage: test_instruction_set NAME. CTest runs this for each set that the build has, so that its
 * summary lists those that the other tests had to leave out. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/kernels.h"
#include "support/support.h"

enum { SKIPPED = 77 };

int main(int argc, char **argv)
{
    const ffnn_kernels *lesser = NULL;
    for (int set = 0; argc == 2 && next_integer_set(&set); lesser = ffnn_choose_kernels()) {
        if (strcmp(current_set(), argv[1]) != 0)
            continue;
        if (ffnn_choose_kernels() != lesser)
            return 0;
        printf("The CPU has %s, but the library chose a lesser set's kernels\n", argv[1]);
        return 1;
    }
    return argc == 2 ? SKIPPED : 2;
}
