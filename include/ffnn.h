/**
 * ffnn runs the forward pass of trained feed-forward networks on the CPU.
 *
 * Load or build a model, give each thread a session, and call ffnn_run().
 * A model has one input matrix and one output matrix, both row-major, and no
 * row depends on another.
 *
 * Conventions:
 *  - A call that can fail returns ffnn_status and leaves a message in
 *    ffnn_last_error(). On failure, a handle it would have made is NULL.
 *    Its twin in ffnn_r.h, such as ffnn_run_r(), writes the message to the
 *    caller's buffer instead, for runtimes that move code between threads.
 *  - The library never prints, exits or aborts.
 *  - Strings are NUL-terminated UTF-8. Those passed in are copied. Those
 *    handed out last as long as the model, unless stated.
 *  - Option and info structs begin with their size: start from the _INIT
 *    macro. Zero means the default. A NULL options pointer means all defaults,
 *    and a struct that is all zeros, size included, is as good as its _INIT.
 *  - A getter given a NULL handle or an index out of range returns 0 or NULL.
 */
#ifndef FFNN_H
#define FFNN_H

#include <stddef.h>
#include <stdint.h>

#define FFNN_VERSION_MAJOR 0
#define FFNN_VERSION_MINOR 2
#define FFNN_VERSION_PATCH 0

#if defined(__GNUC__)
#define FFNN_API __attribute__((visibility("default")))
#else
#define FFNN_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** A network. Immutable, so any number of threads may share it. */
typedef struct ffnn_model ffnn_model;
/** Scratch memory and workers for running a model; one caller at a time. */
typedef struct ffnn_session ffnn_session;
/** A network under construction; one caller at a time. */
typedef struct ffnn_builder ffnn_builder;
/** A table's columns, bound to a session's model; one caller at a time. */
typedef struct ffnn_table ffnn_table;

/* ---- Errors and versions ------------------------------------------------ */

typedef enum ffnn_status {
    FFNN_OK = 0,
    FFNN_ERR_ARGUMENT = 1,    /**< NULL, a wrong width, an unknown name... */
    FFNN_ERR_MEMORY = 2,      /**< An allocation failed. */
    FFNN_ERR_IO = 3,          /**< A file could not be read or written. */
    FFNN_ERR_FORMAT = 4,      /**< The file is damaged, or is not a model. */
    FFNN_ERR_UNSUPPORTED = 5, /**< A valid model that ffnn cannot run. */
    FFNN_ERR_LIMIT = 6,       /**< Past one of the documented limits. */
    FFNN_ERR_BUSY = 7         /**< Another thread is using the session. */
} ffnn_status;

/**
 * Why the calling thread's latest failed call failed; "" if none has. Valid
 * until that thread's next failure.
 */
FFNN_API const char *ffnn_last_error(void);

/** Room for any message, with its NUL. */
#define FFNN_MESSAGE_CAPACITY 2048

/** A status's name, such as "FFNN_ERR_IO"; or "unknown". The text is static. */
FFNN_API const char *ffnn_status_name(ffnn_status status);

/** The library's version, such as "0.2.0". */
FFNN_API const char *ffnn_version(void);

/**
 * The instruction set that models loaded now will use: "baseline", "avx2",
 * "avx512" or "neon". It is the best the CPU has, capped by the environment
 * variable FFNN_ISA, which also takes "avx2-vnni", "avx512-vnni" and "neon-dot".
 * If that names no set, this is "none" and loading fails.
 */
FFNN_API const char *ffnn_instruction_set(void);

/** The BLAS in use: its version, its kernels, and "private" or "shared". */
FFNN_API const char *ffnn_blas(void);

/**
 * What FFNN_THREADS_ALL stands for: the least of the affinity mask, the cgroup
 * quota and OMP_NUM_THREADS. At least 1.
 */
FFNN_API size_t ffnn_allowed_cpus(void);

/* ---- Loading and saving ------------------------------------------------- */

/** The contents of a file that an ONNX model names as external data. */
typedef struct ffnn_external_file {
    const char *name; /**< As the model spells it, such as "model.onnx.data". */
    const void *data;
    uint64_t length;
} ffnn_external_file;

