/* The main thread's state of a formed group: its members, its nodes, and whether it has failed. Everything
 * in this folder runs on the main thread.
 *
 * A member is a rank on this node. A generation is the random number that identifies a group on all nodes,
 * and a handle identifies it on this node only. Nodes have two indexes: `node` is the one in the node
 * table, and `group_node` is the one in the group's Formation. */
#pragma once

#include <uthash.h>

#include "daemon/clients/client.h"
#include "daemon/group/name.h"
#include "daemon/group/resume.h"
#include "daemon/group/resume_stats.h"
#include "proto/shm/group_shm.h"

struct group;

struct groups_owner {
    void *context;
    /* Called when the group fails, and again whenever an earlier call turns out to fail. */
    void (*broken)(void *context, const struct group *group);
};

/* The groups that have ranks on this node. */
struct groups {
    struct runtime *runtime;
    struct groups_owner owner;
    struct group *by_generation, *by_handle;
    struct tombstones *tombstones; /* of the groups that ended most recently; see neighbours.h */
    uint32_t last_handle;
    struct event *repeat_timer; /* see recovery.h */
    bool is_repeat_hastened; /* that timer is set to the short interval */
    unsigned idle_turns; /* how often idle groups have asked to send since that timer last fired */
    struct resume_stats resumes;
};

struct member {
    struct member *prev, *next; /* in its client's list */
    struct member *prev_end, *next_end; /* in its client's `channel_ends` */
    struct group *group;
    struct client *client; /* NULL once it has gone */
    uint32_t rank, pid;
    uint32_t request_id; /* of its join, until that is answered */
    uint32_t join_id; /* the same id, kept after the answer; 0 in a channel that the client has not opened */
    bool has_given_up; /* or is shrinking the group, so it takes part in no more channels */
};

/* A node that this one exchanges the group's data with. */
struct neighbour {
    uint32_t node, group_node; /* indexes in the node table and in the Formation */
    bool met; /* added after setup; gets heartbeats only when needed, see neighbours_monitor */
    bool ready;
    bool was_passed; /* this node has sent it the Formation */
    bool has_missed; /* it may have missed messages, which have not been sent again yet */
};

/* One of the group's nodes. */
struct node_ref {
    uint32_t node, group_node;
    uint32_t neighbour; /* index in the group's `neighbours`, or NEIGHBOUR_NONE */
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
    char shown_name[GROUP_NAME_BYTES]; /* a channel has its parent's, or "" if that has ended */
    uint32_t group_node; /* this node's */
    struct account *account;
    struct charge for_itself, shm_charge;
    struct fd_bundle *fd_bundle;
    int record_fd; /* see save.h */
    struct group_shm shm;
    int shm_fd;
    struct runner *runner;
    uint32_t worker;
    uint32_t doorbell; /* the worker that its members wake; see engine_pool_engine */
    struct engine *engine; /* that worker's */

    struct node_ref *node_refs; /* one for each node, by ascending node */
    struct neighbour *neighbours;
    uint32_t neighbour_count;
    uint64_t progress_seq; /* the runner's, at the last heartbeat */
    struct event *deadline; /* of the join that is due first */
    bool from_coordinator; /* the Formation came directly from the coordinator */
    bool is_ready; /* every neighbour has said that it has the group */
    bool announced; /* the neighbours have been told that this node is ready */

    Pb__Failure failure; /* `first_call` is UINT64_MAX while the group is healthy */
    char cause[CAUSE_BYTES], gravest_cause[CAUSE_BYTES];
    struct call_timeout *call_timeout; /* set while searching for the rank that a call timed out on */
    Pb__Formation *successor; /* the group of its survivors */

    struct resume resume;
    struct {
        Pb__Move move;
        int64_t paused; /* when the resume that is under way began here, or 0 */
        enum resume_cause cause;
        const char *peer; /* the node that restarted, or whose link failed; NULL if not known */
        struct position stuck_at; /* the group's position when a link last failed */
        int64_t first_failure, last_failure; /* of links, at that position */
        Pb__Loss *loss; /* borrowed, while an ENDED that it causes is sent */
        bool repeats_formation; /* to the neighbours that are not ready */
        bool has_turn; /* it is idle, and may send until the next repeat */
        bool is_end_saved, is_removing;
    } recovery;

    struct {
        int64_t asked; /* when some node last asked whether it is stuck */
        uint64_t reported; /* the last call that was logged as stalled */
        int64_t messages_reported; /* sends and receives that began until then have been logged */
    } stall;

