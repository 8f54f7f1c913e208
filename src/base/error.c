#include "base/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/thread_local.h"
#include "encodings/utf8.h"

enum { MESSAGE_CAPACITY = 2048 };

/* Thread-local space is scarce, so it holds a pointer; the text lives on the heap under a key. */
static FFNN_THREAD_LOCAL const char *message;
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

void ffnn_set_error(const char *format, ...)
{
    /* Plain text needs no copy, which lets a run fail without allocating. */
    if (!strchr(format, '%')) {
        message = format;
        return;
    }
    char *earlier = has_key ? pthread_getspecific(text_key) : NULL;
    char *text = has_key ? malloc(MESSAGE_CAPACITY) : NULL;
    if (!text || pthread_setspecific(text_key, text) != 0) {
        free(text);
        message = "out of memory";
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, MESSAGE_CAPACITY, format, arguments);
    va_end(arguments);
    replace_invalid_utf8(text);
    free(earlier);
    message = text;
}

const char *ffnn_last_error(void)
{
    return message ? message : "";
}
