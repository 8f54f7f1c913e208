#include "start.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <unistd.h>

#include "commands/commands.h"
#include "output/output_file.h"

static void abandon_and_die(int number)
{
    output_abandon_all();
    (void)raise(number); /* its handler has been reset */
}

int ffnn_command(int count, char **arguments, const parquet_library *library)
{
    parquet = library;
    (void)setlocale(LC_ALL, "C");

    /* If a standard stream is closed, a note must not land in the file that takes its number. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", stream ? O_RDONLY : O_WRONLY) < 0)
            return STATUS_IO;

    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) {
        struct sigaction action;
        /* One that is ignored, as under nohup, stays so. */
        if (sigaction(fatal[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN) {
            action.sa_handler = abandon_and_die;
            action.sa_flags = (int)SA_RESETHAND;
            sigaction(fatal[i], &action, NULL);
        }
    }
    /* Past a file size limit, a write then fails as on a full disk. */
    (void)signal(SIGXFSZ, SIG_IGN);
    return (int)run_command_line(count, arguments);
}
