/* Notes which call a data thread was working on when the daemon crashed. */
#include "daemon/engine/crash.h"

#include <signal.h>

static struct {
    LINE const struct runner *_Atomic runner;
} suspects[WORKERS_MAX];

_Thread_local const struct runner *_Atomic *crash_own_suspect;

void crash_watch_thread(uint32_t worker)
{
    crash_own_suspect = &suspects[worker].runner;
}

static void blame(const struct runner *runner)
{
    if (runner)
        redo_log_count_crash(&runner->log, runner->completed + 1);
}

/* systemd's watchdog sends SIGABRT if some thread hangs, and any thread may get that signal. */
static void on_crash(int number, siginfo_t *info, UNUSED void *context)
{
    if (info->si_code == SI_USER)
        for (size_t worker = 0; worker < LENGTH(suspects); worker++)
            blame(suspects[worker].runner);
    else if (crash_own_suspect)
        blame(*crash_own_suspect);
    raise(number);
}

void crash_handle_signals(void)
{
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    const struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_RESETHAND};

    for (size_t i = 0; i < LENGTH(numbers); i++)
        sigaction(numbers[i], &action, NULL);
}
