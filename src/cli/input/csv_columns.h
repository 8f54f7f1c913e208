/* Which of a table's columns feed the model, and which are kept. */
#ifndef FFNN_CLI_CSV_COLUMNS_H
#define FFNN_CLI_CSV_COLUMNS_H

#include "input/reader.h"

/* Add the names in a header, less the "# " that numpy.savetxt puts first. */
status csv_header_names(const csv_record *record, names *header);

/* From the reader's `header`, set its `header_index`, `positions` and `kept_names`, and each kept
 * position. */
status csv_bind_columns(reader *self, size_t *kept_positions);

#endif
