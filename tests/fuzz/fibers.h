/* Runs the daemon's threads in turns on the fuzzer's one thread, by a clock of its own. So an input does the
 * same each time, and a timeout costs nothing. A turn ends where the thread would wait or yield. */
#pragma once

#include <pthread.h>

#include "proto/base/base.h"
#include "proto/base/clock.h"

pthread_t fiber_start(void *(*run)(void *), void *context);
/* Runs rounds until it has ended. */
void fiber_join(pthread_t fiber);

/* Whether the caller is the daemon, rather than the target or libFuzzer. */
bool fiber_is_running(void);
/* Ends the caller's turn, with work left. */
void fiber_preempt(void);

/* Gives each a turn, up to `rounds` times, or until all wait. */
void fibers_run(unsigned rounds);
/* Enough rounds for a join or a small call. A long call is left under way. */
void fibers_settle(void);
/* Lets time go by, in a few steps so that what recurs does. */
void fibers_pass(int64_t span);

/* Lets the detached ones end, and sets the clock back. */
void fibers_reset(void);
