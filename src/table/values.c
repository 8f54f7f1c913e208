/* A range of an Arrow column, whatever its type and encoding, as doubles. */
#include <math.h>

#include "base/sizes.h"
#include "encodings/float16.h"
#include "runtime/model.h"
#include "table/field.h"

#define INTEGER_TYPES(X)                                                                           \
    X(FFNN_INT8, int8_t)                                                                           \
    X(FFNN_INT16, int16_t)                                                                         \
    X(FFNN_INT32, int32_t)                                                                         \
    X(FFNN_INT64, int64_t)                                                                         \
    X(FFNN_UINT8, uint8_t)                                                                         \
    X(FFNN_UINT16, uint16_t)                                                                       \
    X(FFNN_UINT32, uint32_t)                                                                       \
    X(FFNN_UINT64, uint64_t)

/* A case that converts `count` entries at `data` to `out`. */
#define CONVERT(element, type)                                                                     \
    case element:                                                                                  \
        for (size_t i = 0; i < count; i++) {                                                       \
            type number;                                                                           \
            memcpy(&number, data + i * sizeof number, sizeof number);                              \
            out[i] = (__typeof__(*out))number;                                                     \
        }                                                                                          \
        break;

static const char *entry(const ffnn_field *field, size_t index)
{
    return field->data + (field->offset + index) * field->size;
}

/* ---- Numbers ---- */

static void read_numbers(const ffnn_field *field, size_t first, size_t count, double *restrict out)
{
    const char *restrict data = entry(field, first);
    switch (field->element) {
        INTEGER_TYPES(CONVERT)
        CONVERT(FFNN_FLOAT32, float)
        CONVERT(FFNN_FLOAT64, double)
    default:
        for (size_t i = 0; i < count; i++) {
            uint16_t bits;
            memcpy(&bits, data + i * sizeof bits, sizeof bits);
            out[i] = ffnn_from_float16(bits);
        }
    }
}

static void read_integers(const ffnn_field *field, size_t first, size_t count,
                          const double *numbers, int64_t *out)
{
    if (!ffnn_is_real(field->element)) {
        if (field->size == sizeof *out)
            memcpy(out, entry(field, first), count * sizeof *out);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const double x = numbers[i];
        out[i] = x >= -0x1p63 && x < 0x1p63 ? (int64_t)x
                 : x > 0 && x < 0x1p64      ? (int64_t)(uint64_t)x
                                            : 0;
    }
}

/* ---- Strings ---- */

static const char *offset_string_at(const ffnn_field *field, size_t index, ffnn_text *text)
{
    const char *offsets = entry(field, 0), *bytes = field->array->buffers[2];
    const size_t start = ffnn_load_offset(offsets, field->size, index);
    const size_t end = ffnn_load_offset(offsets, field->size, index + 1);
    const size_t last = ffnn_load_offset(offsets, field->size, field->length);
    if (start > end || end > last || last > PTRDIFF_MAX)
        return "its strings' offsets fall, or are negative";
    if (!bytes && end > start)
        return "a buffer is NULL";
    *text = (ffnn_text){bytes ? bytes + start : "", end - start};
    return NULL;
}

static const char *viewed_string_at(const ffnn_field *field, size_t index, ffnn_text *text)
{
    enum { LENGTH, PREFIX, BUFFER, START, MOST_INLINE = 12, OTHER_BUFFERS = 3 };
    const char *view = entry(field, index);
    const size_t length = ffnn_load_offset(view, sizeof(int32_t), LENGTH);
    if (length <= MOST_INLINE) {
        *text = (ffnn_text){view + PREFIX * sizeof(int32_t), length};
        return NULL;
    }
    const void **buffers = field->array->buffers + 2;
    const size_t buffer_count = (size_t)field->array->n_buffers - OTHER_BUFFERS;
    const size_t buffer = ffnn_load_offset(view, sizeof(int32_t), BUFFER);
    const size_t start = ffnn_load_offset(view, sizeof(int32_t), START);
    if (buffer >= buffer_count || !buffers[buffer])
        return "a string view names a buffer that is not there";
    const size_t size = ffnn_load_offset(buffers[buffer_count], sizeof(int64_t), buffer);
    if (size > PTRDIFF_MAX || start > size || length > size - start)
        return "a string view reaches outside its buffer";
    *text = (ffnn_text){(const char *)buffers[buffer] + start, length};
    return NULL;
}

