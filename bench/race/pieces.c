/* A peer takes a huge batch faster in pieces, whose intermediate values stay in cache. The
 * setting "pieces" asks for small ones, of any batch, and "whole" for none. */
#include "race.h"

#include <stdlib.h>
#include <string.h>

enum { WHOLE_ROWS = 10000, LARGE_PIECE_ROWS = 4096, SMALL_PIECE_ROWS = 256 };

typedef struct pieces_runner {
    runner base;
    course pieces;
    size_t per_batch;
    runner *inner;
    float *output;
} pieces_runner;

static void run(runner *base, size_t batch)
{
    pieces_runner *self = (pieces_runner *)base;
    const size_t floats = self->pieces.rows * self->pieces.output_width;
    for (size_t i = 0; i < self->per_batch; i++) {
        self->inner->run(self->inner, batch * self->per_batch + i);
        memcpy(self->output + i * floats, self->inner->result(self->inner), floats * sizeof(float));
    }
}

static const float *result(runner *base)
{
    return ((pieces_runner *)base)->output;
}

static void close_runner(runner *base)
{
    pieces_runner *self = (pieces_runner *)base;
    self->inner->close(self->inner);
    free((void *)self->pieces.batches);
    free(self->output);
    free(self);
}

/* The most rows, up to `most`, that divide a batch evenly. */
static size_t piece_rows(const course *course, size_t most)
{
    while (course->rows % most)
        most--;
    return most;
}

runner *open_entrant(const course *course, const entrant *entrant)
{
    const bool is_small = strcmp(entrant->setting, "pieces") == 0;
    const size_t most = is_small ? SMALL_PIECE_ROWS : LARGE_PIECE_ROWS;
    const size_t rows = piece_rows(course, most);
    const bool divides = rows < course->rows && rows >= most / 4;
    if (is_small && !divides)
        return NULL;
    const bool is_whole = is_ffnn(entrant) || strcmp(entrant->setting, "whole") == 0;
    if (!is_small && (is_whole || course->rows <= WHOLE_ROWS || !divides))
        return entrant->library->open(course, entrant);

    pieces_runner *self = allocate(1, sizeof *self);
    self->base = (runner){run, result, NULL, close_runner};
    self->per_batch = course->rows / rows;
    self->pieces = *course;
    self->pieces.rows = rows;
    self->pieces.batch_count *= self->per_batch;
    self->pieces.batches = allocate(self->pieces.batch_count, sizeof(char *));
    for (size_t i = 0; i < self->pieces.batch_count; i++)
        self->pieces.batches[i] =
            course->batches[i / self->per_batch] + i % self->per_batch * rows * row_bytes(course);
    self->inner = entrant->library->open(&self->pieces, entrant);
    if (!self->inner) {
        free((void *)self->pieces.batches);
        free(self);
        return NULL;
    }
    self->output = allocate(course->rows * course->output_width, sizeof(float));
    return &self->base;
}
