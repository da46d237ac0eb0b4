/* Saves a group in systemd's fd store. */
#include "daemon/group/save.h"

#include "daemon/engine/redo/redo_log.h"
#include "daemon/util/state_file.h"

/* After the redo log come the record's length and then the record. The length is written last, so that a
 * crash cannot leave part of a change. */
#define LENGTH_AT REDO_LOG_FILE_BYTES
#define RECORD_AT (LENGTH_AT + (off_t)sizeof(off_t))

static off_t record_length(int fd)
{
    off_t length;
    return pread(fd, &length, sizeof(length), LENGTH_AT) == sizeof(length) ? length : 0;
}

Pb__SavedGroup *group_read_record(int fd)
{
    return state_file_read(fd, RECORD_AT, record_length(fd), &pb__saved_group__descriptor);
}

static bool append_to_record(int fd, const Pb__SavedGroup *change)
{
    const off_t before = record_length(fd), added = state_file_write(fd, RECORD_AT + before, &change->base);
    return added >= 0 && pwrite(fd, &(off_t){before + added}, sizeof(off_t), LENGTH_AT) == sizeof(off_t);
}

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

static bool write_record(const struct group *group)
{
    CLEANUP(free)
    Pb__SavedMember **members = message_array_new(&pb__saved_member__descriptor, group->member_count);
    if (!members)
        return false;

    Pb__SavedGroup saved = PB__SAVED_GROUP__INIT;
    saved.record = group->record;
    saved.group_node = group->group_node;
    saved.doorbell = group->doorbell;
    saved.lending = group->shm.header.lending != 0;
    saved.formed = group->formed;
    for (saved.members = members; saved.n_members < group->member_count; saved.n_members++) {
        const struct member *member = &group->members[saved.n_members];
        Pb__SavedMember *entry = members[saved.n_members];
        entry->client = member->client ? fd_bundle_number(member->client->fd_bundle) : 0;
        entry->join = member->join_id;
    }
    return append_to_record(group->record_fd, &saved);
}

static bool has_saved_member(const struct group *group)
{
    for (uint32_t i = 0; i < group->member_count; i++)
        if (group->members[i].client && group->members[i].client->fd_bundle)
            return true;
    return false;
}

void group_open_record(struct group *group)
{
    if (has_saved_member(group) && (group->record_fd = state_file_create()) >= 0 &&
        ftruncate(group->record_fd, RECORD_AT) < 0)
        close(take_fd(&group->record_fd));
}

void group_save(struct group *group)
{
    if (!has_saved_member(group))
        return;

    group->fd_bundle = fd_bundle_new(group->runtime->store, FD_BUNDLE_GROUP, group->handle);
    fd_bundle_assign(group->fd_bundle, &group->account->stored);
    drop_unless_saved(group, write_record(group));
    fd_bundle_put(&group->fd_bundle, ITEM_SHM, 0, group->shm_fd);
    fd_bundle_put(&group->fd_bundle, ITEM_RECORD, 0, group->record_fd);
    drop_unless_saved(group, group->fd_bundle);
}

static void append(struct group *group, const Pb__SavedGroup *change)
{
    if (group->fd_bundle)
        drop_unless_saved(group, append_to_record(group->record_fd, change));
}

void group_save_readiness(struct group *group)
{
    if (group->neighbour_count)
        append(group, &(Pb__SavedGroup){PB_BASE(saved_group), .is_ready = true});
}

void group_save_end(struct group *group)
{
    append(group, &(Pb__SavedGroup){PB_BASE(saved_group), .has_ended = true});
}

void group_save_join(const struct member *member)
{
    Pb__SavedJoin join = {PB_BASE(saved_join), member_index(member), member->join_id};
    append(member->group,
           &(Pb__SavedGroup){PB_BASE(saved_group), .joins = &(Pb__SavedJoin *){&join}, .n_joins = 1});
}

void group_save_successor(struct group *group)
{
    append(group, &(Pb__SavedGroup){PB_BASE(saved_group), .successor = group->successor});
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