typedef struct ffnn_load_options {
    uint32_t size;
    uint32_t external_file_count;
    /** Used in place of files on disk. Needed only during the call. */
    const ffnn_external_file *external_files;
    /**
     * For safetensors, which stores no order: tensor prefixes and activations
     * in order, such as "fc1,bn1,relu,out,softmax".
     */
    const char *layers;
    /**
     * Values to output in place of the file's own, named as for ffnn_model_select().
     * Only what they need must be supported.
     */
    const char *const *select;
    uint64_t select_count;
} ffnn_load_options;
/* clang-format off */
#define FFNN_LOAD_OPTIONS_INIT {sizeof(ffnn_load_options), 0, NULL, NULL, NULL, 0}
/* clang-format on */

/**
 * Load an ONNX or safetensors file, told apart by content. External data is
 * read from the model's own folder only.
 */
FFNN_API ffnn_status ffnn_model_load(const char *path, const ffnn_load_options *options,
                                     ffnn_model **model);

/** As ffnn_model_load(), from bytes needed only during the call. Opens no file. */
FFNN_API ffnn_status ffnn_model_load_memory(const void *data, size_t length,
                                            const ffnn_load_options *options, ffnn_model **model);

/**
 * Write standard ONNX, with column names and labels in its metadata. The file
 * appears whole or not at all, and a failure leaves an earlier one unharmed.
 */
FFNN_API ffnn_status ffnn_model_save(const ffnn_model *model, const char *path);

/** As ffnn_model_save(), to a new buffer. Release it with ffnn_buffer_free(). */
FFNN_API ffnn_status ffnn_model_save_memory(const ffnn_model *model, void **data, size_t *length);

/** Release a buffer from ffnn_model_save_memory() or ffnn_result_columns(). Accepts NULL. */
FFNN_API void ffnn_buffer_free(void *data);

/** Give up a model. Its sessions, and models made from it, keep working. Accepts NULL. */
FFNN_API void ffnn_model_free(ffnn_model *model);

/* ---- Running ------------------------------------------------------------ */

/** How a session may compute its dense layers. */
typedef enum ffnn_route {
    /** The fastest way for the shape, rows and zeros. A call repeats bit for bit. */
    FFNN_ROUTE_AUTOMATIC = 0,
    /**
     * OpenBLAS, at any precision; except for dynamically quantised layers, and
     * tiny ones with weights for each group.
     */
    FFNN_ROUTE_BLAS = 1,
    /** A row gets the same bits at any batch size, position and thread count. */
    FFNN_ROUTE_REPRODUCIBLE = 2
} ffnn_route;

#define FFNN_THREADS_ALL (-1)

typedef struct ffnn_session_options {
    uint32_t size;
    /** 0 or 1: the caller alone. More adds workers. Or FFNN_THREADS_ALL. */
    int32_t threads;
    uint32_t route; /**< An ffnn_route. */
    /**
     * The most rows in a tile, which a thread takes through the layers at once;
     * 0 for as many as is fastest. Scratch memory is in proportion to it. A call
     * may still have any number of rows.
     */
    uint32_t max_tile_rows;
} ffnn_session_options;
/* clang-format off */
#define FFNN_SESSION_OPTIONS_INIT {sizeof(ffnn_session_options), 0, 0, 0}
/* clang-format on */

/**
 * Make a session, which keeps `model` alive. If the system refuses a worker,
 * the session runs on fewer: see ffnn_session_threads().
 *
 * After fork(), the child may use a session that was idle, and may free one
 * that was busy.
 */
FFNN_API ffnn_status ffnn_session_create(const ffnn_model *model,
                                         const ffnn_session_options *options,
                                         ffnn_session **session);

/** Give up a session. Its workers stop once its tables are freed too. Accepts NULL. */
FFNN_API void ffnn_session_free(ffnn_session *session);

/** How many threads the session runs on, the caller included. */
FFNN_API size_t ffnn_session_threads(const ffnn_session *session);

/**
 * The bytes that the session has allocated or mapped, apart from its model, its
 * tables and its workers' stacks. Do not ask while another thread uses it.
 */
FFNN_API ffnn_status ffnn_session_bytes(const ffnn_session *session, size_t *bytes);

/**
 * Score `rows` samples, as if each went through the layers in turn.
 *
 * Allocates nothing; with one thread it takes no lock and makes no system
 * call. (After fork(), the child's first run on several threads restarts the
 * workers.) The floating-point mode is left as found.
 *
 * @param input   rows x input width floats. May be NULL if `rows` is 0.
 * @param output  rows x output width floats; must not overlap `input`.
 * @return FFNN_OK; or FFNN_ERR_ARGUMENT or FFNN_ERR_BUSY, with `output` untouched.
 */
