/* What the timing program and its contestants share. */
#ifndef RACE_H
#define RACE_H

#include <stdbool.h>
#include <stddef.h>

#include <ffnn.h>

typedef enum element { FLOAT32, FLOAT64, INT32, INT64 } element;

/* One cell: a model, and batches of one size that calls take in rotation. */
typedef struct course {
    const char *path;
    const char *peer_path;        /* The same network, in the form that suits the peers best. */
    const char *quantised_path;   /* That, after ONNX Runtime's quantize_dynamic. */
    const ffnn_model *model;      /* Gives the widths, and the weights for XNNPACK. */
    const char *previous_library; /* The libffnn.so of the entrant "previous". */
    element input_type;
    size_t rows;
    size_t input_width;
    size_t output_width;
    size_t batch_count;
    char **batches;
} course;

/* A library, loaded and ready. Its own state follows this struct. */
typedef struct runner runner;
struct runner {
    /* The timed call. Ends the program on failure. */
    void (*run)(runner *self, size_t batch);
    /* The latest call's rows x output width floats. */
    const float *(*result)(runner *self); /* NULL if it is not to be compared */
    /* May be NULL. Prints further JSON members about the latest call. */
    void (*describe)(runner *self);
    void (*close)(runner *self);
};

typedef struct entrant entrant;

typedef struct library {
    const char *name;
    const char *precisions[3]; /* Those besides float32, and then NULL. */
    /* Start-up that a process pays once, whatever it loads. Returns the version. */
    const char *(*start)(void);
    /* Load the model, or return NULL if the library refuses it. */
    runner *(*open)(const course *course, const entrant *entrant);
} library;

extern const library ffnn_library, previous_library, onnxruntime_library, openvino_library,
    xnnpack_library;

/* "library[-precision][:threads[:setting]]", as given on the command line. */
struct entrant {
    const char *name;
    const library *library;
    const char *precision; /* NULL for float32. */
    int threads;
    const char *setting; /* May be "". */
};

static inline bool is_ffnn(const entrant *entrant)
{
    return entrant->library == &ffnn_library || entrant->library == &previous_library;
}

enum { MAX_ENTRANTS = 32 };

/* Load the model into an entrant's library, in the way that suits the row count best. NULL if the
 * library refuses it, or if the rows do not make the pieces that the entrant asks for. */
runner *open_entrant(const course *course, const entrant *entrant);

/* Check every entrant's answers against the first one's, time them by turns, and print a JSON
 * line. One that refuses the model is left out. Float32 answers may differ by `tolerance` x
 * (1 + their size); of others, the difference is only reported. With no `seconds`, nothing is
 * timed. */
void race_cell(const course *course, const entrant *entrants, size_t entered, double seconds,
               double tolerance);

/* The time from opening the file to the first answer, and the memory added by then and after a
 * call on every batch. Meaningful for the first model that a process opens. */
void measure_load(const course *course, const entrant *entrant);

/* Percentiles of single calls, each including one reading of the clock. */
void measure_latency(const course *course, const entrant *entrant);

/* One core's float32 operations a second, on fused multiply-adds between registers. */
double measure_peak_flops(void);

/* Whether this machine can hide CPU features, as the environment variable RACE_CPU asks. */
bool can_cap_cpu(void);

/* Seconds on the monotonic clock. */
double now(void);

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed, aligned to a cache line, and padded, since XNNPACK reads past the end. */
void *allocate(size_t count, size_t size);

enum { MAX_PORTS = 64, MAX_RANK = 8 };

size_t element_size(element type);

/* The size of a row of input. */
size_t row_bytes(const course *course);

void check_input_width(const course *course, size_t model_width);

/* The columns of a model's input. */
ffnn_port_info input_port(const course *course, size_t index);

/* A batch's columns for one input, packed and converted before any timing. Lasts as long as
 * the program. */
void *input_tensor(const course *course, size_t batch, size_t input, element type);

/* For a model with text columns. What these return lasts as long as the program. */
bool has_text(const course *course);
const char *text_at(const course *course, size_t batch, size_t row, size_t column);
const struct ArrowSchema *arrow_schema(const course *course);
const struct ArrowArray *arrow_batch(const course *course, size_t batch);

/* Copy `rows` packed rows of `width` numbers into a matrix of the course's output width. */
void copy_output(const course *course, float *to, const void *from, element type, size_t rows,
                 size_t width);

#endif
