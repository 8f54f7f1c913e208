/* How many CPUs this process may use. */
#include "runtime/cpus.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sizes.h"
#include "ffnn.h"

static size_t affinity_cpus(void)
{
#ifdef CPU_COUNT_S
    /* The call fails unless the mask has room for every CPU that the kernel could have. Linux
     * stops at 8,192; this is four times that, and needs no allocation that could fail. */
    cpu_set_t sets[32];
    if (sched_getaffinity(0, sizeof sets, sets) == 0)
        return (size_t)CPU_COUNT_S(sizeof sets, sets);
#endif
    const long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (size_t)online : 1;
}

/* Up to two positive numbers from a file; the others stay as they are. */
static void read_numbers(const char *folder, const char *name, long long *first, long long *second)
{
    char path[PATH_MAX + 32], line[64];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fgets(line, sizeof line, file)) {
        char *rest = NULL;
        *first = strtoll(line, &rest, 10);
        if (second)
            *second = strtoll(rest, NULL, 10);
    }
    (void)fclose(file);
}

/* The tightest quota of a group and its ancestors, under cgroup version 1 or 2. */
static size_t quota_cpus(const char *root, const char *controller, const char *group)
{
    char folder[PATH_MAX];
    size_t least = SIZE_MAX;
    const size_t mount_length = strlen(root) + strlen(controller);
    if (snprintf(folder, sizeof folder, "%s%s%s", root, controller, group) >= PATH_MAX)
        return least;
    for (;;) {
        long long quota = 0, period = 0;
        read_numbers(folder, "cpu.max", &quota, &period);
        read_numbers(folder, "cpu.cfs_quota_us", &quota, NULL);
        read_numbers(folder, "cpu.cfs_period_us", &period, NULL);
        if (quota > 0 && period > 0)
            least = ffnn_min(least, ffnn_divide_up((size_t)quota, (size_t)period));
        char *slash = strrchr(folder + mount_length, '/');
        if (!slash)
            return least;
        *slash = '\0';
    }
}

static bool lists_cpu(char *controllers)
{
    char *rest = NULL;
    for (const char *name = strtok_r(controllers, ",", &rest); name;
         name = strtok_r(NULL, ",", &rest))
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

size_t ffnn_cgroup_cpus(const char *membership, const char *root)
{
    char line[PATH_MAX / 2];
    size_t least = SIZE_MAX;
    FILE *file = fopen(membership, "re");
    if (!file)
        return least;
    /* Each line is number:controllers:group; version 2 lists no controllers. */
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(controllers + 1, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        if (strcmp(controllers, ":") == 0)
            least = ffnn_min(least, quota_cpus(root, "", group));
        else if (lists_cpu(controllers + 1))
            least = ffnn_min(least, quota_cpus(root, "/cpu", group));
    }
    (void)fclose(file);
    return least;
}

size_t ffnn_allowed_cpus(void)
{
    const char *setting = getenv("OMP_NUM_THREADS"); /* NOLINT(concurrency-mt-unsafe) */
    const long asked = setting ? strtol(setting, NULL, 10) : 0;
    const size_t quota = ffnn_cgroup_cpus("/proc/self/cgroup", "/sys/fs/cgroup");
    const size_t allowed = ffnn_min(affinity_cpus(), quota);
    return asked > 0 ? ffnn_min(allowed, (size_t)asked) : allowed;
}