FFNN_API ffnn_status ffnn_run(ffnn_session *session, const float *input, size_t rows,
                              float *output);

/**
 * As ffnn_run(), with rows that start `input_stride` and `output_stride`
 * elements apart. A stride is at least the width, or 0 for packed rows. The
 * gaps are neither read nor written.
 */
FFNN_API ffnn_status ffnn_run_strided(ffnn_session *session, const float *input,
                                      size_t input_stride, size_t rows, float *output,
                                      size_t output_stride);

/**
 * As ffnn_run_strided(), from doubles. The model's arithmetic before its first
 * dense layer is done in double, so a large mean, as of a timestamp, costs no
 * accuracy. On the way to a rounding, comparison or look-up, a number is first
 * rounded to the type that the model declares, as its framework would.
 */
FFNN_API ffnn_status ffnn_run_double(ffnn_session *session, const double *input,
                                     size_t input_stride, size_t rows, float *output,
                                     size_t output_stride);

/** As ffnn_run_double(), from integers, which are exact over all of int64. */
FFNN_API ffnn_status ffnn_run_int64(ffnn_session *session, const int64_t *input,
                                    size_t input_stride, size_t rows, float *output,
                                    size_t output_stride);

/* ---- Tables ------------------------------------------------------------- */

/* Apache Arrow's C data interface, which any other header may declare too. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

#endif /* ARROW_C_DATA_INTERFACE */

/**
 * Find the model's input in a table, once for any number of batches. The table
 * keeps `session` alive, and runs on its threads.
 *
 * A numeric column takes integers, floats, decimals and booleans; a text column
 * takes strings, or floats that are all missing. Either may be encoded as a
 * dictionary or as runs. A null is a missing value. One list column of numbers
 * may stand for the whole row.
 *
 * @param schema     A struct ("+s"). Needed only during the call, and not released.
 * @param positions  For each input column, its index among the struct's children;
 *                   or just that of a list column. If NULL, with `count` 0, columns
 *                   are found as by ffnn_model_bind_columns() or, if the model has
 *                   no names or the table is one list column, taken in order.
 */
FFNN_API ffnn_status ffnn_table_bind(ffnn_session *session, const struct ArrowSchema *schema,
                                     const size_t *positions, size_t count, ffnn_table **table);

/** Give up a table. Accepts NULL. */
FFNN_API void ffnn_table_free(ffnn_table *table);

/**
 * Score a batch, as if its columns were copied to a matrix for ffnn_run_double(),
 * but with 64-bit integers kept exact. Allocates nothing, unless it fails.
 *
 * @param batch   An array of the bound schema. It is only read, and not released.
 * @param scores  batch->length x output width floats.
 * @param is_bad  NULL, or batch->length flags, set as by ffnn_find_bad_rows().
 * @return FFNN_OK, even if rows are bad; FFNN_ERR_BUSY; or FFNN_ERR_ARGUMENT for a
 *         malformed batch or a list of the wrong length, with `scores` partly written.
 */
FFNN_API ffnn_status ffnn_table_run(ffnn_table *table, const struct ArrowArray *batch,
                                    float *scores, uint8_t *is_bad);

/* ---- Bad rows ----------------------------------------------------------- */

/** What an input matrix holds. */
typedef enum ffnn_matrix_type {
    FFNN_MATRIX_FLOAT = 0,
    FFNN_MATRIX_DOUBLE = 1,
    FFNN_MATRIX_INT64 = 2
} ffnn_matrix_type;

/**
 * Flag the rows whose scores should not be used: those with a NaN score, an
 * input that is infinite or too large for float32, or a missing value in a
 * column that the model does not impute. Columns that no output depends on
 * may hold anything. Allocates nothing.
 *
 * @param input   What was run, with its stride, or 0 for packed rows.
 * @param scores  The whole output matrix, packed.
 * @param is_bad  `rows` flags: 1 for a bad row, else 0.
 */
FFNN_API ffnn_status ffnn_find_bad_rows(const ffnn_model *model, const void *input,
                                        ffnn_matrix_type type, size_t input_stride, size_t rows,
                                        const float *scores, uint8_t *is_bad);

