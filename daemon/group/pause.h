/* Stops a group on all its nodes between the same two calls, so that this node's daemon can restart.
 *
 * Each stage asks every node, this one too, and ends when all have answered:
 *
 * HOLD. A node agrees to no further call, and says which was its last. If any has agreed to a call then all
 * ranks have posted it, so the highest of those can finish without waiting for an absent rank.
 *
 * DRAIN. Each finishes up to that, closes its routes, and forgets what it has of the next agreement.
 *
 * RESUME. The next daemon says where it listens. Each begins the next call afresh from its slots.
 *
 * Questions are repeated until they are answered, and answers depend only on the group's state. So any number
 * of nodes may restart at once. */
#pragma once

#include "daemon/group/group.h"

/* The first two stages. */
void pause_begin(struct group *group);
/* Whether they are over, or will never be. */
bool pause_is_settled(const struct group *group);
/* Whether they have succeeded. */
bool pause_has_drained(const struct group *group);

/* The last stage. Until that is over, a node that cannot be reached is tried again. */
void pause_resume(struct group *group);
bool pause_is_resuming(const struct group *group);

void pause_take_answer(struct groups *groups, uint32_t node, const Pb__Pause *answer);
/* For a node that cannot be reached, in a group that is closing and needs nothing more of it. */
void pause_do_without(struct group *group, uint32_t group_node);

/* For a group that ends on this node: lets the others go on. */
void pause_abandon(struct group *group);
