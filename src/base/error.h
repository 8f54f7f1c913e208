/* The calling thread's error message. */
#ifndef FFNN_BASE_ERROR_H
#define FFNN_BASE_ERROR_H

#include "ffnn.h"

#define FFNN_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Long messages are cut. The arguments may include ffnn_last_error(), to add context to it. */
void ffnn_set_error(const char *format, ...) FFNN_PRINTF(1);

/* While a thread has one of these, its messages go there: they take no allocation, and the
 * thread's own message is as it was afterwards. */
typedef struct ffnn_error_capture {
    struct ffnn_error_capture *outer;
    const char *earlier_message;
    unsigned turn; /* a message may quote the one before it, so two buffers take turns */
    char texts[2][FFNN_MESSAGE_CAPACITY];
} ffnn_error_capture;

void ffnn_begin_capture(ffnn_error_capture *capture);
/* Returns `status`. `text` is NULL, or gets as many whole characters as fit; none on success. */
ffnn_status ffnn_end_capture(const ffnn_error_capture *capture, ffnn_status status, char *text,
                             size_t capacity);

/* Macros, so that the compiler and the analyser see which status comes back. */
#define ffnn_fail(status, ...) (ffnn_set_error(__VA_ARGS__), (ffnn_status)(status))
#define ffnn_no_memory(what) ffnn_fail(FFNN_ERR_MEMORY, "out of memory for %s", what)

/* Return early on failure. Only where the function holds nothing that needs releasing. */
#define FFNN_TRY(call)                                                                             \
    do {                                                                                           \
        const ffnn_status tried_ = (call);                                                         \
        if (tried_ != FFNN_OK)                                                                     \
            return tried_;                                                                         \
    } while (0)

#endif
