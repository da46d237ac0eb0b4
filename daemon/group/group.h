/* A formed group, as the main thread keeps it: who is in it, and whether it is whole. */
#pragma once

#include <uthash.h>

#include "daemon/clients/client.h"
#include "daemon/group/name.h"
#include "proto/shm/group_shm.h"

struct group;

struct groups_owner {
    void *context;
    /* The group has broken, or its break now reaches an earlier call. */
    void (*broken)(void *context, const struct group *group);
    /* Whether ranks on this node are waiting to join under this name. */
    bool (*is_joining)(void *context, const struct group_name *name);
};

/* The groups that have ranks on this node. */
struct groups {
    struct runtime *runtime;
    struct groups_owner owner;
    struct group *by_generation, *by_handle;
    struct tombstones *tombstones; /* of the latest groups; see neighbours.h */
    uint32_t last_handle;
    bool stopping; /* the daemon is freeing them all, and sends no more */
};

struct member {
    struct member *prev, *next; /* among its client's */
    struct group *group;
    struct client *client; /* NULL once it has gone */
    uint32_t rank, pid;
    uint32_t request_id; /* of its join, until that is answered */
    uint32_t join_id; /* the same, for good */
};

/* A node that this one exchanges the group's data with. */
struct neighbour {
    uint32_t node, group_node; /* the first in the node table */
    bool met; /* in a call, and not in the agreement; it gets heartbeats only while a call is held up */
    bool ready;
    bool was_passed; /* the Formation, by this node */
    bool has_ended; /* the group, in good order */
};

/* One of the group's nodes. */
struct node_ref {
    uint32_t node, group_node;
    uint32_t neighbour; /* its index among those, or NEIGHBOUR_NONE */
};

#define NEIGHBOUR_NONE UINT32_MAX

struct group {
    struct groups *groups;
    struct runtime *runtime;
    uint64_t generation;
    uint32_t handle;
    UT_hash_handle hh, by_handle;
    int64_t formed;

    Pb__Notice *record;
    const Pb__Formation *formation; /* in `record` */
    uint32_t group_node; /* this node's */
    struct account *account;
    struct charge for_itself, for_shm;
    struct fd_bundle *fd_bundle;
    int record_fd; /* see save.h */
    struct group_shm shm;
    int shm_fd;
    struct runner *runner;
    uint32_t worker;
    uint32_t doorbell; /* the worker that its members ring; see engine_pool_engine */
    struct engine *engine; /* that worker's */

    struct node_ref *node_refs; /* one for each node, by ascending node */
    struct neighbour *neighbours;
    uint32_t neighbour_count;
    uint64_t progress_seq; /* the runner's, at the last heartbeat */
    struct event *deadline; /* of the join that is due first */
    bool from_coordinator; /* came the Formation */
    bool announced; /* the neighbours have been told that this node is ready */

    Pb__Failure failure; /* `first_call` is UINT64_MAX in a whole group */
    char cause[CAUSE_BYTES];
    struct call_timeout *call_timeout; /* a call that has timed out, while it is not known for whom */
    Pb__Formation *successor; /* the group of its survivors */
    struct absences *absences; /* while it is held for some node's restart */
    struct pause *pause; /* while this node asks that of the others */

    struct {
        int64_t asked; /* when some node last asked whether it is stuck */
        uint64_t reported; /* the last call that the journal was told of */
    } stall;

    struct {
        uint32_t group_node; /* the first to go after its leave notice */
        struct event *timer;
    } leave_notice;

    uint32_t member_count, present;
    struct member members[];
};

/* A group with no members yet. Takes `*record` on success. A `handle` of 0 asks for an unused one. */
int group_new(struct groups *groups, Pb__Notice **record, uint32_t group_node, uint32_t handle,
              struct group **out);
/* Its runner must not be with the engine. */
void group_free(struct group *group);

struct group *group_by_generation(const struct groups *groups, uint64_t generation);
struct group *group_by_handle(const struct groups *groups, uint32_t handle);

/* The member that has this rank in a whole group that was joined by this name, or NULL. */
const struct member *group_find_holder(const struct groups *groups, const struct group_name *name,
                                       uint32_t rank);

static inline bool group_is_healthy(const struct group *group)
{
    return group->failure.first_call == UINT64_MAX;
}

#define GROUP_NODE_NONE UINT32_MAX

/* The node that is on a node, or GROUP_NODE_NONE. */
uint32_t group_group_node_on(const struct group *group, uint32_t node);

/* NULL if the node is none. */
struct neighbour *group_neighbour(const struct group *group, uint32_t node);
/* For a node that is none yet. NULL if out of memory. */
struct neighbour *group_add_neighbour(struct group *group, uint32_t group_node, bool met);

/* Its index in the node table. */
static inline uint32_t group_node_of(const struct group *group, uint32_t group_node)
{
    return node_table_find(group->runtime->node_table, group->formation->group_nodes[group_node]->node);
}

static inline uint32_t member_index(const struct member *member)
{
    return (uint32_t)(member - member->group->members);
}

static inline void member_describe(const struct member *member, char text[RANK_TEXT_BYTES])
{
    rank_describe(member->rank, member->pid, member->group->runtime->node_table->self.name, text);
}

/* Logs "group "train" of user 1000: WHAT". */
void group_log(const struct group *group, int priority, const char *what);

void member_attach(struct member *member, struct client *client, uint32_t request_id);
void member_detach(struct member *member);

/* Answers the members' joins, once the group can run or never will. */
void group_admit(struct group *group);

/* Says whether that request has made the client a member already, and if so answers it. */
bool group_admit_again(const struct client *client, uint32_t request_id);

void group_tell_neighbours(const struct group *group, const Pb__Notice *notice);

/* Sends the Formation to a neighbour, unless that is known to have it. */
void group_pass_formation(const struct group *group, struct neighbour *neighbour);
