/* Columns to rows: a tile of the input matrix, filled from an Arrow batch. */
#include <math.h>

#include "base/blob.h"
#include "base/sizes.h"
#include "table/table.h"

/* Columns are transposed a group at a time, so that each row gets a whole cache line. Those that
 * need converting pass through a staging area, which stays in the first-level cache. */
enum { LINE = 64, VECTOR = 16, STAGED_ROWS = 256 };

typedef struct {
    union {
        float floats[LINE / sizeof(float)][STAGED_ROWS];
        double doubles[LINE / sizeof(double)][STAGED_ROWS];
    };
    double wide[STAGED_ROWS];
    int64_t integers[STAGED_ROWS];
} staging;

static size_t element_size(const ffnn_table *table)
{
    return table->is_double ? sizeof(double) : sizeof(float);
}

/* Whole vectors. A long row takes an odd number of cache lines, or else the rows of a tile would
 * compete for a few of the cache's sets: 1,024 columns then fill three times as slowly. */
static size_t padded_row_bytes(size_t bytes)
{
    const size_t lines = ffnn_divide_up(bytes, LINE);
    return lines < 4 ? ffnn_round_up(bytes, VECTOR) : (lines | 1) * LINE;
}

ffnn_status ffnn_table_create_tiles(ffnn_table *table)
{
    enum { STRING_COST = 48 };
    const ffnn_plan *plan = table->session->plan;
    bool has_integers = false;
    table->cost = plan->input_width;
    for (size_t i = 0; i < table->column_count; i++) {
        const ffnn_field *field = ffnn_table_values(table, &table->columns[i]);
        const bool is_text = field->element == FFNN_STRING;
        table->is_double |= !is_text && field->element != FFNN_FLOAT32 && field->size >= 4;
        has_integers |= table->columns[i].needs_integers && field->size >= sizeof(int64_t) &&
                        (field->type == FFNN_ARROW_DECIMAL || !ffnn_is_real(field->element));
        table->cost += is_text ? STRING_COST : 0;
    }
    for (size_t i = 0; i < table->column_count; i++)
        table->columns[i].needs_integers &= has_integers;

    table->stride = padded_row_bytes(plan->input_width * element_size(table)) / element_size(table);
    const size_t bytes =
        ffnn_round_up(table->session->tile_rows * table->stride * element_size(table), LINE);
    for (size_t i = 0; i < table->session->threads; i++) {
        char *block = ffnn_blob_new(bytes * (1 + has_integers) + sizeof(staging), 1);
        if (!block)
            return ffnn_no_memory("a table's tiles");
        table->tiles[i].numbers = block;
        table->tiles[i].integers = has_integers ? (int64_t *)(block + bytes) : NULL;
        if (has_integers) /* an explanation may look at any column of the first row */
            memset(table->tiles[i].integers, 0, table->stride * sizeof(int64_t));
        table->tiles[i].staging = block + bytes * (1 + has_integers);
    }
    return FFNN_OK;
}

/* Where a range of a field already lies as the tile's type; otherwise NULL. */
static inline const char *in_place(const ffnn_field *field, size_t size, size_t first)
{
    const bool is_ready = field->type == FFNN_ARROW_NUMBER && !field->validity &&
                          field->element == (size == sizeof(float) ? FFNN_FLOAT32 : FFNN_FLOAT64);
    return is_ready ? field->data + (field->offset + first) * size : NULL;
}

/* At most STAGED_ROWS entries, as the tile's type. */
static inline const char *convert(const ffnn_field *field, size_t size, size_t first, size_t count,
                                  staging *stage, void *out, int64_t *integers)
{
    if (size == sizeof(double))
        return ffnn_field_read(field, first, count, out, integers);
    const char *fault = ffnn_field_read(field, first, count, stage->wide, NULL);
    for (size_t i = 0; i < count && !fault; i++)
        ((float *)out)[i] = (float)stage->wide[i];
    return fault;
}

static void make_missing(const ffnn_table *table, ffnn_table_tile *tile, size_t row)
{
    for (size_t i = row * table->stride; i < (row + 1) * table->stride; i++) {
        if (table->is_double)
            ((double *)tile->numbers)[i] = NAN;
        else
            ((float *)tile->numbers)[i] = NAN;
    }
}

/* ---- A column for each column ---- */

typedef float four_floats __attribute__((vector_size(VECTOR), aligned(1), may_alias));

#if defined(__clang__)
#define SHUFFLE __builtin_shufflevector
#else
typedef int32_t four_indices __attribute__((vector_size(VECTOR)));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (four_indices){__VA_ARGS__})
#endif

