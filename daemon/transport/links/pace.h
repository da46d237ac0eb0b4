/* How often a link that is watched is looked at. Silence is counted in beats, not by the clock, so a daemon
 * that was itself held up blames nobody. */
#pragma once

#include "daemon/config/config.h"
#include "proto/base/clock.h"

#define BEAT_MAX (500 * MILLISECOND)
/* However long peer_timeout is, since the time before a ping counts as silence too. */
#define BEATS_PER_PING 2
/* After this long a silent node is passed over wherever another will do. Its groups still wait for
 * peer_timeout. */
#define SUSPECT_AFTER (4 * SECOND)
#define SILENT_TOO_LONG "it has been silent for peer_timeout"

struct pace {
    struct timeval beat;
    unsigned per_timeout;
    unsigned per_suspicion; /* in SUSPECT_AFTER */
};

static inline struct pace pace_of(const struct config *config)
{
    const int64_t beats = MAX(8, howmany(config->peer_timeout, BEAT_MAX));
    const int64_t beat = config->peer_timeout / beats;
    return (struct pace){clock_timeval(beat), (unsigned)beats, (unsigned)howmany(SUSPECT_AFTER, beat)};
}

/* A link's silent beats after one more. A call is seen to be held up only at its second beat, so a link that
 * is not watched stays at the first. */
static inline unsigned pace_count(unsigned silent_beats, bool watched)
{
    return watched ? silent_beats + 1 : 1;
}
