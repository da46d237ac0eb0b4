/* Runs the daemon's threads one at a time on the fuzzer's thread, on a simulated clock. An input is therefore
 * reproducible, and a timeout takes no real time. A fiber's turn ends where the thread would wait or
 * yield. */
#pragma once

#include <pthread.h>

#include "proto/base/base.h"
#include "proto/base/clock.h"

pthread_t fiber_start(void *(*run)(void *), void *context);
/* Runs rounds until the fiber has ended. */
void fiber_join(pthread_t fiber);

/* Whether the caller is the daemon, rather than the target or libFuzzer. */
bool fiber_is_running(void);
/* Ends the calling fiber's turn, although it has work left. */
void fiber_preempt(void);

/* Gives each fiber a turn, `rounds` times or until all of them wait. */
void fibers_run(unsigned rounds);
/* Runs enough rounds for a join or a small call. A long call is left unfinished. */
void fibers_settle(void);
/* Advances the clock in a few steps, so that periodic timers fire repeatedly. */
void fibers_pass(int64_t span);

/* Lets the detached fibers end, and resets the clock. */
void fibers_reset(void);
