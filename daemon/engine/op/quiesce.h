/* What a pause asks of a runner, and what that answers. */
#pragma once

#include <stdint.h>

struct quiesce {
    enum {
        QUIESCE_NONE,
        QUIESCE_HOLD,
        QUIESCE_DRAIN
    } kind;
    uint32_t serial; /* the answer has that of the latest order, and covers the earlier ones */
    uint64_t last_call, exchange; /* in a drain, and in the answer */
};
