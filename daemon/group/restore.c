/* Restores a group that the previous daemon saved. */
#include "daemon/group/restore.h"

#include <inttypes.h>

#include "daemon/engine/op/runner.h"
#include "daemon/group/channel.h"
#include "daemon/group/failure.h"
#include "daemon/group/recovery.h"
#include "daemon/group/save.h"
#include "daemon/group/setup.h"
#include "daemon/util/log.h"

/* A call that crashes the daemon this often fails its group. */
#define CRASHES_MAX 3
/* By then the new daemon has read the requests that were waiting in the sockets. */
#define READING_TIME (50 * MILLISECOND)

static bool is_valid_record(const Pb__SavedGroup *saved)
{
    const Pb__Formation *formation = saved && saved->record ? saved->record->formed : NULL;
    return formation && saved->group_node < formation->n_group_nodes &&
           saved->n_members == formation->group_nodes[saved->group_node]->n_ranks;
}

/* Replaces the previous daemon's worker and incarnation in the Formation with this one's. */
static bool update_own_node(const struct groups *groups, const Pb__SavedGroup *saved)
{
    const struct engine *engine = engine_pool_engine(&groups->runtime->engine_pool, saved->doorbell);
    return group_node_set_daemon(saved->record->formed->group_nodes[saved->group_node],
                                 groups->runtime->node_table->incarnation, engine_worker_message(engine));
}

static void attach_members(struct group *group, const struct clients *clients, Pb__SavedGroup *saved)
{
    for (size_t i = 0; i < saved->n_departed; i++)
        saved->members[saved->departed[i] % saved->n_members]->client = 0;
    for (size_t i = 0; i < saved->n_joins; i++)
        saved->members[saved->joins[i]->member % saved->n_members]->join = saved->joins[i]->join;

    for (struct client *client = clients->list; client; client = client->next) {
        for (uint32_t i = 0; i < group->member_count && client->fd_bundle; i++) {
            if (saved->members[i]->client != fd_bundle_number(client->fd_bundle) ||
                client->credentials.uid != group->formation->uid ||
                (uint32_t)client->credentials.pid != group->members[i].pid)
                continue;
            member_attach(&group->members[i], client, saved->members[i]->join);
            group->members[i].request_id = 0;
        }
    }
}

/* Frees a group that cannot be restored. The shared segment is the only way to tell its ranks. */
static void abandon_group(struct group *group, const char *error)
{
    char cause[CAUSE_BYTES];
    struct group_shm shm = {0};
    snprintf(cause, sizeof(cause), "the daemon on %s could not take the group over after its restart: %s",
             group->runtime->node_table->self.name, error);
    group_log(group, LOG_WARNING, cause);

    if (shm_attach(&shm, group->shm_fd) == 0) {
        shm_end_writing(&shm);
        shm_fail(&shm, shm_last_completed(&shm) + 1, PB__STATUS__NO_DAEMON, cause);
    }
    shm_detach(&shm);
    group_free(group);
}

static const char *rebuild(struct group *group, const Pb__SavedGroup *saved, char text[CAUSE_BYTES])
{
    const char *error = group_charge(group, text) ?: group_prepare(group, saved->lending, text);
    if (error)
        return error;
    if (group->formation->n_group_nodes > 1 && !engine_worker_message(group->engine)->n_rails)
        return "it is in no cluster now";

    runner_inherit(group->runner);
    for (uint32_t i = 0; i < group->neighbour_count; i++)
        group->neighbours[i].ready = saved->is_ready;
    return NULL;
}

static void fail_if_it_crashes(struct group *group)
{
    char what[CAUSE_BYTES];
    uint64_t call;
    if (redo_log_crashes(&group->runner->log, &call) < CRASHES_MAX || call <= group->runner->completed)
        return;
    snprintf(what, sizeof(what), "has crashed %d times in call %" PRIu64 ", and does not try it again",
             CRASHES_MAX, call);
    failure_interrupt(group, what);
}

static void fail_for_missing_members(struct group *group, const Pb__SavedGroup *saved)
{
    for (uint32_t i = 0; i < group->member_count; i++) {
        if (!group->members[i].client && saved->members[i]->client) {
            failure_blame(&group->members[i], PB__STATUS__RANK_LOST, "was lost in a restart of its daemon");
            group_save_departure(&group->members[i]);
        } else if (!group->members[i].client && group_is_healthy(group)) {
            failure_blame(&group->members[i], PB__STATUS__RANK_LOST, "died or gave up during the join");
        }
    }
}

