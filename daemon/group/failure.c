/* How groups fail and end. */
#include "daemon/group/failure.h"

#include <errno.h>
#include <inttypes.h>

#include "daemon/engine/op/runner.h"
#include "daemon/group/call_timeout.h"
#include "daemon/group/channel.h"
#include "daemon/group/format.h"
#include "daemon/group/recovery.h"
#include "daemon/group/save.h"
#include "daemon/transport/links/heartbeat.h"
#include "daemon/util/log.h"
#include "proto/base/limit.h"

void failure_send(const struct groups *groups, uint32_t node, const Pb__Failure *failure)
{
    peers_send(groups->runtime->peers, node, NOTICE(FAILURE, .failure = (Pb__Failure *)failure));
}

void failure_spread(const struct group *group)
{
    for (uint32_t i = 0; i < group->neighbour_count; i++) {
        group_pass_formation(group, &group->neighbours[i]);
        failure_send(group->groups, group->neighbours[i].node, &group->failure);
    }
}

static Pb__Failure failure_of(uint64_t first_call, Pb__Status status, const char *cause)
{
    Pb__Failure failure = {PB_BASE(failure), .first_call = first_call, .status = status,
                           .cause = (char *)cause};
    return failure;
}

/* Returns the lost node, or NULL if the failure is not the loss of a node. The index is checked because it
 * may come from a peer. */
static const Pb__GroupNode *lost_group_node_of(const struct group *group, const Pb__Failure *failure)
{
    const bool names_group_node = failure->lost_case == PB__FAILURE__LOST_LOST_GROUP_NODE &&
                                  failure->lost_group_node < group->formation->n_group_nodes;
    return names_group_node ? group->formation->group_nodes[failure->lost_group_node] : NULL;
}

static void fail_lost_neighbour_if_silent(const struct group *group, const Pb__Failure *failure)
{
    if (!lost_group_node_of(group, failure))
        return;
    const uint32_t node = group_table_index(group, failure->lost_group_node);
    if (group_neighbour(group, node))
        peers_fail_if_silent(group->runtime->peers, node);
}

/* Returns true if no call as early has failed before. */
static bool keep_if_earliest(struct group *group, Pb__Failure failure)
{
    failure.first_call = MAX(failure.first_call, 1);
    if (failure.first_call >= group->failure.first_call)
        return false;

    /* Only a group's first failure is a warning. Later ones are expected once its ranks begin to leave. */
    const int priority = failure.orderly ? LOG_DEBUG : group_is_healthy(group) ? LOG_WARNING : LOG_INFO;
    snprintf(group->cause, sizeof(group->cause), "%s", failure.cause);
    group_log(group, priority, group->cause);

    failure.base = group->failure.base;
    failure.generation = group->generation;
    failure.cause = group->cause;
    failure.gravest_status = group->failure.gravest_status;
    failure.gravest_cause = group->gravest_cause;
    group->failure = failure;
    return true;
}

enum gravity {
    GRAVITY_NONE,
    GRAVITY_LOSS,
    GRAVITY_WHOLE_GROUP
};

static enum gravity gravity_of(Pb__Status status)
{
    if (status == PB__STATUS__RANK_LOST || status == PB__STATUS__CHANNEL_CLOSED)
        return GRAVITY_LOSS;
    return status == PB__STATUS__OK ? GRAVITY_NONE : GRAVITY_WHOLE_GROUP;
}

bool failure_stops_messages(const struct group *group)
{
    return gravity_of(group->failure.gravest_status) == GRAVITY_WHOLE_GROUP;
}

/* Returns true if the group has had no failure as grave. */
static bool keep_if_gravest(struct group *group, Pb__Status status, const char *cause)
{
    if (gravity_of(status) <= gravity_of(group->failure.gravest_status))
        return false;

    group->failure.gravest_status = status;
    snprintf(group->gravest_cause, sizeof(group->gravest_cause), "%s", cause);
    shm_set_gravest_failure(&group->shm, status, group->gravest_cause);
    return true;
}