/**
 * Say why a flagged row is bad, as in "column 'city' holds 'Rome', which the
 * model does not know". If no column is at fault: "the model's result is NaN".
 *
 * @param row     The row's input width numbers.
 * @param cells   NULL, or each column's text to quote in place of its number or
 *                code. Any entry may be NULL.
 * @param reason  Valid until the session explains another row, or is freed.
 * @param column  NULL, or gets the input column at fault; SIZE_MAX if none is.
 */
FFNN_API ffnn_status ffnn_explain_row(ffnn_session *session, const void *row, ffnn_matrix_type type,
                                      const char *const *cells, const char **reason,
                                      size_t *column);

/** As ffnn_explain_row(), for a row of a batch, with the table's names and values. */
FFNN_API ffnn_status ffnn_table_explain_row(ffnn_table *table, const struct ArrowArray *batch,
                                            size_t row, const char **reason, size_t *column);

/* ---- Classes ------------------------------------------------------------ */

/** How an output's scores become class indices; see also ffnn_model_with_threshold(). */
typedef enum ffnn_rule {
    FFNN_RULE_NONE = 0,       /**< Not a classifier. */
    FFNN_RULE_LARGEST = 1,    /**< The largest column; the first on a tie. */
    FFNN_RULE_THRESHOLD = 2,  /**< One column: class 1 if it is above 0.5, else 0. */
    FFNN_RULE_MULTILABEL = 3, /**< For each column: 1 if it is above 0.5, else 0. */
    /**
     * Only as an argument: the output's own rule or, if it has none,
     * FFNN_RULE_LARGEST. One column without a rule is refused, as it may be a logit.
     */
    FFNN_RULE_AUTOMATIC = 255
} ffnn_rule;

/** What labels stand for. They are always handed over as text. */
typedef enum ffnn_label_type {
    FFNN_LABELS_INTEGER = 0,
    FFNN_LABELS_STRING = 1,
    FFNN_LABELS_REAL = 2,
    FFNN_LABELS_BOOLEAN = 3 /**< "False" and "True". */
} ffnn_label_type;

/**
 * Apply one output's rule to the result of a run. Allocates nothing.
 *
 * @param output   Which of the model's outputs; usually 0.
 * @param scores   The whole output matrix, rows x output width, packed.
 * @param classes  rows x that output's `classes_per_row` indices. They are -1
 *                 for a row in which that output holds a NaN.
 */
FFNN_API ffnn_status ffnn_classify(const ffnn_model *model, size_t output, const float *scores,
                                   size_t rows, int32_t *classes);

/**
 * The label of a class or, under the multilabel rule, of a column. NULL if the
 * model has no labels: the index then stands for itself.
 */
FFNN_API const char *ffnn_model_label(const ffnn_model *model, size_t output, size_t index);

/**
 * Rank one output's columns: the class that ffnn_classify() chooses, if it
 * chooses one, then the others from the largest score down; the first on a tie.
 * Allocates nothing.
 *
 * @param scores   The whole output matrix, packed.
 * @param top      From 1 to the output's width, which must be at least 2.
 * @param classes  rows x `top` indices among that output's columns. They are -1
 *                 for a row in which it holds a NaN.
 */
FFNN_API ffnn_status ffnn_top_classes(const ffnn_model *model, size_t output, const float *scores,
                                      size_t rows, size_t top, int32_t *classes);

/* ---- Results as a table ------------------------------------------------- */

typedef enum ffnn_result_kind {
    FFNN_RESULT_LABEL = 0,     /**< What ffnn_classify() gives for `output`. */
    FFNN_RESULT_SCORE = 1,     /**< Column `index` of the output matrix. */
    FFNN_RESULT_TOP_LABEL = 2, /**< The class at `index` from ffnn_top_classes(). */
    FFNN_RESULT_TOP_SCORE = 3  /**< That class's score. */
} ffnn_result_kind;

typedef struct ffnn_result_column {
    const char *name;
    uint32_t kind; /**< An ffnn_result_kind. */
    uint32_t output;
    size_t index;
} ffnn_result_column;

