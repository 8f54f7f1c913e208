#include "base/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"
#include "base/thread_local.h"
#include "encodings/utf8.h"

/* Thread-local space is scarce, so it holds a pointer; the text lives on the heap under a key. */
static FFNN_THREAD_LOCAL const char *message;
static FFNN_THREAD_LOCAL ffnn_error_capture *current_capture;
static pthread_key_t text_key;
static bool has_key;

__attribute__((constructor)) static void create_key(void)
{
    /* free() itself is the destructor, as it outlives this library. */
    has_key = pthread_key_create(&text_key, free) == 0;
}

__attribute__((destructor)) static void delete_key(void)
{
    if (!has_key)
        return;
    has_key = false;
    message = NULL;
    free(pthread_getspecific(text_key));
    pthread_key_delete(text_key);
}

/* Names come from files, and a long message is cut anywhere; callers are promised UTF-8. */
static void replace_invalid_utf8(char *text)
{
    for (const char *end = text + strlen(text);; *text = '?') {
        text += ffnn_utf8_span(text, (size_t)(end - text));
        if (text == end)
            return;
    }
}

/* It takes the place of the thread's earlier text, which the caller frees. NULL on failure. */
static char *new_thread_text(void)
{
    char *text = has_key ? malloc(FFNN_MESSAGE_CAPACITY) : NULL;
    if (text && pthread_setspecific(text_key, text) == 0)
        return text;
    free(text);
    return NULL;
}

void ffnn_set_error(const char *format, ...)
{
    /* Plain text needs no copy, which lets a run fail without allocating. */
    if (!strchr(format, '%')) {
        message = format;
        return;
    }
    ffnn_error_capture *capture = current_capture;
    char *earlier = !capture && has_key ? pthread_getspecific(text_key) : NULL;
    char *text = capture ? capture->texts[capture->turn ^= 1] : new_thread_text();
    if (!text) {
        message = "out of memory";
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, FFNN_MESSAGE_CAPACITY, format, arguments);
    va_end(arguments);
    replace_invalid_utf8(text);
    free(earlier);
    message = text;
}

void ffnn_begin_capture(ffnn_error_capture *capture)
{
    capture->outer = current_capture;
    capture->earlier_message = message;
    capture->turn = 0;
    current_capture = capture;
}

ffnn_status ffnn_end_capture(const ffnn_error_capture *capture, ffnn_status status, char *text,
                             size_t capacity)
{
    if (text && capacity) {
        const char *whole = status == FFNN_OK ? "" : ffnn_last_error();
        const size_t length = ffnn_utf8_span(whole, strnlen(whole, capacity - 1));
        memcpy(text, whole, length);
        text[length] = '\0';
    }
    message = capture->earlier_message;
    current_capture = capture->outer;
    return status;
}

const char *ffnn_last_error(void)
{
    return message ? message : "";
}

const char *ffnn_status_name(ffnn_status status)
{
#define NAME(constant) [constant] = #constant
    static const char *const names[] = {NAME(FFNN_OK),         NAME(FFNN_ERR_ARGUMENT),
                                        NAME(FFNN_ERR_MEMORY), NAME(FFNN_ERR_IO),
                                        NAME(FFNN_ERR_FORMAT), NAME(FFNN_ERR_UNSUPPORTED),
                                        NAME(FFNN_ERR_LIMIT),  NAME(FFNN_ERR_BUSY)};
    return (size_t)status < FFNN_COUNT(names) ? names[status] : "unknown";
}
