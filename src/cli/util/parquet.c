#include "util/parquet.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

const parquet_library *parquet;

static _Thread_local char message[MESSAGE_SIZE];

status require_parquet(const char *name)
{
#ifdef M_ARENA_MAX
    /* Threads take turns in the library. With a heap each, each would keep its pages' buffers. */
    mallopt(M_ARENA_MAX, 1);
#endif
    if (parquet)
        return STATUS_OK;
    return FAIL(STATUS_IO,
                "%s: Parquet needs Apache Arrow, which this build of the command lacks; use the "
                "ffnn that pip installs, with pyarrow beside it (pip install '.[parquet]' in "
                "ffnn's source)",
                name);
}

char *parquet_message(void)
{
    return message;
}

status check_parquet(status result, const char *name)
{
    return result ? FAIL(result, "%s: %s", name, message) : STATUS_OK;
}
