/* How groups fail and end.
 *
 * A Failure names the first call that cannot finish. Earlier calls still finish, so a rank that exits
 * after its last call causes no error in the others. A node keeps the Failure with the earliest call. It
 * forwards each new earliest one to its neighbours.
 *
 * Sends and receives have no such order, and go on after a rank has left or died. For them a node also keeps
 * and forwards the gravest failure: a death is graver than leaving, and any other failure is graver still. */
#pragma once

#include "daemon/group/group.h"

/* Fails the group from the member's first unfinished call, with the cause "rank 3 (pid 812 on a) WHAT". */
void failure_blame(const struct member *member, Pb__Status status, const char *what);

/* Handles a member's GiveUp. A timeout first looks for the late rank, unless `what` is the whole cause. */
void failure_give_up(struct member *member, Pb__Status status, const char *what, bool is_whole);

/* Does the same for a member that has called colld_shrink. */
void failure_shrink(struct member *member);

/* Returns true if the group has had a failure that ends all its sends and receives. */
bool failure_stops_messages(const struct group *group);

/* Detaches a member that has `left` or else has died, and fails the group from its first unfinished call.
 * Does the same in its channels. After the last member, the group is removed once no other node needs it. */
void failure_lose_member(struct member *member, bool left);

/* Returns the number of the first call that still needs something from this member. */
uint64_t failure_first_unfinished(const struct member *member);

/* Fails the group from `call` on, with the status TIMEOUT. */
void failure_time_out(struct group *group, uint64_t call, const char *cause);

/* Fails every unfinished call, with the status ABORTED. */
void failure_abort(struct group *group, const char *cause);

/* Fails every unfinished call, with the status and cause of another group's gravest failure. */
void failure_copy(struct group *group, const struct group *failed);

/* Fails every unfinished call for lack of memory. `over_limit` means that the user's limit was reached,
 * rather than the daemon's. */
void failure_out_of_memory(struct group *group, bool over_limit);

/* Fails every unfinished call because the runner has halted. */
void failure_halt(struct group *group, enum halt halt);

/* Fails the group because the join timed out before the neighbour `node` was ready. */
void failure_join_timed_out(struct group *group, uint32_t node);

/* Fails every unfinished call, with the cause "the daemon on a WHAT". */
void failure_interrupt(struct group *group, const char *what);

/* Fails every unfinished call because the daemon of one of the group's nodes was lost. */
void failure_lose_group_node(struct group *group, uint32_t group_node, const char *why);

/* Fails every unfinished call because no data reaches one of the group's nodes. `why` is about the link on
 * `rail`. */
void failure_lose_route(struct group *group, uint32_t group_node, uint32_t rail, const char *why);

/* Applies a Failure from a peer or from saved state. Ignores it if the group is not here. */
void failure_take(struct groups *groups, const Pb__Failure *failure);

/* Sends a Failure to one node. */
void failure_send(const struct groups *groups, uint32_t node, const Pb__Failure *failure);

/* Sends the group's Failure to every neighbour, preceded by the Formation for those that may lack it. */
void failure_spread(const struct group *group);

/* Returns the ranks that the group's Failure reports as lost, and sets `*count`. The caller frees the
 * array. Returns NULL if out of memory. */
uint32_t *failure_list_lost(const struct group *group, size_t *count);
