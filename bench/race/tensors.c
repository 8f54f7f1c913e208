/* Buffers, and the step between ffnn's one matrix and the peers' separate tensors. */
#include "race.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("race: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    _Exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t size)
{
    const size_t bytes = (count * size / CACHE_LINE + 2) * CACHE_LINE;
    void *memory = aligned_alloc(CACHE_LINE, bytes);
    if (!memory)
        die("cannot allocate %zu bytes", bytes);
    return memset(memory, 0, bytes);
}

size_t element_size(element type)
{
    return type == FLOAT32 || type == INT32 ? 4 : 8;
}

size_t row_bytes(const course *course)
{
    return course->input_width * element_size(course->input_type);
}

void check_input_width(const course *course, size_t model_width)
{
    if (model_width != course->input_width)
        die("%s takes %zu columns, but the input has %zu", course->path, model_width,
            course->input_width);
}

ffnn_port_info input_port(const course *course, size_t index)
{
    ffnn_port_info port = FFNN_PORT_INFO_INIT;
    if (ffnn_model_input(course->model, index, &port) != FFNN_OK)
        die("%s", ffnn_last_error());
    return port;
}

/* A long double holds every int64 exactly. */
static long double number_at(const course *course, const void *matrix, size_t index)
{
    if (course->input_type == FLOAT32)
        return ((const float *)matrix)[index];
    if (course->input_type == FLOAT64)
        return ((const double *)matrix)[index];
    return ((const int64_t *)matrix)[index];
}

void *input_tensor(const course *course, size_t batch, size_t input, element type)
{
    const ffnn_port_info port = input_port(course, input);
    void *matrix = course->batches[batch];
    if (type == course->input_type && port.width == course->input_width)
        return matrix;

    void *tensor = allocate(course->rows * port.width, element_size(type));
    for (size_t i = 0; i < course->rows * port.width; i++) {
        const long double x = number_at(
            course, matrix, i / port.width * course->input_width + port.offset + i % port.width);
        if (type == FLOAT32)
            ((float *)tensor)[i] = (float)x;
        else if (type == FLOAT64)
            ((double *)tensor)[i] = (double)x;
        else if (type == INT32)
            ((int32_t *)tensor)[i] = (int32_t)x;
        else
            ((int64_t *)tensor)[i] = (int64_t)x;
    }
    return tensor;
}

void copy_output(const course *course, float *to, const void *from, element type, size_t rows,
                 size_t width)
{
    if (type != FLOAT32 && type != FLOAT64)
        die("the peers' model may have floating-point outputs only");
    if (type == FLOAT32 && width == course->output_width) {
        memcpy(to, from, rows * width * sizeof(float));
        return;
    }
    for (size_t i = 0; i < rows * width; i++)
        to[i / width * course->output_width + i % width] =
            type == FLOAT32 ? ((const float *)from)[i] : (float)((const double *)from)[i];
}