/**
 * Name the columns of a table of results: each classifier's label, then every
 * score, as in "label", "probabilities_cat", "probabilities_dog". Names are
 * distinct, and one that is among `kept` gets "predicted_" before it.
 *
 * @param top      If not 0, "label", "score", "label_2", "score_2"... come first, for at
 *                 most that many classes. They replace the columns of the first
 *                 classifier with several columns or, failing that, the first such output.
 * @param kept     The names of the columns that the caller puts beside these.
 * @param columns  A new array, with its names. Release it with ffnn_buffer_free().
 */
FFNN_API ffnn_status ffnn_result_columns(const ffnn_model *model, size_t top,
                                         const char *const *kept, size_t kept_count,
                                         ffnn_result_column **columns, size_t *count);

/* ---- Models made from models -------------------------------------------- */

/**
 * Make a model with the same input whose outputs are the named values, side by
 * side. A name is one from the file or builder, or "z1", "a1", "z2"... for a
 * dense layer before and after its activation. Weights are shared, not copied.
 */
FFNN_API ffnn_status ffnn_model_select(const ffnn_model *model, const char *const *names,
                                       size_t count, ffnn_model **selected);

/**
 * Make a model with the same input that also gives derivatives. Its output
 * matrix has the chosen columns of this model's, and then the derivative of
 * each by every input column: that of the i-th by column j is in column
 * count + i * input width + j. Weights are shared, but held a second time
 * if there are no more chosen outputs than real inputs.
 *
 * Text and integer columns give 0, as do roundings, comparisons and look-ups.
 *
 * @param outputs  `count` columns of the output matrix, or NULL for all.
 * @return FFNN_ERR_LIMIT if that many derivatives are too large to compute.
 */
FFNN_API ffnn_status ffnn_model_jacobian(const ffnn_model *model, const size_t *outputs,
                                         size_t count, ffnn_model **result);

/** Make the same model with a distinct name for each input column. */
FFNN_API ffnn_status ffnn_model_with_columns(const ffnn_model *model, const char *const *names,
                                             size_t count, ffnn_model **named);

/**
 * Make the same model with another rule and labels on one output.
 *
 * @param labels  One a column (two under the threshold rule), or NULL with
 *                `count` 0 for none.
 */
FFNN_API ffnn_status ffnn_model_with_classes(const ffnn_model *model, size_t output, ffnn_rule rule,
                                             const char *const *labels, size_t count,
                                             ffnn_label_type type, ffnn_model **labelled);

/**
 * Make the same model with a decision threshold of its own on one output:
 * class 1 is chosen when its score is at or above `threshold`. That score is
 * the only column, the second of two, or each one under the multilabel rule.
 * One column without a rule gets the threshold rule. For a log-softmax, give a
 * probability.
 */
FFNN_API ffnn_status ffnn_model_with_threshold(const ffnn_model *model, size_t output,
                                               double threshold, ffnn_model **result);

/** The shortest arithmetic that dense layers may multiply in. All else is unchanged. */
typedef enum ffnn_precision {
    FFNN_PRECISION_FLOAT32 = 0, /**< The default. */
    FFNN_PRECISION_INT16 = 1,
    FFNN_PRECISION_INT8 = 2
} ffnn_precision;

/**
 * Make the same model at another precision. A shorter one is faster, and changes
 * the outputs a little. It is a permission: a layer keeps a longer one where that
 * is as fast, and so does a row that rounding would spoil. Each row is scaled
 * by itself, so rows stay independent.
 *
 * The original weights are kept, so going back to float32 loses nothing. Saved
 * copies, and models made from the result, have its precision.
 */
FFNN_API ffnn_status ffnn_model_with_precision(const ffnn_model *model, ffnn_precision precision,
                                               ffnn_model **result);

FFNN_API ffnn_precision ffnn_model_precision(const ffnn_model *model);

/** How far scores are from reference scores, over all the rows so far. */
typedef struct ffnn_changes {
    uint32_t size;
    uint64_t rows;
    uint64_t changed_labels; /**< Rows in which any output's classes differ. */
    double largest_change;   /**< In any column. Infinite if just one of the two is NaN. */
    double largest_output;   /**< The reference's largest finite magnitude, for scale. */
} ffnn_changes;
/* clang-format off */
#define FFNN_CHANGES_INIT {sizeof(ffnn_changes), 0, 0, 0, 0}
/* clang-format on */

/**
 * Add a batch to `changes`, to see what a shorter precision costs. Allocates nothing.
 *
 * @param reference  The whole output matrix of one run, packed; usually in float32.
 * @param scores     That of another run on the same rows.
 * @param is_bad     NULL, or `rows` flags. A flagged row is left out.
 */
