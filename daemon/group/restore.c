/* Restores a group that the previous daemon saved. */
#include "daemon/group/restore.h"

#include <errno.h>

#include "daemon/engine/op/runner.h"
#include "daemon/group/failure.h"
#include "daemon/group/pause_initiator.h"
#include "daemon/group/pause_participant.h"
#include "daemon/group/save.h"
#include "daemon/group/setup.h"
#include "daemon/util/log.h"
#include "daemon/util/state_file.h"

static bool is_valid_record(const Pb__SavedGroup *saved)
{
    const Pb__Formation *formation = saved && saved->record ? saved->record->formed : NULL;
    return formation && saved->group_node < formation->n_group_nodes &&
           saved->n_members == formation->group_nodes[saved->group_node]->n_ranks;
}

/* Replaces the previous daemon's worker and incarnation in the Formation with this one's. */
static bool update_own_node(const struct groups *groups, const Pb__SavedGroup *saved)
{
    Pb__GroupNode *own = saved->record->formed->group_nodes[saved->group_node];
    Pb__Worker *copy = message_copy(
        &engine_worker_message(engine_pool_engine(&groups->runtime->engine_pool, saved->doorbell))->base);
    if (!copy)
        return false;
    message_free(own->worker);
    own->worker = copy;
    own->incarnation = groups->runtime->node_table->incarnation;
    return true;
}

static void attach_members(struct group *group, const struct clients *clients, Pb__SavedGroup *saved)
{
    for (size_t i = 0; i < saved->n_departed; i++)
        saved->members[saved->departed[i] % saved->n_members]->client = 0;

    for (struct client *client = clients->list; client; client = client->next) {
        for (uint32_t i = 0; i < group->member_count && client->fd_bundle; i++) {
            if (saved->members[i]->client != fd_bundle_number(client->fd_bundle))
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

    runner_inherit(group->runner, saved->pause ? saved->pause->exchange : 0);
    for (uint32_t i = 0; i < group->neighbour_count; i++)
        group->neighbours[i].ready = true;
    return saved->pause && pause_requests_inherit(group, saved->pause) < 0 ? strerror(ENOMEM) : NULL;
}

/* Returns the reason why a group that was not paused cannot continue, or NULL if it can. */
static const char *why_unrecoverable(const struct group *group)
{
    if (group->formation->n_group_nodes > 1)
        return "was restarted without a pause, as after a crash";
    if (group->shm.shared->checkpoint.unrepeatable > group->runner->completed)
        return "was restarted in the middle of a call that cannot be run again";
    return NULL;
}

/* The runner starts out held, because it must not run before it knows of any failures. */
static void start(struct group *group, const Pb__SavedGroup *saved)
{
    const char *reason = saved->pause ? NULL : why_unrecoverable(group);
    uint32_t index;

    engine_add(group->engine, group->handle, group->runner);
    for (int fd; (fd = fd_bundle_take(group->fd_bundle, ITEM_WATCH, &index)) >= 0;)
        engine_set_completion_fd(group->engine, group->handle, index % group->member_count, fd);

    if (saved->n_failures)
        failure_take(group->groups, saved->failures[saved->n_failures - 1]);
    if (reason)
        failure_interrupt(group, reason);
    for (uint32_t i = 0; i < group->member_count; i++)
        if (!group->members[i].client)
            failure_blame(&group->members[i], PB__STATUS__RANK_LOST, "was lost in a restart of its daemon");
    group_save_again(group, false);

    if (saved->pause)
        pause_resume(group);
    else
        engine_request_quiesce(group->engine, group->handle, &(struct quiesce){.kind = QUIESCE_NONE});
    if (!group->present)
        engine_remove(group->engine, group->handle);
}

void group_inherit(struct groups *groups, const struct clients *clients, struct fd_bundle *inherited)
{
    CLEANUP(fd_bundle_free) struct fd_bundle *bundle = inherited;
    CLEANUP(close) int record_fd = fd_bundle_take(bundle, ITEM_RECORD, NULL);
    CLEANUP(message_free) Pb__SavedGroup *saved = state_file_read(record_fd, &pb__saved_group__descriptor);
    struct group *group;
    if (!is_valid_record(saved) || !update_own_node(groups, saved) ||
        group_new(groups, &saved->record, saved->group_node, fd_bundle_number(bundle), &group) < 0)
        return log_warning("cannot read the record of one of the last daemon's groups");

    group->record_fd = take_fd(&record_fd);
    group->shm_fd = fd_bundle_take(bundle, ITEM_SHM, NULL);
    group->fd_bundle = TAKE(bundle);
    fd_bundle_assign(group->fd_bundle, &group->account->stored);
    group->doorbell = saved->doorbell;
    group->formed = saved->formed;
    group->announced = true;
    group->successor = TAKE(saved->successor);
    attach_members(group, clients, saved);

    char text[CAUSE_BYTES];
    const char *error = group->shm_fd < 0 ? "its shared memory is missing" : rebuild(group, saved, text);
    if (error)
        abandon_group(group, error);
    else
        start(group, saved);
}
