/* Colour, progress lines and interruption, for interactive use. */
#include "client/ctl/common/terminal.h"

#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/clock.h"

#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define RED "\033[31m"

static const struct {
    const char *state, *colour;
} colours[] = {
    {"ok", GREEN},       {"running", GREEN}, {"connected", GREEN}, {"warning", YELLOW}, {"paused", YELLOW},
    {"unknown", YELLOW}, {"problem", RED},   {"stuck", RED},       {"broken", RED},     {"unreachable", RED},
};

static volatile sig_atomic_t interrupted;

bool is_ansi_terminal(int fd)
{
    return isatty(fd) && strcmp(getenv("TERM") ?: "", "dumb") != 0;
}

const char *colour_of(const char *state)
{
    const char *refusal = getenv("NO_COLOR");
    for (size_t i = 0; i < LENGTH(colours); i++)
        if (strcmp(state, colours[i].state) == 0)
            return (!refusal || !*refusal) && is_ansi_terminal(STDOUT_FILENO) ? colours[i].colour : NULL;
    return NULL;
}

void progress_clear(void)
{
    if (is_ansi_terminal(STDERR_FILENO))
        fputs("\r\033[K", stderr);
    fflush(stderr);
}

void progress_show(const char *format, ...)
{
    if (!is_ansi_terminal(STDERR_FILENO))
        return;
    progress_clear();
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fflush(stderr);
}

static void on_signal(UNUSED int number)
{
    interrupted = true;
}

/* A second signal ends the process. */
void interrupts_catch(void)
{
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool pause_until(int64_t time, int keyboard)
{
    for (int64_t left; !interrupted && (left = time - clock_now()) > 0;) {
        struct pollfd keys = {.fd = keyboard, .events = POLLIN};
        char key = 0;
        if (poll(&keys, 1, (int)howmany(MIN(left, SECOND), MILLISECOND)) > 0 &&
            (read(keyboard, &key, 1) <= 0 || key == 'q'))
            return false;
    }
    return !interrupted;
}
