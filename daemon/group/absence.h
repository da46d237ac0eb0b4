/* A node's part in the pauses of a group: it holds the group for as long as any node that has asked is away,
 * this one included. See pause.h for the other side. */
#pragma once

#include "daemon/group/group.h"
#include "saved.pb-c.h"

#define NOT_BACK "it stopped for a restart, and was not back within peer_timeout"

/* Accepts NULL. */
void absences_free(struct absences *absences);

/* May take the message's worker. */
void absence_take(struct groups *groups, uint32_t node, Pb__Pause *message);
void absences_take_report(struct group *group, const struct quiesce *report);
bool absences_hold(const struct group *group);
/* Has the next heartbeat cover the nodes that hold it. */
void absences_listen(const struct group *group);
/* For this node itself, once all the others know that it is back. */
void absence_end_own(struct group *group);

/* The node's daemon has gone. Returns true if it had leave to, and then breaks the group only if it stays
 * away for peer_timeout. */
bool absence_note_loss(struct group *group, uint32_t group_node);

/* `rows` and `saved->absences` have room for every node. */
void absences_save(const struct absences *absences, Pb__SavedPause *saved, Pb__SavedAbsence *rows);
/* The runner must be held already. Returns 0 or -ENOMEM. */
int absences_inherit(struct group *group, const Pb__SavedPause *saved);
