#include "score_job.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const score_job jobs[] = {
        {1, false, false, "--format npy", NULL},
        {2, true, true, "--on-bad-row skip --rejects /dev/zero", NULL},
        {6, false, false, "--on-bad-row blank", NULL},
        {0, false, false, "--on-bad-row skip --rejects /dev/zero", INTEGERS_MODEL},
    };
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
        run_score_job(&jobs[i], data, size);
    return 0;
}
