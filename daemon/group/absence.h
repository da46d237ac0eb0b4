/* The participant's side of the pause protocol, which pause.h describes. An absence records that one node,
 * possibly this one, has asked to pause a group for its restart. The group starts no new call until every
 * such node is back. */
#pragma once

#include "daemon/group/group.h"
#include "saved.pb-c.h"

#define RESTART_TIMED_OUT "it stopped for a restart, and was not back within peer_timeout"

/* Frees a group's absences. Accepts NULL. */
void absences_free(struct absences *absences);

/* Handles a Pause request from `node`. The answer is sent once the data thread has carried it out. May
 * take `message->worker`. */
void absence_take(struct groups *groups, uint32_t node, Pb__Pause *message);

/* Handles the data thread's reply to a quiesce request, and answers the pending Pause requests. Ignores
 * the reply to an outdated request. */
void absences_take_report(struct group *group, const struct quiesce *report);

/* Returns true if the group is paused for some node's restart. */
bool absences_exist(const struct group *group);

/* Includes the nodes that have paused the group in the next heartbeat. */
void absences_monitor(const struct group *group);

/* Ends this node's own absence. Call it once all other nodes know that this one is back. */
void absence_end_own(struct group *group);

/* Handles the loss of a node's daemon. Returns true if the node had drained the group for a restart. The
 * group then fails only if the node is not back within peer_timeout. */
bool absence_note_loss(struct group *group, uint32_t group_node);

/* Writes the absences into `saved`, which borrows `rows`. Both `rows` and `saved->absences` must have room
 * for every node of the group. */
void absences_save(const struct absences *absences, Pb__SavedPause *saved, Pb__SavedAbsence *rows);

/* Restores the absences that the previous daemon saved. The runner must already be held. Returns 0 or
 * -ENOMEM. */
int absences_inherit(struct group *group, const Pb__SavedPause *saved);
