/* The thread of a trial's rank, as the main thread keeps it. */
#pragma once

#include "daemon/tune/rank.h"
#include "daemon/tune/tuner.h"

#define TRIAL_BYTES_MAX GIB

bool trial_is_valid(const Pb__Trial *trial);

typedef void trial_done(struct tuner *tuner, const struct result *result);

/* Takes `*notice`, which holds a valid Trial. Unless this fails or the trial is cancelled, `done` is called
 * from the loop. */
int trial_start(struct tuner *tuner, Pb__Notice **notice, trial_done *done);

/* Does not wait: the threads end by themselves, and are joined from the loop. */
void trials_cancel(struct tuner *tuner);
/* Waits for the threads. */
void trials_free(struct tuner *tuner);
