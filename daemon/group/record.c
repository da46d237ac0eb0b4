/* What the service manager holds of a group. */
#include "daemon/group/record.h"

#include <errno.h>

#include "daemon/group/absence.h"
#include "daemon/util/saved.h"

/* If the group will not outlive a restart, its ranks had better see their daemon go than wait for it. */
static void give_up_unless(struct group *group, bool kept)
{
    if (kept)
        return;
    shelf_free(TAKE(group->shelf));
    for (uint32_t i = 0; i < group->member_count; i++)
        if (group->members[i].client)
            shelf_free(TAKE(group->members[i].client->shelf));
}

static int write_whole(const struct group *group, bool paused)
{
    const size_t parties = group->formation->n_parties;
    CLEANUP(free) Pb__SavedMember *members = calloc(group->member_count, sizeof(*members));
    CLEANUP(free) Pb__SavedMember **member_list = calloc(group->member_count, sizeof(*member_list));
    CLEANUP(free) Pb__SavedAbsence *absences = calloc(parties, sizeof(*absences));
    CLEANUP(free) Pb__SavedAbsence **absence_list = calloc(parties, sizeof(*absence_list));
    if (!members || !member_list || !absences || !absence_list)
        return -ENOMEM;

    Pb__SavedGroup saved = PB__SAVED_GROUP__INIT;
    saved.record = group->record;
    saved.party = group->party;
    saved.doorbell = group->doorbell;
    saved.lending = group->board.facts.lending != 0;
    saved.formed = group->formed;
    saved.successor = group->successor;
    saved.breakages = &(Pb__Breakage *){(Pb__Breakage *)&group->breakage};
    saved.n_breakages = !group_is_whole(group);
    for (saved.members = member_list; saved.n_members < group->member_count; saved.n_members++) {
        const struct member *member = &group->members[saved.n_members];
        Pb__SavedMember *entry = member_list[saved.n_members] = &members[saved.n_members];
        pb__saved_member__init(entry);
        entry->client = member->client ? shelf_number(member->client->shelf) : 0;
        entry->join = member->join_id;
    }

    Pb__SavedPause pause = PB__SAVED_PAUSE__INIT;
    pause.absences = absence_list;
    if (paused) {
        absences_save(group->absences, &pause, absences);
        saved.pause = &pause;
    }
    return saved_replace(group->record_fd, &saved.base);
}

void record_rewrite(struct group *group, bool paused)
{
    if (group->shelf)
        give_up_unless(group, write_whole(group, paused) == 0);
}

static bool has_kept_member(const struct group *group)
{
    for (uint32_t i = 0; i < group->member_count; i++)
        if (group->members[i].client && group->members[i].client->shelf)
            return true;
    return false;
}

void record_begin(struct group *group)
{
    if (!has_kept_member(group))
        return;

    group->shelf = shelf_new(group->runtime->store, SHELF_GROUP, group->handle);
    shelf_assign(group->shelf, &group->account->stored);
    group->record_fd = saved_create();
    record_rewrite(group, false);
    shelf_put(&group->shelf, ITEM_BOARD, 0, group->board_fd);
    shelf_put(&group->shelf, ITEM_RECORD, 0, group->record_fd);
    give_up_unless(group, group->shelf);
}

static void append(struct group *group, const Pb__SavedGroup *change)
{
    if (group->shelf)
        give_up_unless(group, saved_append(group->record_fd, &change->base) == 0);
}

void record_breakage(struct group *group)
{
    Pb__SavedGroup change = PB__SAVED_GROUP__INIT;
    change.breakages = &(Pb__Breakage *){&group->breakage};
    change.n_breakages = 1;
    append(group, &change);
}

void record_departure(const struct member *member)
{
    Pb__SavedGroup change = PB__SAVED_GROUP__INIT;
    change.departed = &(uint32_t){member_index(member)};
    change.n_departed = 1;
    append(member->group, &change);
    shelf_remove(member->group->shelf, ITEM_WATCH, member_index(member));
}

void record_watch(const struct member *member, int fd)
{
    struct group *group = member->group;
    if (!group->shelf)
        return;
    shelf_put(&group->shelf, ITEM_WATCH, member_index(member), fd);
    give_up_unless(group, group->shelf);
}
