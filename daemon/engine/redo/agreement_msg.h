/* The message of an exchange; see daemon/engine/op/agreement.h. */
#pragma once

#include "daemon/engine/local/vcoll_totals.h"
#include "proto/shm/sig_check.h"

enum {
    MSG_CONTENDED = 1 << 0, /* several users are competing for the node's network */
    MSG_USES_REGIONS = 1 << 1, /* some member has a buffer in a region */
    MSG_NOBODY_WAITS = 1 << 2, /* the sender is in no hurry for the receiver's message */
    MSG_LOSES_INPUTS = 1 << 3, /* the call destroys some member's input */
    MSG_IS_VERDICT = 1 << 4, /* the signatures are those that a search for a mismatch has found */
};

/* These hold for the group if they hold for any node. */
#define MSG_GROUP_FLAGS (MSG_CONTENDED | MSG_USES_REGIONS | MSG_LOSES_INPUTS | MSG_IS_VERDICT)

/* The most exchanges that a node has open. */
#define EXCHANGES_MAX 128

struct agreement_msg {
    uint64_t exchange;
    struct sig_check sig_check;
    struct vcoll_totals totals;
    /* The time of the earliest post, relative to the end of the previous exchange. All nodes see that end
     * at about the same moment, so their clocks need not be synchronized. */
    int64_t first_post;
    uint32_t flags;
    uint32_t bytes; /* of the payload that follows */
};

static inline uint8_t *msg_payload(const struct agreement_msg *msg)
{
    return (uint8_t *)(msg + 1);
}
