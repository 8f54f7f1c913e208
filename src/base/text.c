#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "encodings/utf8.h"

bool ffnn_is_utf8(const char *text)
{
    return text[ffnn_utf8_span(text, strlen(text))] == '\0';
}

ffnn_status ffnn_enter_c_locale(locale_t *callers)
{
    const locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!c_locale)
        return ffnn_no_memory("the C locale");
    *callers = uselocale(c_locale);
    return FFNN_OK;
}

void ffnn_leave_c_locale(locale_t callers)
{
    freelocale(uselocale(callers));
}

ffnn_status ffnn_read_number(const char *text, double *number, const char **end)
{
    locale_t callers;
    FFNN_TRY(ffnn_enter_c_locale(&callers));
    char *stop = NULL;
    *number = strtod(text, &stop);
    *end = stop;
    ffnn_leave_c_locale(callers);
    return FFNN_OK;
}

void ffnn_list_append(char *list, size_t capacity, const char *quote, const char *item)
{
    static const char more[] = "...";
    const size_t used = strlen(list);
    const int length =
        snprintf(list + used, capacity - used, "%s%s%s%s", used ? ", " : "", quote, item, quote);
    if (length < 0 || (size_t)length >= capacity - used)
        memcpy(list + capacity - sizeof more, more, sizeof more);
}

char *ffnn_new_text(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}