FFNN_API ffnn_status ffnn_compare_scores(const ffnn_model *model, const float *reference,
                                         const float *scores, const uint8_t *is_bad, size_t rows,
                                         ffnn_changes *changes);

/* ---- Inputs, outputs and columns ---------------------------------------- */

/** Columns in the input matrix: all inputs side by side. */
FFNN_API size_t ffnn_model_input_width(const ffnn_model *model);
/** Columns in the output matrix: all outputs side by side. */
FFNN_API size_t ffnn_model_output_width(const ffnn_model *model);
FFNN_API size_t ffnn_model_input_count(const ffnn_model *model);
FFNN_API size_t ffnn_model_output_count(const ffnn_model *model);

/** One input or output: a range of columns. The class fields are 0 for an input. */
typedef struct ffnn_port_info {
    uint32_t size;
    uint32_t offset;
    uint32_t width;
    uint32_t value;           /**< Its index for ffnn_model_value(). */
    uint32_t rule;            /**< An ffnn_rule. */
    uint32_t classes_per_row; /**< Indices that ffnn_classify() writes for a row. */
    uint32_t label_count;
    uint32_t label_type; /**< An ffnn_label_type. */
    const char *name;
    double threshold; /**< NaN unless the output has one of its own. */
} ffnn_port_info;
/* clang-format off */
#define FFNN_PORT_INFO_INIT {sizeof(ffnn_port_info), 0, 0, 0, 0, 0, 0, 0, NULL, 0}
/* clang-format on */

FFNN_API ffnn_status ffnn_model_input(const ffnn_model *model, size_t index, ffnn_port_info *info);
FFNN_API ffnn_status ffnn_model_output(const ffnn_model *model, size_t index, ffnn_port_info *info);

/**
 * The name of an input column. Either all have one or none has. A model of
 * several inputs, each one column wide, takes them from its inputs.
 */
FFNN_API const char *ffnn_model_column_name(const ffnn_model *model, size_t column);

/** What the model takes an input column for. In any kind, NaN means missing. */
typedef enum ffnn_column_kind {
    /** Any number. An integer input that is merely cast to float counts as this. */
    FFNN_COLUMN_REAL = 0,
    /** A fraction, or a number outside the declared type, makes the row NaN. */
    FFNN_COLUMN_INTEGER = 1,
    /** In a matrix, it holds a code from ffnn_model_category_code(). */
    FFNN_COLUMN_TEXT = 2
} ffnn_column_kind;

FFNN_API ffnn_column_kind ffnn_model_column_kind(const ffnn_model *model, size_t column);

/**
 * 1 if the model itself deals with a missing value in this input column, as an
 * imputer or an encoder does; else 0. Its answer may still be NaN.
 */
FFNN_API int ffnn_model_column_is_imputed(const ffnn_model *model, size_t column);

/** The categories that the model knows for a text column. */
FFNN_API size_t ffnn_model_category_count(const ffnn_model *model, size_t column);
FFNN_API const char *ffnn_model_category(const ffnn_model *model, size_t column, size_t index);

#define FFNN_CODE_UNKNOWN (-1)

/**
 * The number that stands for `length` bytes of text in a text column, or
 * FFNN_CODE_UNKNOWN, which is valid input too. Bytes are matched exactly. A model's
 * codes hold for its saved copies too, and for models made from it.
 * Allocates nothing.
 */
FFNN_API int32_t ffnn_model_category_code(const ffnn_model *model, size_t column, const char *text,
                                          size_t length);

/**
 * Find the model's named columns in a table's header.
 *
 * An exact match wins. Failing that, case, outer spaces and skl2onnx's renaming
 * (of "size (cm)" to "size__cm_") are forgiven, in any locale. The error names
 * the columns that are missing, repeated or ambiguous. Others are ignored.
 *
 * @param positions  Input width entries: each column's index in `header`.
 */
FFNN_API ffnn_status ffnn_model_bind_columns(const ffnn_model *model, const char *const *header,
                                             size_t count, size_t *positions);

/** The same for the columns of one input. `positions` has that input's width. */
FFNN_API ffnn_status ffnn_model_bind_input(const ffnn_model *model, size_t input,
                                           const char *const *header, size_t count,
                                           size_t *positions);