static void fail_group(struct group *group, Pb__Failure failure)
{
    fail_lost_neighbour_if_silent(group, &failure);
    const bool is_earliest = keep_if_earliest(group, failure);
    const bool is_gravest = failure.gravest_status || failure.orderly
                                ? keep_if_gravest(group, failure.gravest_status, failure.gravest_cause)
                                : keep_if_gravest(group, failure.status, failure.cause);
    if (!is_earliest && !is_gravest)
        return;

    group_save_failure(group);
    if (is_earliest)
        engine_fail_group(group->engine, group->handle, group->failure.first_call, failure.status,
                          group->cause);
    /* A neighbour must receive the Formation before the Failure. */
    if (group->announced)
        failure_spread(group);
    group_answer_joins(group);
    channels_note_failure(group);
    group->groups->owner.broken(group->groups->owner.context, group);
    recovery_review(group);
}

/* A call with a bad argument, or one that returned early, needs nothing more from its member. */
static bool has_done_its_part(const struct slot *slot)
{
    return slot->signature.fault || slot->detached;
}

/* Only in a node-local group can a member retire a call that the daemon has not completed. */
uint64_t failure_first_unfinished(const struct member *member)
{
    const struct group_shm *shm = &member->group->shm;
    const uint64_t claimed = load_acquire(&shm_member_area(shm, member_index(member))->retired);
    const uint64_t possible =
        shm_is_node_local(&shm->header) ? UINT64_MAX / 2 : member->group->runner->completed;
    const uint64_t first = MIN(claimed, possible) + 1;
    uint64_t call = first;

    while (call - first <= CALLS_IN_FLIGHT && shm_has_posted(shm, member_index(member), call) &&
           has_done_its_part(shm_slot(shm, member_index(member), call)))
        call++;
    return call;
}

/* The result points to `cause`, which this fills. */
static Pb__Failure failure_of_member(const struct member *member, Pb__Status status, const char *what,
                                     char cause[CAUSE_BYTES])
{
    snprintf(cause, CAUSE_BYTES, "%s %s", member_name(member).text, what);
    return failure_of(failure_first_unfinished(member), status, cause);
}

static void blame(const struct member *member, Pb__Status status, bool voluntary, const char *what)
{
    char cause[CAUSE_BYTES];
    Pb__Failure failure = failure_of_member(member, status, what, cause);
    failure.orderly =
        voluntary && !shm_has_posted(&member->group->shm, member_index(member), failure.first_call);
    if (status == PB__STATUS__RANK_LOST) {
        failure.lost_case = PB__FAILURE__LOST_LOST_RANK;
        failure.lost_rank = member->rank;
    }
    fail_group(member->group, failure);
}

void failure_blame(const struct member *member, Pb__Status status, const char *what)
{
    blame(member, status, false, what);
}

void failure_give_up(struct member *member, Pb__Status status, const char *what, bool is_whole)
{
    const bool is_known = status >= PB__STATUS__RANK_LOST && status <= PB__STATUS__LIMIT;

    if (status == PB__STATUS__TIMEOUT && !is_whole)
        return call_timeout_begin(member, what);
    failure_blame(member, is_known ? status : PB__STATUS__SYSTEM, what);
    channels_give_up(member);
}

/* A shrink that answers a loss is no graver than that loss. */
void failure_shrink(struct member *member)
{
    char cause[CAUSE_BYTES];
    Pb__Failure failure = failure_of_member(member, PB__STATUS__ABORTED, "has called colld_shrink", cause);
    failure.gravest_status = member->group->failure.gravest_status;
    failure.gravest_cause = member->group->gravest_cause;
    fail_group(member->group, failure);
}

/* A rank that leaves a channel and stays in its parent has only closed it. */
static void remove_member(struct member *member, bool left)
{
    struct group *group = member->group;
    const bool closes = left && group->formation->channel && channel_parent(member);

    member_detach(member);
    blame(member, closes ? PB__STATUS__CHANNEL_CLOSED : PB__STATUS__RANK_LOST, left,
          left ? "has left the group" : "has died, or exited without leaving");
    group_save_departure(member);
    engine_drop_member(group->engine, group->handle, member_index(member));
    recovery_review(group);
}

void failure_lose_member(struct member *member, bool left)
{
    const Pb__Formation *formation = member->group->formation;
    const struct client *client = member->client;

    left |= member_has_left(member);
    if (formation->channel)
        return remove_member(member, left);

    log_group(LOG_DEBUG, formation->name, formation->uid, "group \"%s\": %s leaves after %" PRIu64 " calls",
              formation->name, member_name(member).text, failure_first_unfinished(member) - 1);
    remove_member(member, left);
    for (struct member *end = channel_next_end(client, member, NULL), *next; end; end = next) {
        next = channel_next_end(client, member, end);
        remove_member(end, left);
    }
}

