/* Starts, cancels and joins the threads that run trials. Called on the main thread. */
#pragma once

#include "daemon/tune/rank.h"
#include "daemon/tune/tuner.h"

#define TRIAL_BYTES_MAX GIB

/* Returns true if the trial's collective, rank, size, duration and tuning are all acceptable. */
bool trial_is_valid(const Pb__Trial *trial);

typedef void trial_done(struct tuner *tuner, const struct result *result);

/* Starts a thread for the valid Trial in `*notice`. Takes `*notice`, and may do so even on failure.
 * Returns 0 or -errno. After success, `done` is called from the event loop unless the trial is cancelled. */
int trial_start(struct tuner *tuner, Pb__Notice **notice, trial_done *done);

/* Cancels all trials without waiting. The threads exit by themselves, and the event loop joins them. */
void trials_cancel(struct tuner *tuner);

/* Cancels all trials, waits for their threads, and frees them. */
void trials_free(struct tuner *tuner);