/* ---- A file's own metadata ---------------------------------------------- */

/*
 * Models made from a model keep these, and so does saving. In the texts, U+FFFD
 * stands for a NUL or for a byte that is not UTF-8.
 */

/** ONNX's model_version; 0 if the file has none. */
FFNN_API int64_t ffnn_model_version(const ffnn_model *model);
/** ONNX's doc_string; "" if the file has none. */
FFNN_API const char *ffnn_model_description(const ffnn_model *model);

/**
 * The entries of ONNX's metadata_props or safetensors' __metadata__, in order.
 * A repeated key has its last value. The key "ffnn" is reserved, and left out.
 */
FFNN_API size_t ffnn_model_metadata_count(const ffnn_model *model);
FFNN_API const char *ffnn_model_metadata_key(const ffnn_model *model, size_t index);
FFNN_API const char *ffnn_model_metadata_value(const ffnn_model *model, size_t index);
/** The value under a key; NULL if there is none. */
FFNN_API const char *ffnn_model_metadata(const ffnn_model *model, const char *key);

/* ---- Looking inside ----------------------------------------------------- */

/**
 * How many stored numbers the model has: weights, biases, tables, constants.
 * A matrix that several layers or look-ups share counts once.
 */
FFNN_API uint64_t ffnn_model_parameter_count(const ffnn_model *model);

/**
 * The bytes that the model keeps allocated or mapped. Weights that it shares
 * with models made from it, or with its own source, count in each.
 */
FFNN_API ffnn_status ffnn_model_bytes(const ffnn_model *model, size_t *bytes);

/** A value in the graph as loaded or built, and the operation that makes it. */
typedef struct ffnn_value_info {
    uint32_t size;
    uint32_t width;
    uint32_t is_named; /**< 1 if the file or builder chose `name`, 0 if ffnn did. */
    uint32_t operand_count;
    const uint32_t *operands; /**< Indices of earlier values. */
    const char *name;         /**< ffnn_model_select() accepts it. */
    const char *operation;    /**< "input", "constant", "dense", "relu", "add"... */
    uint64_t parameters;
} ffnn_value_info;
/* clang-format off */
#define FFNN_VALUE_INFO_INIT {sizeof(ffnn_value_info), 0, 0, 0, NULL, NULL, NULL, 0}
/* clang-format on */

FFNN_API size_t ffnn_model_value_count(const ffnn_model *model);
FFNN_API ffnn_status ffnn_model_value(const ffnn_model *model, size_t index, ffnn_value_info *info);

/**
 * A dense layer: z = x W + b, a = activation(z). Index 0 has "z1" and "a1".
 *
 * A layer on part of a row has several groups, such as the items of a set or the
 * members of an ensemble. `inputs` and `outputs` are those of one group, and x,
 * z and a hold all groups side by side.
 */
typedef struct ffnn_layer_info {
    uint32_t size;
    uint32_t inputs;
    uint32_t outputs;
    uint32_t x; /**< Indices for ffnn_model_value(). */
    uint32_t z; /**< After the bias, and any batch normalisation. */
    uint32_t a;
    const char *activation; /**< "identity" if there is none; then `a` is `z`. */
    uint32_t groups;        /**< 1 for a layer on the whole row. */
    uint32_t groups_differ; /**< 1 if each group has a W or a b of its own. */
} ffnn_layer_info;
/* clang-format off */
#define FFNN_LAYER_INFO_INIT {sizeof(ffnn_layer_info), 0, 0, 0, 0, 0, NULL, 0, 0}
/* clang-format on */

FFNN_API size_t ffnn_model_layer_count(const ffnn_model *model);
FFNN_API ffnn_status ffnn_model_layer(const ffnn_model *model, size_t index, ffnn_layer_info *info);

/**
 * Copy out the W (inputs x outputs) and b (outputs) that take a layer's x to
 * its z. Either pointer may be NULL.
 *
 * @return FFNN_ERR_UNSUPPORTED if the layer's groups differ.
 */
FFNN_API ffnn_status ffnn_model_layer_weights(const ffnn_model *model, size_t index, float *weights,
                                              float *bias);

/** The same for one group of any layer. */
FFNN_API ffnn_status ffnn_model_group_weights(const ffnn_model *model, size_t index, size_t group,
                                              float *weights, float *bias);

