/* The heartbeat of a link, the same for control and data links.
 *
 * Silence is counted in timer ticks (beats), not by the clock. So a daemon that was itself stalled does
 * not declare its peers dead. */
#pragma once

#include "daemon/config/config.h"
#include "proto/base/clock.h"

#define BEAT_MAX (500 * MILLISECOND)
/* After this much silence, a node is avoided wherever another can be chosen. Its groups still wait for
 * peer_timeout. */
#define SUSPECT_AFTER (4 * SECOND)
/* A dial succeeds within this time once an outage has ended. */
#define RECONNECT_TIME (500 * MILLISECOND)
#define SILENT_TOO_LONG "it has been silent for peer_timeout"

struct beat_timing {
    struct timeval beat;
    unsigned per_timeout;
    unsigned per_suspicion; /* beats in SUSPECT_AFTER */
    unsigned per_reconnect; /* beats in RECONNECT_TIME */
};

/* Returns the timing for the configured peer_timeout, which is divided into at least 8 beats. */
static inline struct beat_timing beat_timing_of(const struct config *config)
{
    const int64_t beats = MAX(8, howmany(config->peer_timeout, BEAT_MAX));
    const int64_t beat = config->peer_timeout / beats;
    return (struct beat_timing){clock_timeval(beat), (unsigned)beats, (unsigned)howmany(SUSPECT_AFTER, beat),
                                (unsigned)howmany(RECONNECT_TIME, beat)};
}

/* One link's count of silence. Set `silent_beats` to 0 whenever anything arrives. */
struct liveness {
    unsigned silent_beats;
    bool wanted; /* monitor the link in the next beat, even if nothing else does */
};

/* Counts a beat, and returns true if the link is monitored in it. An unmonitored link stays at 1 silent
 * beat rather than 0, because a stalled call is only noticed at its second beat. */
static inline bool liveness_beat(struct liveness *liveness, bool monitored)
{
    monitored |= liveness->wanted;
    *liveness = (struct liveness){.silent_beats = monitored ? liveness->silent_beats + 1 : 1};
    return monitored;
}

/* Returns true if the link has been silent for so long that the outage has outlasted peer_timeout. */
static inline bool liveness_has_expired(const struct liveness *liveness, const struct beat_timing *timing)
{
    return liveness->silent_beats > timing->per_timeout + timing->per_reconnect;
}