void failure_time_out(struct group *group, uint64_t call, const char *cause)
{
    fail_group(group, failure_of(call, PB__STATUS__TIMEOUT, cause));
}

void failure_abort(struct group *group, const char *cause)
{
    fail_group(group, failure_of(1, PB__STATUS__ABORTED, cause));
}

/* After a loss, the group's calls keep that as their cause. */
void failure_copy(struct group *group, const struct group *failed)
{
    const uint64_t first_call = group->failure.gravest_status ? UINT64_MAX : 1;
    fail_group(group, failure_of(first_call, failed->failure.gravest_status, failed->gravest_cause));
}

void failure_out_of_memory(struct group *group, bool over_limit)
{
    const char *node = group->runtime->node_table->self.name;
    char cause[CAUSE_BYTES];

    if (over_limit)
        account_explain(group->account, RESOURCE_MEMORY, node, cause);
    else
        snprintf(cause, sizeof(cause), "the daemon on %s is out of memory: %s", node, limit_explain(ENOMEM));
    fail_group(group, failure_of(1, over_limit ? PB__STATUS__LIMIT : PB__STATUS__SYSTEM, cause));
}

void failure_halt(struct group *group, enum halt halt)
{
    if (halt == HALT_NOT_LOGGED)
        failure_interrupt(group, "cannot redo a call that another node has lost");
    else
        failure_out_of_memory(group, halt == HALT_LIMIT);
}

void failure_join_timed_out(struct group *group, uint32_t node)
{
    char cause[CAUSE_BYTES];
    snprintf(cause, sizeof(cause), "the join timed out waiting for the daemon on %s",
             node_table_name(group->runtime->node_table, node));
    failure_time_out(group, 1, cause);
}

/* Data that the node sent may not have arrived, so every unfinished call fails. */
static void lose_group_node(struct group *group, uint32_t group_node, const char *what, const char *why)
{
    Pb__GroupNode lost = *group->formation->group_nodes[group_node];
    uint32_t first_rank = group_shown_rank(group, lost.ranks[0]);
    char cause[CAUSE_BYTES];
    lost.ranks = &first_rank;
    describe_lost_group_node(group->runtime->node_table, &lost, what, why, cause);

    Pb__Failure failure = failure_of(1, PB__STATUS__RANK_LOST, cause);
    failure.lost_case = PB__FAILURE__LOST_LOST_GROUP_NODE;
    failure.lost_group_node = group_node;
    fail_group(group, failure);
}

void failure_lose_group_node(struct group *group, uint32_t group_node, const char *why)
{
    lose_group_node(group, group_node, ITS_DAEMON, why);
}

void failure_interrupt(struct group *group, const char *what)
{
    char cause[CAUSE_BYTES];
    snprintf(cause, sizeof(cause), "the daemon on %s %s", group->runtime->node_table->self.name, what);
    fail_group(group, failure_of(1, PB__STATUS__NO_DAEMON, cause));
}

void failure_lose_route(struct group *group, uint32_t group_node, uint32_t rail, const char *why)
{
    const struct devices *devices = &group->runtime->devices;
    const char *device = runtime_rail_name(group->runtime, rail);
    char link[RDMA_NAME_BYTES + 40];
    snprintf(link, sizeof(link), "the data link to that node over %s", device);

    /* A peer that dies or drops this node also closes the links on healthy rails, so a closed connection
     * does not mean a bad rail. */
    const bool whole_node = strcmp(why, CONNECTION_CUT) == 0 ||
                            (strcmp(why, SILENT_TOO_LONG) == 0 && strcmp(device, devices->own.name) == 0);
    lose_group_node(group, group_node, whole_node ? ITS_DAEMON : link, why);
}

void failure_take(struct groups *groups, const Pb__Failure *failure)
{
    struct group *group = group_by_generation(groups, failure->generation);
    if (group)
        fail_group(group, *failure);
}

uint32_t *failure_list_lost(const struct group *group, size_t *count)
{
    const Pb__Failure *failure = &group->failure;
    const Pb__GroupNode *group_node = lost_group_node_of(group, failure);

    *count = group_node ? group_node->n_ranks : failure->lost_case == PB__FAILURE__LOST_LOST_RANK;
    uint32_t *ranks = calloc(*count + 1, sizeof(*ranks));
    for (size_t i = 0; ranks && i < *count; i++)
        ranks[i] = group_node ? group_node->ranks[i] : failure->lost_rank;
    return ranks;
}
