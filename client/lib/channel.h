/* A rank's channels in one group. The caller holds the lock of the group's mailbox.
 *
 * A channel is a group of two ranks. It carries the messages that have one sender, receiver and tag, each as
 * a bcast. So a message is checked, moved, diagnosed and recovered like any other call. Either end may open a
 * channel without the other, and may close it while it is idle. docs/internals/messages.md has the design. */
#pragma once

#include <uthash.h>

#include "client/lib/op/group.h"

/* It has no padding, so it can be hashed as bytes. */
struct channel_key {
    int peer, tag;
    int receives;
};

struct end {
    struct channel_key key;
    UT_hash_handle hh;
    struct end *prev, *next; /* in `idle`, while it has no messages */
    struct colld_group *group; /* the channel */
    struct message *messages; /* posted here and not yet finished by a wait, oldest first; see mailbox.h */
    uint64_t last_used;
};

/* Zero-initialize it, and set the first two fields. */
struct ends {
    struct colld_group *parent;
    const char *name; /* the parent's; it outlives every channel's requests */
    struct end *by_key;
    struct end *idle; /* least recently used first */
    size_t idle_count;
    uint64_t uses;
    uint64_t invitations; /* the daemon's count, as last acted on */
};

/* Finds this rank's end of a channel, or opens it. Opening waits for the daemons, but not for the peer. May
 * close other idle ends. On failure, colld_last_error has only the cause. */
colld_status ends_get(struct ends *ends, struct channel_key key, struct end **out);

/* Opens the channels that senders have opened to this rank. Costs nothing if there are no new ones. Fails as
 * ends_get does. */
colld_status ends_accept_invitations(struct ends *ends);

/* Call these when an end gets its first message, and when it loses its last. */
void ends_set_busy(struct ends *ends, struct end *end);
void ends_set_idle(struct ends *ends, struct end *end);

/* Frees an end that is in the idle list, and fails any calls that it still has. Leaves its channel if
 * `notifies`. Otherwise the daemon does that when this rank leaves the parent. */
void ends_close(struct ends *ends, struct end *end, bool notifies);

/* Returns the status with which the channel's calls now fail, or COLLD_OK. */
colld_status end_failure(const struct end *end);

/* Returns true if the peer has posted a message that this end has not. */
bool end_is_awaited(const struct end *end);
