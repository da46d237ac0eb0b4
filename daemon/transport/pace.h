/* How often a link that is watched is looked at. Silence is counted in beats, not by the clock, so a daemon
 * that was itself held up blames nobody. */
#pragma once

#include "daemon/config/config.h"
#include "proto/base/clock.h"

#define BEAT_MAX (500 * MILLISECOND)
#define SILENT_TOO_LONG "it has been silent for peer_timeout"

struct pace {
    struct timeval beat;
    unsigned per_timeout, per_ping;
};

static inline struct pace pace_of(const struct config *config)
{
    const int64_t beats = MAX(8, howmany(config->peer_timeout, BEAT_MAX));
    return (struct pace){clock_timeval(config->peer_timeout / beats), (unsigned)beats, (unsigned)beats / 4};
}

/* A link's silent beats after one more. A call is seen to be held up only at its second beat, so a link that
 * is not watched stays at the first. */
static inline unsigned pace_count(unsigned silent_beats, bool watched)
{
    return watched ? silent_beats + 1 : 1;
}