/* The reason for giving up was only in the request. */
static void replay_lost_requests(struct member *member)
{
    const struct member_area *area = shm_member_area(&member->group->shm, member_index(member));
    const uint64_t gave_up = load_acquire(&area->gave_up);

    if (gave_up && !member->has_given_up && !failure_stops_messages(member->group))
        failure_give_up(member, (Pb__Status)gave_up, "has given up on its calls", false);
    if (member_has_left(member))
        failure_lose_member(member, true);
}

/* A rank leaves a group's channels with the group, so those come last. */
static void on_requests_read(UNUSED int fd, UNUSED short what, void *context)
{
    struct groups *groups = context;

    for (int channels = 0; channels < 2; channels++)
        for (struct group *group = groups->by_generation; group; group = group->hh.next)
            for (uint32_t i = 0; (group->formation->channel != NULL) == channels && i < group->member_count;
                 i++)
                if (group->members[i].client)
                    replay_lost_requests(&group->members[i]);
}

/* The runner starts out stopped, so it knows of any failures before it runs. */
static void start(struct group *group, const Pb__SavedGroup *saved)
{
    uint32_t index;

    engine_add(group->engine, group->handle, group->runner);
    for (int fd; (fd = fd_bundle_take(group->fd_bundle, ITEM_WATCH, &index)) >= 0;)
        engine_set_completion_fd(group->engine, group->handle, index % group->member_count, fd);

    if (saved->has_ended)
        resume_end(&group->resume, false);
    if (saved->n_failures)
        failure_take(group->groups, saved->failures[saved->n_failures - 1]);
    fail_if_it_crashes(group);
    fail_for_missing_members(group, saved);
    for (uint32_t i = 0; i < group->neighbour_count; i++)
        peers_probe(group->runtime->peers, group->neighbours[i].node);
    recovery_review(group);
}

void groups_resume_inherited(struct groups *groups)
{
    /* The last daemon may have crashed between storing a channel and telling its receiver. */
    for (struct group *group = groups->by_generation; group; group = group->hh.next)
        if (group->formation->channel)
            channel_start(group);

    for (struct group *group = groups->by_generation; group; group = group->hh.next)
        recovery_begin_after_restart(group);
    if (groups->by_generation)
        event_base_once(groups->runtime->base, -1, EV_TIMEOUT, on_requests_read, groups,
                        &(struct timeval){.tv_usec = READING_TIME / MICROSECOND});
}

void group_inherit(struct groups *groups, const struct clients *clients, struct fd_bundle *inherited)
{
    CLEANUP(fd_bundle_free) struct fd_bundle *bundle = inherited;
    CLEANUP(close) int record_fd = fd_bundle_take(bundle, ITEM_RECORD, NULL);
    CLEANUP(close) int shm_fd = fd_bundle_take(bundle, ITEM_SHM, NULL);
    /* The daemon crashed while it stored or removed the group. Either way, no rank has it. */
    if (record_fd < 0 || shm_fd < 0)
        return;

    CLEANUP(message_free) Pb__SavedGroup *saved = group_read_record(record_fd);
    struct group *group;
    if (!is_valid_record(saved) || !update_own_node(groups, saved) ||
        group_new(groups, &saved->record, saved->group_node, fd_bundle_number(bundle), &group) < 0)
        return log_warning("cannot read the record of one of the last daemon's groups");

    group->record_fd = take_fd(&record_fd);
    group->shm_fd = take_fd(&shm_fd);
    group->fd_bundle = TAKE(bundle);
    fd_bundle_assign(group->fd_bundle, &group->account->stored);
    group->doorbell = saved->doorbell;
    group->formed = saved->formed;
    group->announced = true;
    group->is_ready = saved->is_ready;
    group->successor = TAKE(saved->successor);
    attach_members(group, clients, saved);

    char text[CAUSE_BYTES];
    const char *error = rebuild(group, saved, text);
    if (error)
        abandon_group(group, error);
    else
        start(group, saved);
}
