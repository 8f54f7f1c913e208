/* ffnn: the one that the program is linked with, or another build of it. The setting is a route:
 * "blas" or "reproducible"; or "gradient", for the first output column with its derivatives. */
#include "race.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Both builds are called through pointers, so that neither has the shorter way in. */
/* clang-format off */
#define CALLS(X)                                                                                   \
    X(last_error) X(model_load) X(model_free) X(model_input_width) X(model_output_width)           \
    X(model_layer_count) X(session_create) X(session_free) X(session_layer_routes) X(run)          \
    X(run_double) X(run_int64) X(model_with_precision) X(model_jacobian) X(table_bind)             \
    X(table_run) X(table_free)
/* clang-format on */

typedef struct build {
#define DECLARE(name) __typeof__(ffnn_##name) *(name);
    CALLS(DECLARE)
} build;

typedef struct ffnn_runner {
    runner base;
    build ffnn;
    const course *course;
    ffnn_model *model;
    ffnn_session *session;
    ffnn_table *table; /* with its batches, for a model with text */
    const struct ArrowArray **tables;
    float *output;
    bool is_gradient;
} ffnn_runner;

static void check(const ffnn_runner *self, ffnn_status status)
{
    if (status != FFNN_OK)
        die("ffnn: %s", self->ffnn.last_error());
}

static void run(runner *base, size_t batch)
{
    ffnn_runner *self = (ffnn_runner *)base;
    const course *course = self->course;
    const void *x = course->batches[batch];
    if (course->input_type == FLOAT32)
        check(self, self->ffnn.run(self->session, x, course->rows, self->output));
    else if (course->input_type == FLOAT64)
        check(self, self->ffnn.run_double(self->session, x, course->input_width, course->rows,
                                          self->output, course->output_width));
    else
        check(self, self->ffnn.run_int64(self->session, x, course->input_width, course->rows,
                                         self->output, course->output_width));
}

static void run_table(runner *base, size_t batch)
{
    ffnn_runner *self = (ffnn_runner *)base;
    check(self, self->ffnn.table_run(self->table, self->tables[batch], self->output, NULL));
}

static void bind_table(ffnn_runner *self)
{
    const course *course = self->course;
    if (!self->ffnn.table_bind)
        die("this ffnn is too old for text");
    size_t *positions = allocate(course->input_width, sizeof *positions);
    for (size_t i = 0; i < course->input_width; i++)
        positions[i] = i;
    check(self, self->ffnn.table_bind(self->session, arrow_schema(course), positions,
                                      course->input_width, &self->table));
    free(positions);
    self->tables = allocate(course->batch_count, sizeof(void *));
    for (size_t batch = 0; batch < course->batch_count; batch++)
        self->tables[batch] = arrow_batch(course, batch);
    self->base.run = run_table;
}

static const float *result(runner *base)
{
    const ffnn_runner *self = (ffnn_runner *)base;
    return self->is_gradient ? NULL : self->output;
}

static void describe(runner *base)
{
    const ffnn_runner *self = (ffnn_runner *)base;
    printf(", \"routes\": [");
    for (size_t layer = 0; layer < self->ffnn.model_layer_count(self->model); layer++)
        printf("%s%u", layer ? ", " : "", self->ffnn.session_layer_routes(self->session, layer));
    printf("]");
}

static void close_runner(runner *base)
{
    ffnn_runner *self = (ffnn_runner *)base;
    if (self->table)
        self->ffnn.table_free(self->table);
    free((void *)self->tables);
    self->ffnn.session_free(self->session);
    self->ffnn.model_free(self->model);
    free(self->output);
    free(self);
}

/* Where weights happen to lie in memory can move a time by a fifth, so the linked build's entrants
 * all share the course's. */
static void load(ffnn_runner *self, const entrant *entrant)
{
    const bool shares = entrant->library == &ffnn_library && self->ffnn.model_with_precision;
    const ffnn_model *source = shares ? self->course->model : NULL;
    ffnn_model *loaded = NULL;
    if (!source)
        check(self, self->ffnn.model_load(self->course->path, NULL, &loaded));
    if (!source && !entrant->precision) {
        self->model = loaded;
        return;
    }
    if (!self->ffnn.model_with_precision)
        die("this ffnn is too old for %s", entrant->name);
    const ffnn_precision precision = !entrant->precision ? FFNN_PRECISION_FLOAT32
                                     : strcmp(entrant->precision, "int16") == 0
                                         ? FFNN_PRECISION_INT16
                                         : FFNN_PRECISION_INT8;
    check(self, self->ffnn.model_with_precision(source ? source : loaded, precision, &self->model));
    self->ffnn.model_free(loaded);
}

static void derive(ffnn_runner *self)
{
    ffnn_model *model = self->model;
    if (!self->ffnn.model_jacobian)
        die("this ffnn is too old for gradients");
    check(self, self->ffnn.model_jacobian(model, (size_t[]){0}, 1, &self->model));
    self->ffnn.model_free(model);
    self->is_gradient = true;
}

static runner *open_from(void *handle, const course *course, const entrant *entrant)
{
    const char *setting = entrant->setting;
    ffnn_session_options options = FFNN_SESSION_OPTIONS_INIT;
    options.threads = entrant->threads;
    if (strcmp(setting, "blas") == 0)
        options.route = FFNN_ROUTE_BLAS;
    else if (strcmp(setting, "reproducible") == 0)
        options.route = FFNN_ROUTE_REPRODUCIBLE;
    else if (*setting && strcmp(setting, "gradient") != 0)
        die("ffnn has no route \"%s\"", setting);

    ffnn_runner *self = allocate(1, sizeof *self);
    self->base = (runner){run, result, describe, close_runner};
    self->course = course;
#define LOOK_UP(name) self->ffnn.name = dlsym(handle, "ffnn_" #name);
    CALLS(LOOK_UP)
    if (course->input_type == INT64 && !self->ffnn.run_int64)
        die("this ffnn is too old for int64 input");

    load(self, entrant);
    if (strcmp(setting, "gradient") == 0)
        derive(self);
    check_input_width(course, self->ffnn.model_input_width(self->model));
    check(self, self->ffnn.session_create(self->model, &options, &self->session));
    self->output =
        allocate(course->rows * self->ffnn.model_output_width(self->model), sizeof(float));
    if (has_text(course))
        bind_table(self);
    return &self->base;
}

static runner *open_linked(const course *course, const entrant *entrant)
{
    return open_from(RTLD_DEFAULT, course, entrant);
}

static runner *open_previous(const course *course, const entrant *entrant)
{
    if (!course->previous_library)
        die("the entrant \"previous\" needs -l");
    /* Without deep binding, its calls to its own API would reach the linked build. */
    void *handle = dlopen(course->previous_library, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    if (!handle)
        die("%s", dlerror());
    return open_from(handle, course, entrant);
}

static const char *start(void)
{
    static char version[256];
    (void)snprintf(version, sizeof version, "%s (%s kernels; %s)", ffnn_version(),
                   ffnn_instruction_set(), ffnn_blas());
    return version;
}

static const char *start_previous(void)
{
    return "";
}

const library ffnn_library = {"ffnn", {"int16", "int8"}, start, open_linked};
const library previous_library = {"previous", {"int16", "int8"}, start_previous, open_previous};
