/* The thread of a drill's rank, as the main thread keeps it. */
#pragma once

#include "daemon/tune/rank.h"
#include "daemon/tune/tuner.h"

#define DRILL_BYTES_MAX GIB

bool drill_is_valid(const Pb__Drill *drill);

typedef void drill_done(struct tuner *tuner, const struct result *result);

/* Takes `*notice`, which holds a valid Drill. Unless this fails or the drill is cancelled, `done` is called
 * from the loop. */
int drill_start(struct tuner *tuner, Pb__Notice **notice, drill_done *done);

/* Does not wait: the threads end by themselves, and are joined from the loop. */
void drills_cancel(struct tuner *tuner);
/* Waits for the threads. */
void drills_free(struct tuner *tuner);
