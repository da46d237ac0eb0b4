/* An engine is a data thread. It owns one UCP worker per rail, and runs the calls of its groups.
 *
 * Call these functions on the main thread. Except for engine_new, engine_free and engine_worker_message, they
 * only post a work item, so they take effect later and in order. */
#pragma once

#include <event2/event.h>

#include "daemon/engine/op/group_net.h"
#include "daemon/engine/redo/position.h"
#include "daemon/transport/links/rails.h"

struct engine;
struct runner;

struct route_failure {
    uint32_t epoch, group_node, rail;
    /* No link has reached that node for peer_timeout. Otherwise one has lost data, and the runner waits to be
     * stopped. */
    bool is_final;
    char why[256];
};

/* Callbacks that run on the main thread. Each group is identified by its handle. */
struct engine_owner {
    void *context;
    /* The runner has been added. From now on, the group's packets are accepted. */
    void (*added)(void *context, uint32_t handle);
    /* The runner may be freed. */
    void (*removed)(void *context, uint32_t handle);
    /* The runner cannot go on, and waits for engine_fail_group. */
    void (*halted)(void *context, uint32_t handle, enum halt halt);
    void (*route_failed)(void *context, uint32_t handle, const struct route_failure *failure);
    /* The group has failed or is closing, and every call before that has completed here. */
    void (*finished)(void *context, uint32_t handle);
    /* The state of a data link has changed. */
    void (*link_changed)(void *context, const struct link_report *report);
    /* The runner has begun to exchange data with one of its group's nodes. */
    void (*met)(void *context, uint32_t handle, uint32_t group_node);
    /* The answer to the latest engine_stop_group. */
    void (*stopped)(void *context, uint32_t handle, uint32_t epoch, struct position position);
};

struct engine_place {
    uint32_t index;
    int cpu; /* -1 for any */
    const struct devices *devices; /* none without a cluster */
    struct rdma_ports *ports; /* see rails_new */
};

/* Starts a data thread. Copies `owner`, whose callbacks run on `main_base`. Returns 0 or a negative errno. */
int engine_new(const struct node_table *node_table, const struct engine_place *where,
               struct event_base *main_base, const struct engine_owner *owner, struct engine **out);
/* Stops and joins the thread, and frees the engine. The caller may then free its runners. Accepts NULL. */
void engine_free(struct engine *engine);

/* Returns the engine's index and listening addresses, for sending to peers. The engine owns the message. */
const Pb__Worker *engine_worker_message(const struct engine *engine);

/* Hands a runner to the data thread. The caller must not free it until the `removed` callback. */
void engine_add(struct engine *engine, uint32_t handle, struct runner *runner);
/* Fails the group's calls from `first_call` on; see runner_fail. Copies `cause`. */
void engine_fail_group(struct engine *engine, uint32_t handle, uint64_t first_call, Pb__Status status,
                       const char *cause);
/* Releases the regions of a member that has gone. Post the resulting engine_fail_group first. */
void engine_drop_member(struct engine *engine, uint32_t handle, uint32_t member);
/* Sets a member's completion socket. Takes ownership of `fd`; see members_watch. */
void engine_set_completion_fd(struct engine *engine, uint32_t handle, uint32_t member, int fd);
/* Stops a runner, and has it enter an epoch. The `stopped` callback gives its position. Until it is started
 * again, it does not read the addresses in its Formation. */
void engine_stop_group(struct engine *engine, uint32_t handle, uint32_t epoch);
/* Starts a runner that has been reported as stopped. */
void engine_start_group(struct engine *engine, uint32_t handle, struct position start);
/* Removes a runner once its transfers have ended, then calls `removed`. Call engine_fail_group first. */
void engine_remove(struct engine *engine, uint32_t handle);

/* Connects to one worker of a peer before any group needs the link. */
void engine_preconnect(struct engine *engine, uint32_t node, uint64_t incarnation, const Pb__Worker *worker);
/* Closes the links to a lost node, which releases the sends that were in flight to it. */
void engine_drop_node(struct engine *engine, uint32_t node);

/* Returns true if the thread has answered the previous ping, and in that case sends another. */
bool engine_ping(struct engine *engine);

/* Starts watching a doorbell: a socket on which a client writes the handles of groups that have new work.
 * Takes ownership of `fd`. Returns NULL if out of memory. */
struct doorbell *engine_open_doorbell(struct engine *engine, int fd);
/* Closes and frees a doorbell. The close tells the client that all failures posted so far have taken
 * effect. */
void engine_close_doorbell(struct doorbell *doorbell);