/* A square of one vector from each of the columns, at byte `at` of each. */
static inline void transpose_square(const char *const *columns, size_t at, size_t size, char *out,
                                    size_t row_bytes)
{
    const four_floats a = *(const four_floats *)(columns[0] + at);
    const four_floats b = *(const four_floats *)(columns[1] + at);
    if (size == sizeof(double)) {
        *(four_floats *)out = SHUFFLE(a, b, 0, 1, 4, 5);
        *(four_floats *)(out + row_bytes) = SHUFFLE(a, b, 2, 3, 6, 7);
        return;
    }
    const four_floats c = *(const four_floats *)(columns[2] + at);
    const four_floats d = *(const four_floats *)(columns[3] + at);
    const four_floats ab[] = {SHUFFLE(a, b, 0, 4, 1, 5), SHUFFLE(a, b, 2, 6, 3, 7)};
    const four_floats cd[] = {SHUFFLE(c, d, 0, 4, 1, 5), SHUFFLE(c, d, 2, 6, 3, 7)};
    for (size_t i = 0; i < 2; i++) {
        *(four_floats *)(out + 2 * i * row_bytes) = SHUFFLE(ab[i], cd[i], 0, 1, 4, 5);
        *(four_floats *)(out + (2 * i + 1) * row_bytes) = SHUFFLE(ab[i], cd[i], 2, 3, 6, 7);
    }
}

/* Writes whole vectors, for which the tile's stride leaves room. A tile takes too little of each
 * column for the CPU to see the next group coming, so `upcoming` is fetched meanwhile. */
static inline __attribute__((always_inline)) void transpose(const char **columns,
                                                            const char *const *upcoming,
                                                            size_t count, size_t rows, size_t size,
                                                            char *out, size_t row_bytes)
{
    const size_t lanes = VECTOR / size;
    size_t row = 0;
    for (size_t j = count; j % lanes; j++)
        columns[j] = columns[0];
    for (; row + lanes <= rows; row += lanes) {
        for (size_t j = 0; j < count; j += lanes)
            transpose_square(columns + j, row * size, size, out + row * row_bytes + j * size,
                             row_bytes);
        const size_t line = row * size / LINE * LINE, share = row % (LINE / size);
        for (size_t j = share; upcoming && j < share + lanes; j++)
            __builtin_prefetch(upcoming[j] + line);
    }
    for (; row < rows; row++)
        for (size_t j = 0; j < count; j++)
            memcpy(out + row * row_bytes + j * size, columns[j] + row * size, size);
}

/* Where a group's entries are, or false if they are not all of the tile's size. */
static inline bool locate_group(const ffnn_table *table, size_t start, size_t size, size_t first,
                                const char **entries)
{
    for (size_t j = 0; j < LINE / size; j++) {
        const ffnn_field *field =
            &table->columns[ffnn_min(start + j, table->column_count - 1)].field;
        if (start >= table->column_count || field->type != FFNN_ARROW_NUMBER || field->size != size)
            return false;
        entries[j] = field->data + (field->offset + first) * size;
    }
    return true;
}

/* Fills `rows` rows of the tile, from its row `at` on, with the columns' entries from `first`. */
static inline __attribute__((always_inline)) ffnn_table_fault fill_block(const ffnn_table *table,
                                                                         ffnn_table_tile *tile,
                                                                         size_t size, size_t first,
                                                                         size_t at, size_t rows)
{
    const size_t group = LINE / size, stride = table->stride;
    staging *stage = tile->staging;
    for (size_t start = 0; start < table->column_count; start += group) {
        const size_t count = ffnn_min(group, table->column_count - start);
        const char *sources[LINE / sizeof(float)], *upcoming[LINE / sizeof(float)];
        for (size_t j = 0; j < count; j++) {
            const ffnn_table_column *column = &table->columns[start + j];
            int64_t *integers = column->needs_integers ? stage->integers : NULL;
            sources[j] = integers ? NULL : in_place(&column->field, size, first);
            if (sources[j])
                continue;
            void *staged = size == sizeof(float) ? (void *)stage->floats[j] : stage->doubles[j];
            const char *fault = convert(&column->field, size, first, rows, stage, staged, integers);
            if (fault)
                return (ffnn_table_fault){.column = column, .what = fault};
            sources[j] = staged;
            for (size_t row = 0; integers && row < rows; row++)
                tile->integers[(at + row) * stride + start + j] = integers[row];
        }
        const bool fetches =
            rows >= group && locate_group(table, start + group, size, first, upcoming);
        transpose(sources, fetches ? upcoming : NULL, count, rows, size,
                  (char *)tile->numbers + (at * stride + start) * size, stride * size);
    }
    return (ffnn_table_fault){0};
}

/* A lone row needs no transposing. */
static inline __attribute__((always_inline)) ffnn_table_fault
fill_row(const ffnn_table *table, ffnn_table_tile *tile, size_t size, size_t first)
{
    char *out = tile->numbers;
    const ffnn_table_column *columns = table->columns;
    for (size_t j = 0, count = table->column_count; j < count; j++, out += size) {
        int64_t *integer = columns[j].needs_integers ? tile->integers + j : NULL;
        const char *ready = integer ? NULL : in_place(&columns[j].field, size, first);
        if (ready) {
            memcpy(out, ready, size);
            continue;
        }
        const char *fault = convert(&columns[j].field, size, first, 1, tile->staging, out, integer);
        if (fault)
            return (ffnn_table_fault){.column = &columns[j], .what = fault};
    }
    return (ffnn_table_fault){0};
}

