/* JSON in a model file, whatever the host's locale. */
#ifndef FFNN_FORMATS_JSON_H
#define FFNN_FORMATS_JSON_H

#include <jansson.h>

#include "formats/memory.h"

/* The pool owns the result, so it must not be changed or given to json_decref(). */
ffnn_status ffnn_json_parse(ffnn_memory_pool *pool, const char *text, size_t length,
                            const char *what, json_t **root);
/* Text in the pool. On failure, or for a NULL value, it is NULL as from ffnn_memory_new(). */
const char *ffnn_json_print(ffnn_memory_pool *pool, const json_t *value);

#endif
