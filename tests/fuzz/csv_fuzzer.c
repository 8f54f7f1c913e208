#include "score_job.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const score_job jobs[] = {
        {2, true, false, "--keep id --on-bad-row blank --rejects /dev/zero", NULL},
        {0, true, true, "--on-bad-row blank --rejects /dev/zero", KINDS_MODEL},
        {2, false, true, "--keep 1 --on-bad-row skip --top 2", NULL},
        {1, false, false, "--format tsv", NULL},
        {2, true, true, "--encoding utf-16 --skip-lines 1", NULL},
        {1, false, false, "--decimal comma --no-header --on-bad-row blank --format npy", NULL},
        {6, false, false, "--on-bad-row skip --rejects /dev/zero", NULL},
        {2, false, false, "--separator ; --header --encoding cp1252", NULL},
        {0, true, false, "--no-multiline --row-names --on-bad-row skip", KINDS_MODEL},
    };
    /* The input stays a plain file: the first two jobs always run, and its length picks another. */
    run_score_job(&jobs[0], data, size);
    run_score_job(&jobs[1], data, size);
    run_score_job(&jobs[2 + size % (sizeof jobs / sizeof *jobs - 2)], data, size);
    return 0;
}
