/* Structs that begin with their size, so that old programs work with new libraries and back. */
#ifndef FFNN_RUNTIME_SIZED_H
#define FFNN_RUNTIME_SIZED_H

#include "ffnn.h"

#define FFNN_SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

/* What a struct that gives its size as 0 is taken to have: the fields of version 0.2, which first
 * allowed that. A later field must not move these, as older callers have no room for it. */
#define FFNN_ZEROED_LOAD_OPTIONS FFNN_SIZE_THROUGH(ffnn_load_options, select_count)
#define FFNN_ZEROED_SESSION_OPTIONS FFNN_SIZE_THROUGH(ffnn_session_options, max_tile_rows)
#define FFNN_ZEROED_PORT_INFO FFNN_SIZE_THROUGH(ffnn_port_info, threshold)
#define FFNN_ZEROED_VALUE_INFO FFNN_SIZE_THROUGH(ffnn_value_info, parameters)
#define FFNN_ZEROED_LAYER_INFO FFNN_SIZE_THROUGH(ffnn_layer_info, groups_differ)
#define FFNN_ZEROED_CHANGES FFNN_SIZE_THROUGH(ffnn_changes, largest_output)

/* Fields that the caller's struct lacks read as zero; those that we lack must be zero.
 * `theirs` may be NULL. */
ffnn_status ffnn_read_options(const void *theirs, void *ours, size_t size, size_t zeroed_size);
/* Fill as much as the caller has room for, zeroing fields that we lack. */
ffnn_status ffnn_write_info(void *theirs, const void *ours, size_t size, size_t zeroed_size);

#endif
