/* Looking at this process from outside the library. */
#ifndef FFNN_SAFETY_PROCESS_H
#define FFNN_SAFETY_PROCESS_H

#include <stdbool.h>
#include <stddef.h>

size_t count_threads(void);
/* A joined thread lingers in /proc for a moment, so this waits for up to ten seconds. */
bool threads_settle_at(size_t count);
/* Whether, within ten seconds, all other threads sleep and then go unwoken for a while. */
bool other_threads_fall_asleep(void);
size_t count_open_files(void);
/* A figure from /proc/self/status, such as "VmSize", in KiB. */
long status_kib(const char *field);

/* Call `work` in a forked child, which is killed if it hangs. Returns the wait status: 0 if
 * `work` returned true. CMocka's assertions do not work there. */
int run_in_child(bool (*work)(void *), void *argument);

#endif
