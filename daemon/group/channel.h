/* The ties between a group and its channels.
 *
 * A channel is a group of two ranks. It carries the messages of its parent group that have one sender,
 * receiver and tag, each as a bcast. Its members are called its ends. docs/internals/messages.md has the
 * design.
 *
 * The loss of a rank fails only that rank's channels. Any other failure of the parent fails them all, and any
 * other failure of a channel fails its parent. */
#pragma once

#include "daemon/group/group.h"

/* Returns the same rank as a member of the parent group, or NULL if it has gone from there. */
struct member *channel_parent(const struct member *end);

/* Returns the next of `client`'s ends that belongs to `parent`, or NULL. `after` is NULL for the first. */
struct member *channel_next_end(const struct client *client, const struct member *parent,
                                const struct member *after);

/* Call this when a channel has formed. Tells a receiver of it, or fails it if its parent cannot use it. */
void channel_start(struct group *channel);

/* Fails the channels of a member that will make no more calls, with the failure of its group. */
void channels_give_up(struct member *member);

/* Call this when a group or a channel has failed. Passes the failure on, as described above. */
void channels_note_failure(const struct group *group);
