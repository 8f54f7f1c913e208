/* An ordinary user can lock a process that runs a small model, with the usual limit of 8 MiB. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "process.h"
#include "subjects.h"
#include "support/network.h"

enum { LIMIT = 8 << 20, NOBODY = 65534 };

/* The limit does not bind root. */
static bool become_ordinary(void *argument)
{
    (void)argument;
    const struct rlimit limit = {LIMIT, LIMIT};
    return setrlimit(RLIMIT_MEMLOCK, &limit) == 0 && (geteuid() != 0 || setuid(NOBODY) == 0);
}

static bool locking_is_refused_past_the_limit(void *argument)
{
    return become_ordinary(argument) &&
           mmap(NULL, LIMIT, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED &&
           mlockall(MCL_CURRENT) != 0 && errno == ENOMEM;
}

static bool runs_locked(void *argument)
{
    const ffnn_route *route = argument;
    if (!become_ordinary(NULL))
        return false;
    /* Its layers are large enough for sgemm. */
    enum { ROWS = 32, INPUTS = 64, OUTPUTS = 10 };
    static float x[ROWS * INPUTS], y[ROWS * OUTPUTS];
    network net = network_random(1, "64-128-64-10", "tanh", "softmax");
    random_fill(&(uint64_t){1}, x, COUNT(x), 0);
    const subject made = {
        network_build(&net), ROWS, INPUTS, OUTPUTS, x, network_reference(&net, x, ROWS)};
    network_free(&net);
    ffnn_session *session = try_session(made.model, 1, *route);
    return session && mlockall(MCL_CURRENT | MCL_FUTURE) == 0 &&
           ffnn_run(session, x, ROWS, y) == FFNN_OK && subject_matches(&made, y, ROWS);
}

static void test_a_small_model_runs_in_locked_memory(void **state)
{
    (void)state;
    if (run_in_child(locking_is_refused_past_the_limit, NULL) != 0) {
        print_message("this process cannot be given a limit of 8 MiB on locked memory\n");
        skip();
    }
    for (int set = 0; next_instruction_set(&set);) {
        assert_int_equal(run_in_child(runs_locked, &(ffnn_route){FFNN_ROUTE_AUTOMATIC}), 0);
        assert_int_equal(run_in_child(runs_locked, &(ffnn_route){FFNN_ROUTE_REPRODUCIBLE}), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_small_model_runs_in_locked_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
