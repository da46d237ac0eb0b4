/* Notes which call a data thread was working on when the daemon crashed. The next daemon redoes that call,
 * and must not crash for ever. A SIGKILL says nothing about the call, and is not counted. */
#pragma once

#include "daemon/engine/op/runner.h"

/* Installs the handlers of the signals that a crash raises. They count it in the redo log, and end the
 * process with the same signal. */
void crash_handle_signals(void);

/* Call it on each data thread, before crash_suspect. */
void crash_watch_thread(uint32_t worker);

extern _Thread_local const struct runner *_Atomic *crash_own_suspect;

/* Names the runner that this thread is about to work for, or NULL afterwards. */
static inline void crash_suspect(const struct runner *runner)
{
    atomic_store_explicit(crash_own_suspect, runner, memory_order_relaxed);
}