static inline const char *string_at(const ffnn_field *field, size_t index, ffnn_text *text)
{
    return field->type == FFNN_ARROW_STRING ? offset_string_at(field, index, text)
                                            : viewed_string_at(field, index, text);
}

static const char *read_strings(const ffnn_field *shared, size_t first, size_t count, double *out)
{
    enum { BYTES_AHEAD = 2048 };
    const ffnn_field field = *shared; /* so that it stays in registers across the look-ups */
    const ffnn_vocabulary *vocabulary = field.model->plan->columns[field.column].vocabulary;
    for (size_t i = 0; i < count;) {
        ffnn_text texts[FFNN_TEXTS_AT_ONCE];
        size_t rows[FFNN_TEXTS_AT_ONCE], found = 0;
        int32_t codes[FFNN_TEXTS_AT_ONCE];
        for (; i < count && found < FFNN_TEXTS_AT_ONCE; i++) {
            if (ffnn_field_is_null(&field, first + i))
                continue;
            const char *fault = string_at(&field, first + i, &texts[found]);
            if (fault)
                return fault;
            /* Strings lie in order, but a tile takes too few for the CPU to see that in time. */
            __builtin_prefetch((const void *)((uintptr_t)texts[found].start + BYTES_AHEAD));
            rows[found++] = i;
        }
        ffnn_vocabulary_codes(vocabulary, texts, found, codes);
        for (size_t k = 0; k < found; k++)
            out[rows[k]] = codes[k];
    }
    return NULL;
}

/* ---- Dictionaries and runs ---- */

/* A negative index comes out huge. */
static void read_indices(const ffnn_field *field, size_t first, size_t count,
                         uint64_t *restrict out)
{
    const char *restrict data = entry(field, first);
    switch (field->element) {
        INTEGER_TYPES(CONVERT) /* NOLINT(bugprone-signed-char-misuse,cert-str34-c) */
    default:
        __builtin_unreachable();
    }
}

static const char *read_dictionary(const ffnn_field *field, size_t first, size_t count, double *out,
                                   int64_t *integers)
{
    enum { AT_ONCE = 64 };
    uint64_t indices[AT_ONCE];
    const size_t entry_count = field->values->length;
    const double *entries = field->has_entries && !integers ? field->entries : NULL;
    for (size_t i = 0; i < count; i++) {
        if (i % AT_ONCE == 0)
            read_indices(field, first + i, ffnn_min(count - i, AT_ONCE), indices);
        const uint64_t index = indices[i % AT_ONCE];
        if (entries && index < entry_count) {
            out[i] = entries[index];
        } else if (!ffnn_field_is_null(field, first + i)) {
            const char *fault = index < entry_count
                                    ? ffnn_field_read(field->values, index, 1, out + i,
                                                      integers ? integers + i : NULL)
                                    : "an index is outside its dictionary";
            if (fault)
                return fault;
        }
    }
    return NULL;
}

const char *ffnn_field_prepare(ffnn_field *field, size_t reads)
{
    if (!field->entries)
        return NULL;
    const size_t count = field->values->length;
    field->has_entries = count <= ffnn_min(reads, field->entry_capacity);
    return field->has_entries && count
               ? ffnn_field_read(field->values, 0, count, field->entries, NULL)
               : NULL;
}

static size_t run_end(const ffnn_field *field, size_t run)
{
    return ffnn_load_offset(entry(field->run_ends, 0), field->run_ends->size, run);
}

