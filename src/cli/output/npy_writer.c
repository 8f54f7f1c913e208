#include "output/npy_writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "input/npy_header.h"
#include "util/files.h"

/* Any count of rows fits, so the header can be written over. */
enum { HEADER_BYTES = 128, PREFIX_BYTES = 10 };

static status write_header(const npy_writer *self, uint64_t rows)
{
    char dictionary[HEADER_BYTES - PREFIX_BYTES];
    (void)snprintf(dictionary, sizeof dictionary,
                   "{'descr': '<f4', 'fortran_order': False, 'shape': (%" PRIu64 ", %zu), }", rows,
                   self->width);
    char header[HEADER_BYTES + 1];
    (void)snprintf(header, sizeof header, NPY_MAGIC "%c%c%c%c%-*s\n", 1, 0,
                   HEADER_BYTES - PREFIX_BYTES, 0, HEADER_BYTES - PREFIX_BYTES - 1, dictionary);
    return output_write(self->file, header, HEADER_BYTES);
}

status npy_begin(npy_writer *self, output_file *file, size_t width, const uint64_t *rows)
{
    self->file = self->body = file;
    self->width = width;
    if (rows || file->target.is_draft)
        return write_header(self, rows ? *rows : 0);
    self->body = &self->spool;
    self->spool.name = "a temporary file";
    const status result = open_scratch_file(&self->spool.target.descriptor);
    self->spool.target.owns_descriptor = !result;
    return result;
}

status npy_finish(npy_writer *self, uint64_t rows)
{
    if (self->file->target.is_draft) {
        const status rewound = output_rewind(self->file);
        return rewound ? rewound : write_header(self, rows);
    }
    if (self->body == self->file)
        return STATUS_OK;

    status result = write_header(self, rows);
    char block[1 << 16];
    for (uint64_t done = 0; !result && done < self->spool.written; done += sizeof block) {
        const size_t count = smaller(sizeof block, self->spool.written - done);
        if (!(result =
                  read_at(self->spool.target.descriptor, self->spool.name, block, count, done)))
            result = output_write(self->file, block, count);
    }
    return result;
}

void npy_close(npy_writer *self)
{
    output_close(&self->spool);
}
