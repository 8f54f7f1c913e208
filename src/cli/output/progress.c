#include "output/progress.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/escape.h"
#include "util/report.h"

enum { BAR_WIDTH = 20, UNKNOWN_TERMINAL_WIDTH = 200 };
static const double redraw_seconds = 0.1;

void progress_start(progress *bar)
{
    const double now = seconds_now();
    *bar = (progress){.start = now, .last_drawn = now};
}

void progress_update(progress *bar, uint64_t rows, double share)
{
    if (!bar->is_wanted || seconds_now() - bar->last_drawn < redraw_seconds)
        return;
    bar->last_drawn = seconds_now();
    bar->is_shown = true;
    const double elapsed = bar->last_drawn - bar->start;

    buffer line = {0};
    share = share > 1 ? 1 : share;
    if (share > 0) {
        const int filled = (int)(share * BAR_WIDTH);
        buffer_printf(&line, "[%-*.*s] %3d%%  ", BAR_WIDTH, filled, "####################",
                      (int)(share * 100));
    }
    buffer_printf(&line, "%s rows  %s rows/s", with_commas(rows).text,
                  with_commas((uint64_t)((double)rows / elapsed)).text);
    if (share > 0) {
        const long left = (long)(elapsed * (1 - share) / share) + 1;
        buffer_printf(&line, "  %ld:%02ld left", left / 60, left % 60);
    }
    /* A line that wrapped could not be drawn over. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    (void)fprintf(stderr, "\r%.*s\033[K",
                  window.ws_col ? window.ws_col - 1 : UNKNOWN_TERMINAL_WIDTH, buffer_text(&line));
    buffer_free(&line);
}

void progress_erase(progress *bar)
{
    if (bar->is_shown)
        (void)fputs("\r\033[K", stderr);
    bar->is_shown = false;
}
