/* The request that a pause sends to a runner, and the runner's answer.
 *
 *   QUIESCE_HOLD    run no call after `last_call` or the one already agreed; answered at once
 *   QUIESCE_DRAIN   hold, and answer when those calls have finished and the routes are closed
 *   QUIESCE_NONE    resume */
#pragma once

#include <stdint.h>

struct quiesce {
    enum {
        QUIESCE_NONE,
        QUIESCE_HOLD,
        QUIESCE_DRAIN
    } kind;
    uint32_t serial; /* an answer carries the latest request's serial, and covers earlier requests too */
    uint64_t last_call, exchange; /* in a drain, and in the answer */
};
