#include "input/csv_sample.h"

#include <strings.h>

#include "input/cell.h"

enum {
    FIRST_SAMPLE_BYTES = 1 << 18,
    ENOUGH_RECORDS = 4,
    TEXT_COLUMNS_TRIED = 32,
    FIELD_LIMIT = 1 << 24
};

const csv_record *csv_sample_split(csv_sample *sample, size_t index)
{
    span rest = {sample->records[index].begin, sample->text.end};
    csv_split(&rest, sample->dialect, &sample->split);
    return &sample->split;
}

/* Which field feeds which column is not known yet, so the first few text columns are all tried. */
static bool is_category(const reader *self, span field)
{
    size_t tries = smaller(self->kind_counts[FFNN_COLUMN_TEXT], TEXT_COLUMNS_TRIED);
    for (size_t i = 0; tries > 0; i++) {
        if (self->kinds[i] != FFNN_COLUMN_TEXT)
            continue;
        if (cell_is_category(self->model, i, field))
            return true;
        tries--;
    }
    return false;
}

static void count_cells(const reader *self, const csv_record *split, sample_record *record)
{
    for (size_t i = 0; i < split->field_count; i++) {
        double value;
        const span field = csv_field(split, i);
        const cell_kind kind = cell_parse(field, DECIMAL_UNKNOWN, &value);
        if (span_length(cell_text(field)) == 0)
            continue;
        const bool is_word = kind == CELL_TEXT && !is_category(self, field);
        record->words += is_word;
        record->values += !is_word;
        record->starts_with_word |= record->values == 0;
        record->filled_fields = i + 1;
    }
}

/* Set the commonest count of fields, the largest on a tie. Returns how many records have it. */
static size_t find_usual_fields(csv_sample *sample)
{
    size_t most = 0;
    sample->usual_fields = 0;
    for (size_t i = 0; i < sample->count; i++) {
        const size_t fields = sample->records[i].fields;
        size_t alike = 0;
        for (size_t j = 0; j < sample->count; j++)
            alike += sample->records[j].fields == fields;
        if (alike > most || (alike == most && fields > sample->usual_fields)) {
            most = alike;
            sample->usual_fields = fields;
        }
    }
    return most;
}

static status split_sample(const reader *self, span text, bool is_all, char separator,
                           csv_sample *sample)
{
    sample->dialect = (csv_dialect){separator, self->options->multiline == ABSENT};
    if (!is_all)
        text.end = text.begin + csv_whole_records(text, sample->dialect);
    sample->text = text;
    sample->count = 0;
    csv_record *split = &sample->split;
    status result = csv_record_reserve(split, 1);
    for (size_t line = 0; !result && text.begin < text.end && sample->count < SAMPLE_RECORDS;) {
        csv_split(&text, sample->dialect, split);
        const size_t first_line = line;
        line += split->line_count;
        if (csv_is_blank(split->text, separator))
            continue;
        if (split->field_count > FIELD_LIMIT)
            return reader_fail_at(self, self->first_line + first_line,
                                  "the record has more fields than the limit of 2^24");
        sample_record *record = &sample->records[sample->count++];
        *record = (sample_record){.begin = split->text.begin,
                                  .next = text.begin,
                                  .line = first_line,
                                  .next_line = line,
                                  .fields = split->field_count};
        if (!(result = csv_record_reserve(split, record->fields)))
            count_cells(self, csv_sample_split(sample, sample->count - 1), record);
    }
    return result;
}

/* A separator is good if it yields the numbers that the model needs; then, if it cuts the records
 * alike. 0 if it is not in use. */
static size_t rate_separator(const reader *self, csv_sample *sample)
{
    const size_t alike = find_usual_fields(sample);
    size_t values = 0;
    for (size_t i = 0; i < sample->count; i++)
        if (sample->records[i].fields == sample->usual_fields)
            values += smaller(sample->records[i].values, self->width);
    if (sample->usual_fields < 2 || (sample->dialect.separator == ' ' && values == 0))
        return 0;
    return (values * (SAMPLE_RECORDS + 1) + alike) * 2 + (sample->usual_fields >= self->width);
}

static status choose_separator(const reader *self, span text, bool is_all, csv_sample *sample,
                               char *best)
{
    /* On a tie the earlier wins: in "1,5;2,5" the commas are decimal. */
    const bool has_decimal_commas = self->options->decimal_mark == ',';
    size_t best_rating = 0;
    *best = has_decimal_commas ? ';' : ',';
    for (const char *separator = "\t;, "; *separator; separator++) {
        /* Spaces are a last resort, as they also stand inside text and between thousands. */
        if ((*separator == ' ' && (best_rating > 0 || self->width == 1)) ||
            !memchr(text.begin, *separator, span_length(text)))
            continue;
        const status result = split_sample(self, text, is_all, *separator, sample);
        if (result)
            return result;
        const size_t rating = rate_separator(self, sample);
        const bool is_one_column = has_decimal_commas && *separator == ',' && self->width == 1 &&
                                   !memchr(text.begin, '"', span_length(text));
        if (rating > best_rating && !is_one_column) {
            best_rating = rating;
            *best = *separator;
        }
    }
    return STATUS_OK;
}

static status skip_line(reader *self, bool *at_end)
{
    for (;;) {
        span next;
        const status result = source_peek(&self->source, 2, &next);
        if (result || (*at_end = span_length(next) == 0))
            return result;
        const char byte = *next.begin;
        source_skip(&self->source, 1);
        if (byte == '\n' || (byte == '\r' && (span_length(next) == 1 || next.begin[1] != '\n'))) {
            self->first_line++;
            return STATUS_OK;
        }
    }
}

/* A byte-order mark, --skip-lines, and the "sep=;" line that Excel reads. */
static status skip_preamble(reader *self, char *separator)
{
    span start;
    bool at_end = false;
    status result = source_peek(&self->source, 3, &start);
    if (!result && starts_with(start, UTF8_MARK))
        source_skip(&self->source, 3);
    for (size_t i = 0; !result && !at_end && i < self->options->skip_lines; i++)
        result = skip_line(self, &at_end);
    if (result || (result = source_peek(&self->source, 6, &start)))
        return result;
    if (span_length(start) < 6 || strncasecmp(start.begin, "sep=", 4) != 0 || !start.begin[4] ||
        !strchr(",;\t| ", start.begin[4]) || (start.begin[5] != '\n' && start.begin[5] != '\r'))
        return STATUS_OK;
    if (!*separator)
        *separator = start.begin[4];
    return skip_line(self, &at_end);
}

status csv_sample_take(reader *self, csv_sample *sample)
{
    char given = self->options->separator;
    status result = skip_preamble(self, &given);
    for (size_t size = FIRST_SAMPLE_BYTES; !result; size *= 4) {
        span text;
        const size_t wanted = smaller(size, CSV_RECORD_LIMIT) + 2;
        if ((result = source_peek(&self->source, wanted, &text)))
            break;
        const bool is_all = span_length(text) < wanted;
        char separator = given;
        if ((!given && (result = choose_separator(self, text, is_all, sample, &separator))) ||
            (result = split_sample(self, text, is_all, separator, sample)))
            break;
        find_usual_fields(sample);
        if (sample->count < ENOUGH_RECORDS && !is_all && size < CSV_RECORD_LIMIT)
            continue;
        if (sample->count > 0)
            break;
        return is_all ? FAIL(STATUS_DATA, "%s is empty", self->source.name)
                      : FAIL(STATUS_DATA, "%s has no whole record within the limit of 64 MiB",
                             self->source.name);
    }
    return result;
}
