/* Heartbeat timing, for both control and data links.
 *
 * Silence is counted in timer ticks (beats), not by the clock. So a daemon that was itself stalled does
 * not declare its peers dead. */
#pragma once

#include "daemon/config/config.h"
#include "proto/base/clock.h"

#define BEAT_MAX (500 * MILLISECOND)
/* Independent of peer_timeout, because the time before a ping counts as silence too. */
#define BEATS_PER_PING 2
/* After this much silence, a node is avoided wherever another can be chosen. Its groups still wait for
 * peer_timeout. */
#define SUSPECT_AFTER (4 * SECOND)
#define SILENT_TOO_LONG "it has been silent for peer_timeout"

struct pace {
    struct timeval beat;
    unsigned per_timeout;
    unsigned per_suspicion; /* beats in SUSPECT_AFTER */
};

/* Returns the timing for the configured peer_timeout, which is divided into at least 8 beats. */
static inline struct pace pace_of(const struct config *config)
{
    const int64_t beats = MAX(8, howmany(config->peer_timeout, BEAT_MAX));
    const int64_t beat = config->peer_timeout / beats;
    return (struct pace){clock_timeval(beat), (unsigned)beats, (unsigned)howmany(SUSPECT_AFTER, beat)};
}

/* Returns a link's count of silent beats after one more beat. An unwatched link stays at 1 rather than 0,
 * because a stalled call is only noticed at its second beat. */
static inline unsigned pace_count(unsigned silent_beats, bool watched)
{
    return watched ? silent_beats + 1 : 1;
}