    uint32_t member_count, present;
    struct member members[];
};

/* Creates a group from the Formation in `*record`, with no clients attached yet. `group_node` is this
 * node. A `handle` of 0 picks an unused one. Takes `*record` on success. Returns 0 or -ENOMEM. */
int group_new(struct groups *groups, Pb__Notice **record, uint32_t group_node, uint32_t handle,
              struct group **out);

/* Detaches the members and frees the group. The data thread must not be using its runner. */
void group_free(struct group *group);

/* Returns the group with this generation, or NULL. */
struct group *group_by_generation(const struct groups *groups, uint64_t generation);

/* Returns the group with this handle, or NULL. */
struct group *group_by_handle(const struct groups *groups, uint32_t handle);

/* Returns the member that has `rank` in a healthy group of this name, or NULL. Groups made by a shrink do
 * not count. */
const struct member *group_find_holder(const struct groups *groups, const struct group_name *name,
                                       uint32_t rank);

/* Returns the member that has `rank`, or NULL if that rank is on another node. */
struct member *group_member_of_rank(struct group *group, uint32_t rank);

/* Returns true if the group has not failed. */
static inline bool group_is_healthy(const struct group *group)
{
    return group->failure.first_call == UINT64_MAX;
}

/* Makes a node of a Formation name another daemon, with a copy of `worker`. Returns false if out of memory,
 * and then changes nothing. */
bool group_node_set_daemon(Pb__GroupNode *group_node, uint64_t incarnation, const Pb__Worker *worker);

/* Returns true if a member has posted a call that has not completed. */
bool group_is_active(const struct group *group);

#define GROUP_NODE_NONE UINT32_MAX

/* Converts an index in the node table to one in the Formation. Returns GROUP_NODE_NONE if the group has no
 * ranks on that node. */
uint32_t group_node_index(const struct group *group, uint32_t node);

/* Returns the index in the node table of the node that has `rank`, or NODE_UNKNOWN. */
uint32_t group_node_of_rank(const struct group *group, uint32_t rank);

/* Returns the neighbour for `node`, or NULL if it is not one. */
struct neighbour *group_neighbour(const struct group *group, uint32_t node);

/* Adds a node that is not yet a neighbour, and starts to monitor it. Invalidates pointers to other
 * neighbours. Returns NULL if out of memory. */
struct neighbour *group_add_neighbour(struct group *group, uint32_t group_node, bool met);

/* Converts an index in the Formation to one in the node table, or to NODE_UNKNOWN. */
static inline uint32_t group_table_index(const struct group *group, uint32_t group_node)
{
    return node_table_find(group->runtime->node_table, group->formation->group_nodes[group_node]->node);
}

/* Returns the member's index in its group and in the shared segment. */
static inline uint32_t member_index(const struct member *member)
{
    return (uint32_t)(member - member->group->members);
}

/* Returns shown_rank for one of the group's ranks. */
static inline uint32_t group_shown_rank(const struct group *group, uint32_t rank)
{
    return shown_rank(group->formation->channel, rank);
}

/* Returns "rank 5 (pid 9120 on node2)" in `.text`. */
static inline struct rank_name member_name(const struct member *member)
{
    return rank_name(group_shown_rank(member->group, member->rank), member->pid,
                     member->group->runtime->node_table->self.name);
}

/* Logs "group "train" of user 1000: WHAT". */
void group_log(const struct group *group, int priority, const char *what);

/* Returns the Slurm job that its members say they run in, or 0. */
uint32_t group_slurm_job(const struct group *group);

/* Binds the member to its client. group_answer_joins will answer the join request `request_id`. */
void member_attach(struct member *member, struct client *client, uint32_t request_id);

/* Unbinds an attached member from its client. Does not fail the group. */
void member_detach(struct member *member);

/* Returns true if the rank has called colld_leave, whether or not its request has arrived. */
bool member_has_left(const struct member *member);

/* Answers the members' pending joins if all neighbours are ready, or if the group has failed from its
 * first call. Otherwise does nothing. */
void group_answer_joins(struct group *group);

/* Handles a join that is repeated after a restart. Returns true if that request has already made the
 * client a member. It is then answered again. */
bool group_answer_repeated_join(const struct client *client, uint32_t request_id);

/* Sends `notice` to every neighbour. */
void group_notify_neighbours(const struct group *group, const Pb__Notice *notice);

/* Sends the Formation to a neighbour, unless that is known to have it. */
void group_pass_formation(const struct group *group, struct neighbour *neighbour);