static ffnn_table_fault fill_from_columns(const ffnn_table *table, ffnn_table_tile *tile,
                                          size_t first_row, size_t rows)
{
    ffnn_table_fault fault = {0};
    for (size_t at = 0; at < rows && !fault.column; at += STAGED_ROWS) {
        const size_t first = table->rows.offset + first_row + at;
        const size_t count = ffnn_min(rows - at, STAGED_ROWS);
        if (rows == 1)
            fault = table->is_double ? fill_row(table, tile, sizeof(double), first)
                                     : fill_row(table, tile, sizeof(float), first);
        else
            fault = table->is_double ? fill_block(table, tile, sizeof(double), first, at, count)
                                     : fill_block(table, tile, sizeof(float), first, at, count);
    }
    for (size_t row = 0; table->rows.validity && row < rows; row++)
        if (ffnn_field_is_null(&table->rows, first_row + row))
            make_missing(table, tile, row);
    return fault;
}

/* ---- One list for each row ---- */

#define NO_LIST SIZE_MAX

/* Sets `start` to where a row's numbers are among the list's values, or to NO_LIST for a null. */
static ffnn_table_fault find_list(const ffnn_table *table, size_t row, size_t *start)
{
    const ffnn_table_column *column = table->columns;
    const ffnn_field *list = &column->field;
    const size_t at = list->offset + table->rows.offset + row;
    *start = NO_LIST;
    if (ffnn_field_is_null(&table->rows, row) || ffnn_field_is_null(list, table->rows.offset + row))
        return (ffnn_table_fault){0};

    size_t first = at * list->size, length = list->size;
    if (list->type != FFNN_ARROW_FIXED_LIST) {
        first = ffnn_load_offset(list->data, list->size, at);
        length = list->type == FFNN_ARROW_LIST
                     ? ffnn_load_offset(list->data, list->size, at + 1) - first
                     : ffnn_load_offset(list->array->buffers[2], list->size, at);
    }
    if (first > list->values->length || length > list->values->length - first)
        return (ffnn_table_fault){.column = column,
                                  .what = "its lists' offsets fall, or reach past its values"};
    if (length != table->session->plan->input_width)
        return (ffnn_table_fault){.column = column, .list_length = length};
    *start = first;
    return (ffnn_table_fault){0};
}

/* The lists themselves, if they already make a matrix; otherwise NULL. */
static const void *lists_in_place(const ffnn_table *table, size_t first_row, size_t rows)
{
    const size_t width = table->session->plan->input_width, size = element_size(table);
    size_t first = NO_LIST, start = NO_LIST;
    (void)find_list(table, first_row, &first);
    const char *data =
        first == NO_LIST ? NULL : in_place(table->columns->field.values, size, first);
    for (size_t row = 1; data && row < rows; row++)
        if (find_list(table, first_row + row, &start).column || start != first + row * width)
            return NULL;
    return (uintptr_t)data % size ? NULL : data;
}

static ffnn_table_fault fill_from_lists(const ffnn_table *table, ffnn_table_tile *tile,
                                        size_t first_row, size_t rows)
{
    const size_t width = table->session->plan->input_width, size = element_size(table);
    for (size_t row = 0; row < rows; row++) {
        size_t start = 0;
        const ffnn_table_fault fault = find_list(table, first_row + row, &start);
        if (fault.column)
            return fault;
        if (start == NO_LIST)
            make_missing(table, tile, row);
        for (size_t j = 0; start != NO_LIST && j < width; j += STAGED_ROWS) {
            const size_t at = row * table->stride + j;
            const char *what = convert(table->columns->field.values, size, start + j,
                                       ffnn_min(width - j, STAGED_ROWS), tile->staging,
                                       (char *)tile->numbers + at * size,
                                       tile->integers ? tile->integers + at : NULL);
            if (what)
                return (ffnn_table_fault){.column = table->columns, .what = what};
        }
    }
    return (ffnn_table_fault){0};
}

bool ffnn_table_fill(const ffnn_table *table, ffnn_table_tile *tile, size_t first_row, size_t rows,
                     ffnn_input *input)
{
    const void *matrix = table->is_list ? lists_in_place(table, first_row, rows) : NULL;
    const ffnn_element type = table->is_double ? FFNN_FLOAT64 : FFNN_FLOAT32;
    if (matrix) {
        *input = (ffnn_input){matrix, table->session->plan->input_width, type, NULL};
        return true;
    }
    *input = (ffnn_input){tile->numbers, table->stride, type, tile->integers};
    ffnn_table_fault fault = table->is_list ? fill_from_lists(table, tile, first_row, rows)
                                            : fill_from_columns(table, tile, first_row, rows);
    fault.first_row = first_row;
    if (fault.column && (!tile->fault.column || first_row < tile->fault.first_row))
        tile->fault = fault;
    return !fault.column;
}
