#include "input/foreign.h"

#include <string.h>

#include "input/csv_split.h"

enum { START_BYTES = 512 };

typedef struct {
    const char *magic;
    size_t length, offset;
    const char *format, *remedy;
} signature;

#define MAGIC(bytes) bytes, sizeof(bytes) - 1

static const char save_as_table[] = "save it as CSV, Parquet or .npy";

static const signature signatures[] = {
    {MAGIC("\xff\xfe\0\0"), 0, "UTF-32 text", "pass --encoding utf-32"},
    {MAGIC("\0\0\xfe\xff"), 0, "UTF-32 text", "pass --encoding utf-32"},
    {MAGIC("\xff\xfe"), 0, "UTF-16 text", "pass --encoding utf-16"},
    {MAGIC("\xfe\xff"), 0, "UTF-16 text", "pass --encoding utf-16"},
    {MAGIC("\x1f\x8b"), 0, "compressed twice", "pipe it through zcat"},
    {MAGIC("\x28\xb5\x2f\xfd"), 0, "compressed twice", "pipe it through zstdcat"},
    {MAGIC("1AY&SY"), 4, "compressed with bzip2", "pipe it through bzcat"},
    {MAGIC("\xfd\x37zXZ\0"), 0, "compressed with xz", "pipe it through xzcat"},
    {MAGIC("\x04\x22\x4d\x18"), 0, "compressed with LZ4", "pipe it through lz4cat"},
    {MAGIC("ustar\0"), 257, "a tar archive", "unpack it"},
    {MAGIC("ustar  \0"), 257, "a tar archive", "unpack it"},
    {MAGIC("7z\xbc\xaf"), 0, "a 7-Zip archive", "unpack it"},
    {MAGIC("PK\x03\x04"), 0, "a zip archive, such as .xlsx or .npz", save_as_table},
    {MAGIC("\xd0\xcf\x11\xe0"), 0, "an Excel .xls workbook", save_as_table},
    {MAGIC("ARROW1\0"), 0, "an Arrow (Feather) file", save_as_table},
    {MAGIC("FEA1\0"), 0, "an Arrow (Feather) file", save_as_table},
    {MAGIC("\xff\xff\xff\xff"), 0, "an Arrow stream", save_as_table},
    {MAGIC("Obj\x01"), 0, "an Avro file", save_as_table},
    {MAGIC("\x89HDF"), 0, "an HDF5 file", save_as_table},
    {MAGIC("SQLite format 3\0"), 0, "an SQLite database", save_as_table},
    {MAGIC("\x80\x04\x95"), 0, "a Python pickle", save_as_table},
    {MAGIC("\x80\x05\x95"), 0, "a Python pickle", save_as_table},
    {MAGIC("X\n\0\0\0"), 0, "an R data file", save_as_table},
    {MAGIC("RDX3\nX\n"), 0, "an R data file", save_as_table},
    {MAGIC("%PDF-"), 0, "a PDF document", save_as_table},
    {MAGIC("<?xml"), 0, "XML", save_as_table},
    {MAGIC("<!DOCTYPE"), 0, "HTML", save_as_table},
    {MAGIC("<!doctype"), 0, "HTML", save_as_table},
    {MAGIC("<html"), 0, "HTML", save_as_table},
    {MAGIC("<table"), 0, "HTML", save_as_table},
};

/* Brackets that open on a key, or two that open on anything. "[id],[age]" is a header. */
static bool is_json(span text)
{
    size_t brackets = 0;
    for (char last = 0; text.begin < text.end; text.begin++) {
        const char byte = *text.begin;
        if (byte == '[' || byte == '{') {
            last = byte;
            brackets++;
        } else if (!is_space(byte) && !is_line_end(byte)) {
            return brackets > 1 || (last == '{' && byte == '"');
        }
    }
    return false;
}

/* With no byte-order mark, wide text shows in the zeros that pad its digits and separators. */
static const signature *find_wide_text(span text)
{
    static const signature by_padding[16] = {
        [0xa] = {.format = "UTF-16 text", .remedy = "pass --encoding utf-16le"},
        [0x5] = {.format = "UTF-16 text", .remedy = "pass --encoding utf-16be"},
        [0xe] = {.format = "UTF-32 text", .remedy = "pass --encoding utf-32le"},
        [0x7] = {.format = "UTF-32 text", .remedy = "pass --encoding utf-32be"}};
    size_t zeros[4] = {0};
    for (size_t i = 0; i < span_length(text); i++)
        zeros[i % 4] += text.begin[i] == '\0';
    unsigned padding = 0;
    for (unsigned i = 0; i < 4; i++)
        padding |= (unsigned)(zeros[i] > span_length(text) / 32) << i;
    return by_padding[padding].format ? &by_padding[padding] : NULL;
}

static const signature *identify(span start)
{
    static const signature json = {.format = "JSON or JSON Lines", .remedy = save_as_table};
    if (starts_with(start, UTF8_MARK))
        start.begin += strlen(UTF8_MARK);
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++) {
        const signature *each = &signatures[i];
        if (span_length(start) >= each->offset + each->length &&
            memcmp(start.begin + each->offset, each->magic, each->length) == 0)
            return each;
    }
    const signature *wide = find_wide_text(start);
    return wide || !is_json(start) ? wide : &json;
}

status refuse_foreign(source *input)
{
    span start;
    const status result = source_peek(input, START_BYTES, &start);
    const signature *found = result ? NULL : identify(start);
    return found ? FAIL(STATUS_DATA, "%s is %s; %s", input->name, found->format, found->remedy)
                 : result;
}
