/* Saves a group in systemd's fd store. */
#include "daemon/group/save.h"

#include <errno.h>

#include "daemon/group/pause_participant.h"
#include "daemon/util/state_file.h"

/* If saving failed, removes the group and its clients from the store. In a restart its ranks then see
 * their sockets close, and do not wait for the next daemon. */
static void drop_unless_saved(struct group *group, bool kept)
{
    if (kept)
        return;
    fd_bundle_free(TAKE(group->fd_bundle));
    for (uint32_t i = 0; i < group->member_count; i++)
        if (group->members[i].client)
            fd_bundle_free(TAKE(group->members[i].client->fd_bundle));
}

static int write_record(const struct group *group, bool paused)
{
    const size_t nodes = group->formation->n_group_nodes;
    CLEANUP(free)
    Pb__SavedMember **members = message_array_new(&pb__saved_member__descriptor, group->member_count);
    CLEANUP(free)
    Pb__SavedPauseRequest **requests = message_array_new(&pb__saved_pause_request__descriptor, nodes);
    if (!members || !requests)
        return -ENOMEM;

    Pb__SavedGroup saved = PB__SAVED_GROUP__INIT;
    saved.record = group->record;
    saved.group_node = group->group_node;
    saved.doorbell = group->doorbell;
    saved.lending = group->shm.header.lending != 0;
    saved.formed = group->formed;
    saved.successor = group->successor;
    saved.failures = &(Pb__Failure *){(Pb__Failure *)&group->failure};
    saved.n_failures = !group_is_healthy(group);
    for (saved.members = members; saved.n_members < group->member_count; saved.n_members++) {
        const struct member *member = &group->members[saved.n_members];
        Pb__SavedMember *entry = members[saved.n_members];
        entry->client = member->client ? fd_bundle_number(member->client->fd_bundle) : 0;
        entry->join = member->join_id;
    }

    Pb__SavedPause pause = {PB_BASE(saved_pause), .pause_requests = requests};
    if (paused) {
        pause_requests_save(group->pause_requests, &pause);
        saved.pause = &pause;
    }
    return state_file_replace(group->record_fd, &saved.base);
}

void group_save_again(struct group *group, bool paused)
{
    if (group->fd_bundle)
        drop_unless_saved(group, write_record(group, paused) == 0);
}

static bool has_saved_member(const struct group *group)
{
    for (uint32_t i = 0; i < group->member_count; i++)
        if (group->members[i].client && group->members[i].client->fd_bundle)
            return true;
    return false;
}

void group_save(struct group *group)
{
    if (!has_saved_member(group))
        return;

    group->fd_bundle = fd_bundle_new(group->runtime->store, FD_BUNDLE_GROUP, group->handle);
    fd_bundle_assign(group->fd_bundle, &group->account->stored);
    group->record_fd = state_file_create();
    group_save_again(group, false);
    fd_bundle_put(&group->fd_bundle, ITEM_SHM, 0, group->shm_fd);
    fd_bundle_put(&group->fd_bundle, ITEM_RECORD, 0, group->record_fd);
    drop_unless_saved(group, group->fd_bundle);
}

static void append(struct group *group, const Pb__SavedGroup *change)
{
    if (group->fd_bundle)
        drop_unless_saved(group, state_file_append(group->record_fd, &change->base) == 0);
}

void group_save_failure(struct group *group)
{
    Pb__SavedGroup change = {PB_BASE(saved_group), .failures = &(Pb__Failure *){&group->failure},
                             .n_failures = 1};
    append(group, &change);
}

void group_save_departure(const struct member *member)
{
    Pb__SavedGroup change = {PB_BASE(saved_group), .departed = &(uint32_t){member_index(member)},
                             .n_departed = 1};
    append(member->group, &change);
    fd_bundle_remove(member->group->fd_bundle, ITEM_WATCH, member_index(member));
}

void group_save_watch(const struct member *member, int fd)
{
    struct group *group = member->group;
    if (!group->fd_bundle)
        return;
    fd_bundle_put(&group->fd_bundle, ITEM_WATCH, member_index(member), fd);
    drop_unless_saved(group, group->fd_bundle);
}