/* The number of runs, if none holds that entry. */
static size_t find_run(const ffnn_field *field, size_t index)
{
    size_t low = 0, high = field->run_ends->length;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (run_end(field, middle) <= field->offset + index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const char *read_runs(const ffnn_field *field, size_t first, size_t count, double *out,
                             int64_t *integers)
{
    const size_t start = field->offset + first;
    for (size_t i = 0, run = find_run(field, first); i < count; run++) {
        const size_t end = run < field->run_ends->length ? run_end(field, run) : 0;
        if (end <= start + i || end > PTRDIFF_MAX || ffnn_field_is_null(field->run_ends, run))
            return "its runs' ends fall, or stop short";
        double number = 0;
        int64_t integer = 0;
        const char *fault =
            ffnn_field_read(field->values, run, 1, &number, integers ? &integer : NULL);
        if (fault)
            return fault;
        for (const size_t stop = ffnn_min(end - start, count); i < stop; i++) {
            out[i] = number;
            if (integers)
                integers[i] = integer;
        }
    }
    return NULL;
}

/* ---- Any column ---- */

/* Takes the bitmap 56 entries at a time, so the cost goes with the number of nulls. */
static void mark_nulls(const ffnn_field *field, size_t first, size_t count, double *out)
{
    enum { AT_ONCE = 56 };
    for (size_t done = 0; done < count; done += AT_ONCE) {
        const size_t at = field->offset + first + done, here = ffnn_min(count - done, AT_ONCE);
        uint64_t bits = 0;
        for (size_t byte = 0; 8 * byte < at % 8 + here; byte++)
            bits |= (uint64_t)field->validity[at / 8 + byte] << 8 * byte;
        for (bits = ~bits >> at % 8 & (((uint64_t)1 << here) - 1); bits; bits &= bits - 1)
            out[done + (size_t)__builtin_ctzll(bits)] = NAN;
    }
}

const char *ffnn_field_read(const ffnn_field *field, size_t first, size_t count, double *out,
                            int64_t *integers)
{
    const char *fault = NULL;
    switch (field->type) {
    case FFNN_ARROW_NUMBER:
        read_numbers(field, first, count, out);
        if (integers)
            read_integers(field, first, count, out, integers);
        break;
    case FFNN_ARROW_BOOLEAN:
        for (size_t i = 0; i < count; i++)
            out[i] = ffnn_bit((const uint8_t *)field->data, field->offset + first + i);
        break;
    case FFNN_ARROW_DECIMAL:
        for (size_t i = 0; i < count; i++)
            out[i] = ffnn_decimal_value(entry(field, first + i), field->size, field->scale,
                                        integers ? integers + i : NULL);
        break;
    case FFNN_ARROW_STRING:
    case FFNN_ARROW_STRING_VIEW:
        fault = read_strings(field, first, count, out);
        break;
    case FFNN_ARROW_DICTIONARY:
        fault = read_dictionary(field, first, count, out, integers);
        break;
    case FFNN_ARROW_RUNS:
        fault = read_runs(field, first, count, out, integers);
        break;
    default:
        for (size_t i = 0; i < count; i++)
            out[i] = NAN;
    }
    if (field->validity)
        mark_nulls(field, first, count, out);
    return fault;
}

ffnn_text ffnn_field_text(const ffnn_field *field, size_t index)
{
    ffnn_text text = {NULL, 0};
    uint64_t entry_index = 0;
    if (ffnn_field_is_null(field, index))
        return text;
    if (field->type == FFNN_ARROW_RUNS)
        return ffnn_field_text(field->values, find_run(field, index));
    if (field->type == FFNN_ARROW_DICTIONARY) {
        read_indices(field, index, 1, &entry_index);
        return ffnn_field_text(field->values, entry_index);
    }
    if (field->element == FFNN_STRING)
        (void)string_at(field, index, &text);
    return text;
}
