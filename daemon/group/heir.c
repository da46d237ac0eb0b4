/* Takes a group over from the last daemon. */
#include "daemon/group/heir.h"

#include <errno.h>

#include "daemon/engine/op/runner.h"
#include "daemon/group/absence.h"
#include "daemon/group/failure.h"
#include "daemon/group/outfit.h"
#include "daemon/group/pause.h"
#include "daemon/group/record.h"
#include "daemon/util/log.h"
#include "daemon/util/saved.h"

static bool is_whole_record(const Pb__SavedGroup *saved)
{
    const Pb__Formation *formation = saved && saved->record ? saved->record->formed : NULL;
    return formation && saved->party < formation->n_parties &&
           saved->n_members == formation->parties[saved->party]->n_ranks;
}

/* Puts this daemon in the last one's place in the Formation. */
static bool sign(const struct groups *groups, const Pb__SavedGroup *saved)
{
    Pb__Party *own = saved->record->formed->parties[saved->party];
    Pb__Worker *copy =
        message_copy(&engine_message(crew_engine(&groups->runtime->crew, saved->doorbell))->base);
    if (!copy)
        return false;
    message_free(own->worker);
    own->worker = copy;
    own->incarnation = groups->runtime->roll->incarnation;
    return true;
}

static void seat_members(struct group *group, const struct clients *clients, Pb__SavedGroup *saved)
{
    for (size_t i = 0; i < saved->n_departed; i++)
        saved->members[saved->departed[i] % saved->n_members]->client = 0;

    for (struct client *client = clients->list; client; client = client->next) {
        for (uint32_t i = 0; i < group->member_count && client->shelf; i++) {
            if (saved->members[i]->client != shelf_number(client->shelf))
                continue;
            member_attach(&group->members[i], client, saved->members[i]->join);
            group->members[i].request_id = 0;
        }
    }
}

/* Its ranks have only the board to hear it from. */
static void turn_down(struct group *group, const char *wrong)
{
    char cause[CAUSE_BYTES];
    struct board board = {0};
    snprintf(cause, sizeof(cause), "the daemon on %s could not take the group over after its restart: %s",
             group->runtime->roll->self.name, wrong);
    group_log(group, LOG_WARNING, cause);

    if (board_open(&board, group->board_fd) == 0) {
        board_end_writing(&board);
        board_break(&board, board_concluded(&board) + 1, PB__STATUS__NO_DAEMON, cause);
    }
    board_close(&board);
    group_free(group);
}

static const char *equip(struct group *group, const Pb__SavedGroup *saved, char text[CAUSE_BYTES])
{
    const char *wrong = outfit_pay(group, text) ?: outfit_equip(group, saved->lending, text);
    if (wrong)
        return wrong;
    if (group->formation->n_parties > 1 && !engine_message(group->engine)->n_rails)
        return "it is in no cluster now";

    runner_inherit(group->runner, saved->pause ? saved->pause->exchange : 0);
    for (uint32_t i = 0; i < group->neighbour_count; i++)
        group->neighbours[i].ready = true;
    return saved->pause && absences_inherit(group, saved->pause) < 0 ? strerror(ENOMEM) : NULL;
}

/* Why a group that was not paused cannot go on, or NULL. */
static const char *find_damage(const struct group *group)
{
    if (group->formation->n_parties > 1)
        return "was restarted without a pause, as after a crash";
    if (group->board.shared->bookmark.unrepeatable > group->runner->concluded)
        return "was restarted in the middle of a call that cannot be run again";
    return NULL;
}

/* The runner must not move before it has heard of the breaks, so it starts out held. */
static void start(struct group *group, const Pb__SavedGroup *saved)
{
    const char *damage = saved->pause ? NULL : find_damage(group);
    uint32_t index;

    engine_add(group->engine, group->handle, group->runner);
    for (int fd; (fd = shelf_take(group->shelf, ITEM_WATCH, &index)) >= 0;)
        engine_watch(group->engine, group->handle, index % group->member_count, fd);

    if (saved->n_breakages)
        failure_take_breakage(group->groups, saved->breakages[saved->n_breakages - 1]);
    if (damage)
        failure_interrupt(group, damage);
    for (uint32_t i = 0; i < group->member_count; i++)
        if (!group->members[i].client)
            failure_blame(&group->members[i], PB__STATUS__RANK_LOST, "was lost in a restart of its daemon");
    record_rewrite(group, false);

    if (saved->pause)
        pause_resume(group);
    else
        engine_restrain(group->engine, group->handle, &(struct restraint){.kind = RESTRAINT_NONE});
    if (!group->present)
        engine_remove(group->engine, group->handle);
}

void group_inherit(struct groups *groups, const struct clients *clients, struct shelf *inherited)
{
    CLEANUP(shelf_free) struct shelf *shelf = inherited;
    CLEANUP(close) int record_fd = shelf_take(shelf, ITEM_RECORD, NULL);
    CLEANUP(message_free) Pb__SavedGroup *saved = saved_read(record_fd, &pb__saved_group__descriptor);
    struct group *group;
    if (!is_whole_record(saved) || !sign(groups, saved) ||
        group_new(groups, &saved->record, saved->party, shelf_number(shelf), &group) < 0)
        return log_warning("cannot read the record of one of the last daemon's groups");

    group->record_fd = take_fd(&record_fd);
    group->board_fd = shelf_take(shelf, ITEM_BOARD, NULL);
    group->shelf = TAKE(shelf);
    shelf_assign(group->shelf, &group->account->stored);
    group->doorbell = saved->doorbell;
    group->formed = saved->formed;
    group->announced = true;
    group->successor = TAKE(saved->successor);
    seat_members(group, clients, saved);

    char text[CAUSE_BYTES];
    const char *wrong = group->board_fd < 0 ? "its board is missing" : equip(group, saved, text);
    if (wrong)
        turn_down(group, wrong);
    else
        start(group, saved);
}
