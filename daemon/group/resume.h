/* The resume protocol: how a group's nodes go on after any of them may have lost data. A restart of a daemon,
 * its crash and the failure of a data link are all the same event here.
 *
 * The group's first node leads. In a round, it has every node stop and enter a new epoch, whose number marks
 * the packets. All nodes then start again from the earliest position that any has reported.
 *
 *   REQUEST   to the leader     this node has restarted, or one of its links has lost data
 *   STOP      from the leader   drop all work, and enter this epoch
 *   REPORT    to the leader     this node has done so; its position, and its address if that has changed
 *   START     from the leader   all have reported; the earliest position, and all changed addresses
 *
 *   State       Event     Next state
 *   RUNNING     a fault   REQUESTING
 *   any         STOP      STOPPING, if the epoch is not the node's own
 *   STOPPING    stopped   REPORTED
 *   REPORTED    START     RUNNING; or REQUESTING, if that has the address of this node's previous daemon
 *
 * A node that has completed its last call may still have to contribute to it again for another. So a group
 * ends only when all its nodes have finished. They report that up a spanning tree:
 *
 *   FINISHED  to the parent     this node and all below it have completed every call that will not fail
 *   ENDED     along the tree    no node needs another any more; it also answers any message after that
 *   CHECK     to a neighbour    asks for ENDED if that applies
 *
 * Messages between two nodes arrive in order, but may be lost. Each node repeats what it waits on until it is
 * answered. No state survives a crash: a new daemon starts in REQUESTING, and a new leader begins a new
 * round. So any number of nodes may crash at any time.
 *
 * This module does no I/O and reads no clock. tests/models/resume.pml is a model of it. */
#pragma once

#include "daemon/engine/redo/position.h"
#include "peer.pb-c.h"

/* None of these may call the functions below. */
struct resume_owner {
    void *context;
    /* The node may be this one. The message is borrowed, and lacks its generation. */
    void (*send)(void *context, uint32_t node, Pb__Resume *message);
    /* Call resume_note_stopped when that is done. */
    void (*stop)(void *context, uint32_t epoch);
    /* `message` is a START. */
    void (*start)(void *context, const Pb__Resume *message);
};

enum resume_state {
    RESUME_RUNNING,
    RESUME_REQUESTING,
    RESUME_STOPPING,
    RESUME_REPORTED,
    RESUME_ENDED,
};

/* Set the fields down to `next_epoch`, and zero the rest. */
struct resume {
    struct resume_owner owner;
    uint32_t self, nodes, radix; /* the radix is that of the agreement, whose tree it uses */
    uint32_t next_epoch; /* the leader's; random, so that it differs from an earlier daemon's */

    const Pb__Move *move; /* NULL unless this daemon is not the one in the Formation; borrowed */
    enum resume_state state;
    uint32_t epoch;
    struct position position;
    struct resume_round *round; /* the leader's latest */

    bool has_finished;
    uint32_t *finished_children, finished_count;
};

/* Frees what the protocol has allocated. */
void resume_cleanup(struct resume *resume);

/* Returns true if the group is stopped on this node, or some node has yet to report to it. */
bool resume_is_under_way(const struct resume *resume);

/* Asks for a round, unless one is under way here. */
void resume_request(struct resume *resume);

/* Handles a message from one of the group's nodes. Returns 0 or -ENOMEM. */
int resume_take(struct resume *resume, uint32_t node, const Pb__Resume *message);

/* Reports that the node has stopped for `epoch`. Ignores an epoch that has been replaced. */
void resume_note_stopped(struct resume *resume, uint32_t epoch, struct position position);

/* Reports that the group has failed or is closing, and that this node has completed all earlier calls. */
void resume_note_finished(struct resume *resume);

/* Ends the protocol, because the group cannot go on. With `tells_others`, sends ENDED along the tree. */
void resume_end(struct resume *resume, bool tells_others);

/* Sends again whatever `node` has not answered. */
void resume_repeat_to(struct resume *resume, uint32_t node);

/* Does so for all nodes. Returns true if there was anything. */
bool resume_repeat(struct resume *resume);