/** How many steps a row goes through, once neighbouring operations are fused. */
FFNN_API size_t ffnn_model_step_count(const ffnn_model *model);
/** What a step does, such as "dense+relu" or "layer_norm+affine". */
FFNN_API const char *ffnn_model_step_name(const ffnn_model *model, size_t index);

/** The ways to compute a dense layer, as bits. */
typedef enum ffnn_dense_route {
    FFNN_DENSE_SGEMM = 1,
    FFNN_DENSE_DIRECT = 2,
    FFNN_DENSE_ZERO_SKIPPING = 4,
    FFNN_DENSE_INT16 = 8,
    FFNN_DENSE_INT8 = 16
} ffnn_dense_route;

/**
 * The ffnn_dense_route bits that a layer took in the session's latest run.
 * Tiles choose for themselves, so several may be set; none is if the outputs
 * do not need the layer.
 */
FFNN_API uint32_t ffnn_session_layer_routes(const ffnn_session *session, size_t layer);

/* ---- Building ----------------------------------------------------------- */

/*
 * Each call adds one value. `name` names it, and may be NULL. `from` names the
 * value it reads; NULL means the latest. Arrays are copied. A call that fails
 * adds nothing.
 */

typedef enum ffnn_layout {
    FFNN_INPUTS_BY_OUTPUTS = 0, /**< O = I W + b: Keras, scikit-learn. */
    FFNN_OUTPUTS_BY_INPUTS = 1  /**< z = W a + b: PyTorch, most textbooks. */
} ffnn_layout;

FFNN_API ffnn_status ffnn_builder_create(ffnn_builder **builder);

/** Accepts NULL. Models that it built keep working. */
FFNN_API void ffnn_builder_free(ffnn_builder *builder);

/** Append `width` columns to the input matrix. */
FFNN_API ffnn_status ffnn_builder_input(ffnn_builder *builder, const char *name, size_t width);

/** A fully connected layer. `weights` must be finite; `bias` may be NULL. */
FFNN_API ffnn_status ffnn_builder_dense(ffnn_builder *builder, const char *name, const char *from,
                                        size_t inputs, size_t outputs, const float *weights,
                                        ffnn_layout layout, const float *bias);

/**
 * An activation by name, with any parameters after colons: "relu", "sigmoid",
 * "tanh", "identity", "softmax", "log_softmax", "gelu", "leaky_relu:0.2",
 * "clip:0:6"... The error for an unknown name lists them all.
 */
FFNN_API ffnn_status ffnn_builder_activation(ffnn_builder *builder, const char *name,
                                             const char *from, const char *activation);

/** (x - mean) * scale + bias, column by column. Any array may be NULL. */
FFNN_API ffnn_status ffnn_builder_affine(ffnn_builder *builder, const char *name, const char *from,
                                         size_t width, const double *mean, const double *scale,
                                         const double *bias);

/** Layer normalisation, then * scale + bias. Either array may be NULL. */
FFNN_API ffnn_status ffnn_builder_layer_norm(ffnn_builder *builder, const char *name,
                                             const char *from, size_t width, const float *scale,
                                             const float *bias, float epsilon);

/** left + right. Their widths are equal, or one of them is 1. */
FFNN_API ffnn_status ffnn_builder_add(ffnn_builder *builder, const char *name, const char *left,
                                      const char *right);

/** The named values side by side. */
FFNN_API ffnn_status ffnn_builder_concatenate(ffnn_builder *builder, const char *name,
                                              const char *const *parts, size_t count);

/** Append a value to the output matrix. Without this call, the output is the last value. */
FFNN_API ffnn_status ffnn_builder_output(ffnn_builder *builder, const char *from);

/** As ffnn_model_with_columns(), once all inputs are added. */
FFNN_API ffnn_status ffnn_builder_columns(ffnn_builder *builder, const char *const *names,
                                          size_t count);

/** As ffnn_model_with_classes(), on the output of the latest ffnn_builder_output(). */
FFNN_API ffnn_status ffnn_builder_classes(ffnn_builder *builder, ffnn_rule rule,
                                          const char *const *labels, size_t count,
                                          ffnn_label_type type);

/** Make a model of what has been added so far. The builder stays usable. */
FFNN_API ffnn_status ffnn_builder_build(const ffnn_builder *builder, ffnn_model **model);

#ifdef __cplusplus
}
#endif

#endif /* FFNN_H */
