#include "process.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SECONDS_UNTIL_HUNG = 60 };

static size_t count_entries(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        abort();
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

size_t count_threads(void)
{
    return count_entries("/proc/self/task");
}

bool threads_settle_at(size_t count)
{
    for (int waited = 0; waited < 10000 && count_threads() != count; waited++)
        usleep(1000);
    return count_threads() == count;
}

size_t count_open_files(void)
{
    return count_entries("/proc/self/fd");
}

/* The text after a field's name in a status file, until the next call. Without stdio, since it may
 * be called when memory has run out. */
static const char *read_status(const char *path, const char *field)
{
    static _Thread_local char text[4096];
    memset(text, 0, sizeof text);
    const int status = open(path, O_RDONLY);
    if (status < 0 || read(status, text, sizeof text - 1) <= 0 || !strstr(text, field))
        abort();
    close(status);
    return strchr(strstr(text, field), ':') + 2;
}

long status_kib(const char *field)
{
    return strtol(read_status("/proc/self/status", field), NULL, 10);
}

/* How often the other threads have gone to sleep, or -1 if one is awake. */
static long count_others_sleeps(void)
{
    DIR *folder = opendir("/proc/self/task");
    if (!folder)
        abort();
    long count = 0;
    for (const struct dirent *entry; count >= 0 && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.' || strtol(entry->d_name, NULL, 10) == gettid())
            continue;
        char path[sizeof entry->d_name + 32];
        (void)snprintf(path, sizeof path, "/proc/self/task/%s/status", entry->d_name);
        count += strtol(read_status(path, "\nvoluntary_ctxt_switches"), NULL, 10);
        if (*read_status(path, "\nState") != 'S')
            count = -1;
    }
    closedir(folder);
    return count;
}

bool other_threads_fall_asleep(void)
{
    for (int tries = 0; tries < 20; tries++) {
        const long sleeps = count_others_sleeps();
        usleep(500000);
        if (sleeps >= 0 && count_others_sleeps() == sleeps)
            return true;
    }
    return false;
}

int run_in_child(bool (*work)(void *), void *argument)
{
    const pid_t child = fork();
    if (child == 0) {
        /* CMocka's handlers would carry on with the remaining tests in the child. */
        const int caught[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS};
        for (size_t i = 0; i < sizeof caught / sizeof *caught; i++)
            signal(caught[i], SIG_DFL);
        alarm(SECONDS_UNTIL_HUNG);
        _exit(work(argument) ? 0 : 1);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child ? status : -1;
}
