/* The allowed CPUs, on a made-up machine with its cgroups in a temporary folder. */
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/cpus.h"
#include "support/support.h"

static char root[64], membership[128];

static int make_root(void **state)
{
    (void)state;
    (void)snprintf(root, sizeof root, "/tmp/ffnn-cgroup-XXXXXX");
    if (!mkdtemp(root))
        return -1;
    (void)snprintf(membership, sizeof membership, "%s/membership", root);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int remove_root(void **state)
{
    (void)state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS); /* NOLINT(concurrency-mt-unsafe) */
}

/* Write a file below the root, making its folders. */
static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        (void)mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static size_t cpus_of(const char *groups)
{
    put("membership", groups);
    return ffnn_cgroup_cpus(membership, root);
}

static void test_version_2_takes_the_tightest_of_a_group_and_its_ancestors(void **state)
{
    (void)state;
    put("pods/cpu.max", "800000 100000\n");
    put("pods/web/cpu.max", "250000 100000\n");
    put("pods/web/free/cpu.max", "max 100000\n");
    put("pods/web/loose/cpu.max", "300000 50000\n");
    put("pods/web/a:b/cpu.max", "1000 100000\n");
    assert_int_equal(cpus_of("0::/pods\n"), 8);
    assert_int_equal(cpus_of("0::/pods/web/free\n"), 3);
    assert_int_equal(cpus_of("0::/pods/web/loose\n"), 3);
    assert_int_equal(cpus_of("0::/pods/web/a:b\n"), 1);
    assert_int_equal(cpus_of("0::/\n"), SIZE_MAX);
}

static void test_version_1_finds_the_cpu_controller_in_any_list(void **state)
{
    (void)state;
    put("cpu/jobs/cpu.cfs_quota_us", "200000\n");
    put("cpu/jobs/cpu.cfs_period_us", "50000\n");
    put("cpu/jobs/one/cpu.cfs_quota_us", "-1\n");
    put("cpu/jobs/one/cpu.cfs_period_us", "100000\n");
    assert_int_equal(cpus_of("4:cpu:/jobs/one\n"), 4);
    assert_int_equal(cpus_of("5:memory:/\n4:cpu,cpuacct:/jobs/one\n0::/\n"), 4);
    assert_int_equal(cpus_of("4:cpuacct,cpu:/jobs/one\n"), 4);
    assert_int_equal(cpus_of("6:cpuset:/jobs\n5:cpuacct:/jobs\n4:cpu:/\n"), SIZE_MAX);
}

static void test_a_container_sees_its_own_group_as_the_root(void **state)
{
    (void)state;
    put("cpu.max", "200000 100000\n");
    put("cpu/cpu.cfs_quota_us", "500000\n");
    put("cpu/cpu.cfs_period_us", "100000\n");
    assert_int_equal(cpus_of("0::/\n"), 2);
    assert_int_equal(cpus_of("4:cpu,cpuacct:/docker/0123abcd\n"), 5);
}

static void test_missing_or_damaged_files_set_no_quota(void **state)
{
    (void)state;
    assert_int_equal(ffnn_cgroup_cpus(membership, root), SIZE_MAX);
    put("empty/cpu.max", "");
    put("zero/cpu.max", "100000 0\n");
    assert_int_equal(cpus_of("\nnonsense\n0:\n0::/empty\n0::/zero\n0::/absent"), SIZE_MAX);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name */
int __wrap_sched_getaffinity(pid_t process, size_t bytes, cpu_set_t *mask);

/* A machine of 8,192 CPUs, of which this process may use the last. */
int __wrap_sched_getaffinity(pid_t process, size_t bytes, cpu_set_t *mask)
{
    (void)process;
    if (bytes < 8192 / CHAR_BIT) {
        errno = EINVAL;
        return -1;
    }
    CPU_ZERO_S(bytes, mask);
    CPU_SET_S(8191, bytes, mask);
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void test_the_affinity_mask_counts_on_a_very_large_machine(void **state)
{
    (void)state;
    assert_int_equal(ffnn_allowed_cpus(), 1);
}

#define IN_NEW_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_NEW_ROOT(test_version_2_takes_the_tightest_of_a_group_and_its_ancestors),
        IN_NEW_ROOT(test_version_1_finds_the_cpu_controller_in_any_list),
        IN_NEW_ROOT(test_a_container_sees_its_own_group_as_the_root),
        IN_NEW_ROOT(test_missing_or_damaged_files_set_no_quota),
        cmocka_unit_test(test_the_affinity_mask_counts_on_a_very_large_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
