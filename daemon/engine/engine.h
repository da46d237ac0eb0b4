/* A data thread. It owns a UCP worker on each rail and runs groups' calls. These functions are for the main
 * thread, and each but the first three only posts a work item. */
#pragma once

#include <event2/event.h>

#include "daemon/engine/op/quiesce.h"
#include "daemon/transport/links/rails.h"

struct engine;
struct runner;

/* These are called on the main thread. A group is named by its handle. */
struct engine_owner {
    void *context;
    /* From now on the group's packets are kept. */
    void (*added)(void *context, uint32_t handle);
    /* The runner may be freed. */
    void (*removed)(void *context, uint32_t handle);
    /* The runner has stopped, and waits to be broken. */
    void (*out_of_memory)(void *context, uint32_t handle, bool over_limit);
    /* Likewise, since what it exchanges with a node may have been lost on this rail. */
    void (*route_failed)(void *context, uint32_t handle, uint32_t group_node, uint32_t rail, const char *why);
    void (*link_changed)(void *context, const struct link_report *report);
    /* The runner has begun to exchange data with one of its group's nodes. */
    void (*met)(void *context, uint32_t handle, uint32_t group_node);
    void (*quiescing)(void *context, uint32_t handle, const struct quiesce *answer);
};

struct engine_place {
    uint32_t index;
    int cpu; /* -1 for any */
    const struct devices *devices; /* none without a cluster */
};

int engine_new(const struct node_table *node_table, const struct engine_place *where,
               struct event_base *main_base, const struct engine_owner *owner, struct engine **out);
/* Ends the thread. Every runner may then be freed. */
void engine_free(struct engine *engine);

/* Its index, and where its workers listen. */
const Pb__Worker *engine_message(const struct engine *engine);

void engine_add(struct engine *engine, uint32_t handle, struct runner *runner);
void engine_break(struct engine *engine, uint32_t handle, uint64_t first_call, Pb__Status status,
                  const char *cause);
/* Lets go of the regions of a member that has gone. The break that this caused must come first. */
void engine_drop_member(struct engine *engine, uint32_t handle, uint32_t member);
/* Takes `fd`; see members_watch. */
void engine_watch(struct engine *engine, uint32_t handle, uint32_t member, int fd);
/* The runner no longer stops if its route to that node fails. */
void engine_note_leave_notice(struct engine *engine, uint32_t handle, uint32_t group_node);
void engine_request_quiesce(struct engine *engine, uint32_t handle, const struct quiesce *quiesce);
/* Once the runner has done what it still owes other nodes. It must have been broken. */
void engine_remove(struct engine *engine, uint32_t handle);

/* Dials one worker of a peer, before any group needs it. */
void engine_preconnect(struct engine *engine, uint32_t node, uint64_t incarnation, const Pb__Worker *worker);
/* Closes the links to a node that was lost, which frees what was being sent to it. */
void engine_drop_node(struct engine *engine, uint32_t node);

/* Says whether the thread has answered the last ping, and if so sends another. */
bool engine_ping(struct engine *engine);

/* A doorbell is a socket on which a client writes the handles of groups that need a look. Closing it tells
 * the client that the breaks posted so far are in force. Takes `fd`. */
struct doorbell *engine_open_doorbell(struct engine *engine, int fd);
void engine_close_doorbell(struct doorbell *doorbell);
