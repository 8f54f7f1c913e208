/* Results as .npy: the output matrix alone. */
#include <math.h>

#include "score/job.h"

static status begin(job *work, bool is_first)
{
    const reader *input = &work->input;
    const bool knows_rows =
        work->has_one_input && input->format != INPUT_CSV && work->on_bad_row != BAD_ROW_SKIP;
    return is_first ? npy_begin(&work->matrix, &work->results, work->layout.width,
                                knows_rows ? &input->rows : NULL)
                    : STATUS_OK;
}

static status append_rows(const job *work, worker *self, size_t count, piece *out)
{
    const size_t width = work->layout.width;
    if (self->rows.faults == 0)
        buffer_append(&out->results, self->run.scores, count * width * sizeof(float));
    for (size_t row = 0; self->rows.faults > 0 && row < count; row++) {
        const row_info *info = &self->rows.info[row];
        float *scores = self->run.scores + row * width;
        for (size_t i = 0; info->fault && i < width; i++)
            scores[i] = NAN;
        if (!is_left_out(work, info))
            buffer_append(&out->results, scores, width * sizeof(float));
    }
    return STATUS_OK;
}

static status write_rows(job *work, piece *next)
{
    return output_write(work->matrix.body, next->results.data, next->results.length);
}

static status finish(job *work)
{
    const uint64_t blank_rows = work->on_bad_row == BAD_ROW_BLANK ? work->total.bad_rows : 0;
    return npy_finish(&work->matrix, work->total.scored_rows + blank_rows);
}

const result_format npy_results = {begin, append_rows, write_rows, finish};
