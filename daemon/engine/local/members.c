/* The daemon's view of a group's local ranks. */
#include "daemon/engine/local/members.h"

#include <errno.h>
#include <sys/socket.h>

int members_open(struct members *members, const struct group_shm *shm, const Pb__Formation *formation,
                 struct regions *const *regions)
{
    members->shm = shm;
    members->shm_memory = memory_in_parts(shm->shared, shm->bytes);
    members->each = calloc(shm->header.members, sizeof(*members->each));
    if (!members->each)
        return -ENOMEM;
    for (uint32_t member = 0; member < shm->header.members; member++)
        members->each[member] =
            (struct member_state){regions[member] ? regions_get(regions[member]) : NULL, .descriptor = -1};

    members->receivers = calloc(shm->header.members, sizeof(*members->receivers));
    const int r =
        members->receivers ? rank_map_open(&members->rank_map, formation, shm->header.node) : -ENOMEM;
    return r < 0 ? r : local_call_open(&members->call, shm);
}

/* The old socket is shut down as well as closed, because the service manager may hold a copy. */
void members_watch(struct members *members, uint32_t member, int fd)
{
    if (members->each[member].descriptor >= 0)
        shutdown(members->each[member].descriptor, SHUT_RDWR);
    members->descriptor_count += (fd >= 0) - (members->each[member].descriptor >= 0);
    close_cleanup(&members->each[member].descriptor);
    members->each[member].descriptor = fd;
}

/* A send to a full socket can be dropped, because that socket is already readable. */
void members_signal(const struct members *members, uint32_t member)
{
    if (members->each[member].descriptor >= 0)
        send(members->each[member].descriptor, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void members_hang_up(struct members *members)
{
    for (uint32_t member = 0; member < members->shm->header.members; member++)
        members_watch(members, member, -1);
}

void members_drop(struct members *members, uint32_t member)
{
    regions_put(TAKE(members->each[member].regions));
    members_watch(members, member, -1);
}

void members_end(struct members *members)
{
    for (uint32_t member = 0; member < members->shm->header.members; member++)
        for (enum side side = INPUT; side < SIDES; side++)
            region_put(TAKE(members->each[member].sides[side].region));
}

void members_close(struct members *members)
{
    if (!members->each)
        return;
    members_end(members);
    for (uint32_t member = 0; member < members->shm->header.members; member++) {
        members_drop(members, member);
        free(members->each[member].table);
        free(members->each[member].sides[INPUT].views);
        free(members->each[member].sides[OUTPUT].views);
    }
    memory_unregister(&members->shm_memory);
    free(members->each);
    free(members->receivers);
    rank_map_close(&members->rank_map);
    local_call_close(&members->call);
}

static void set_views(const struct members *members, uint32_t member, enum side side)
{
    const struct local_call *call = &members->call;
    const struct member_side *data = &members->each[member].sides[side];
    const struct blocks blocks = side_distinct_blocks(data);
    const size_t bytes = blocks.total * call->reduction.in_size;

    if (!data->on_shm)
        views_in_buffer(call, &blocks, data->buffer, data->views);
    else if (side == INPUT)
        views_in_shm(call, &blocks,
                     shm_input_buffer(call->shm, member, call->number, &call->signature, bytes), data->views);
    else
        views_in_shm(call, &blocks, shm_output_buffer(call, member), data->views);
}

/* Members compute a vector's fragments themselves, and need no progress counters if there is only one. */
void members_set_fragments(struct members *members, uint64_t fragments)
{
    struct local_call *call = &members->call;
    const bool vector = local_is_vector(call);

    call->fragments = fragments;
    for (uint32_t member = 0; member < members->shm->header.members && !vector; member++)
        for (enum side side = INPUT; side < SIDES; side++)
            set_views(members, member, side);

    struct progress *progress = &members->shm->shared->progress;
    if (members->uses_windows && (fragments > 1 || !vector) && load_acquire(&progress->call) != call->number)
        progress_begin(progress, call->number, fragments);
    if (members->uses_windows && fragments > 1 && !vector)
        shm_wake(members->shm);
}

/* The last fragment is not published, because the call's completion implies it. */
static void publish(const struct members *members, enum mark mark, uint64_t fragment)
{
    if (members->uses_windows && fragment + 1 < members->call.fragments) {
        store_release(&members->shm->shared->progress.marks[mark], fragment + 1);
        shm_wake(members->shm);
    }
}

static bool has_checkpoint(const struct members *members, uint64_t number)
{
    return load_acquire(&members->shm->shared->checkpoint.call) == number;
}

static void begin_checkpoint(const struct members *members)
{
    struct checkpoint *checkpoint = &members->shm->shared->checkpoint;

    store_release(&checkpoint->call, 0);
    store_release(&checkpoint->read, 0);
    store_release(&checkpoint->written, 0);
    store_release(&checkpoint->call, members->call.number);
}

void members_confirm(struct members *members)
{
    if (!members->is_recalled && !has_checkpoint(members, members->call.number))
        begin_checkpoint(members);
    members->confirmed = true;
    if (members->read && !members->holds_windows)
        publish(members, MARK_REDUCED, members->read - 1);
}

uint64_t members_written(const struct members *members, uint64_t number)
{
    return has_checkpoint(members, number) ? load_acquire(&members->shm->shared->checkpoint.written) : 0;
}

/* The mark is lowered before the request, or a member could obey it and then stage too far ahead. A crash in
 * between leaves no trace of the old mark, so every redo makes a request. */
void members_rewind(struct members *members, uint64_t fragment)
{
    struct progress *progress = &members->shm->shared->progress;
    const uint64_t written = MIN(members_written(members, members->call.number), members->call.fragments);

    /* Segments may have been logged before the agreement, and so before the checkpoint. */
    members->read = fragment;
    if (!has_checkpoint(members, members->call.number))
        return;

    members->may_delegate = false;
    if (!members->uses_windows || members->call.fragments == 1)
        return;
    store_release(&progress->marks[MARK_REDUCED], fragment);
    store_release(&progress->rewind_to, fragment);
    store_release(&progress->rewinds, progress->rewinds + 1);
    if (written)
        publish(members, MARK_WRITTEN, MIN(written, members->call.fragments - 1) - 1);
    shm_wake(members->shm);
}

void members_skip_writing(const struct members *members, uint64_t fragment)
{
    if (members->holds_windows &&
        load_acquire(&members->shm->shared->progress.marks[MARK_REDUCED]) <= fragment)
        publish(members, MARK_REDUCED, fragment);
}

uint64_t members_resume(struct members *members)
{
    struct checkpoint *checkpoint = &members->shm->shared->checkpoint;
    members->confirmed = true;
    if (!has_checkpoint(members, members->call.number)) {
        begin_checkpoint(members);
        return 0;
    }

    const uint64_t claimed = load_acquire(&checkpoint->written),
                   written = MIN(claimed, members->call.fragments);
    members->read = written + (load_acquire(&checkpoint->read) > written);
    if (members->read)
        publish(members, MARK_REDUCED, members->read - 1);
    if (written)
        publish(members, MARK_WRITTEN, written - 1);
    return written;
}

bool members_inputs_ready(const struct members *members, uint64_t fragment)
{
    for (uint32_t member = 0; member < members->shm->header.members; member++) {
        const struct member_side *input = &members->each[member].sides[INPUT];
        if (input->on_shm && input->views[0].cells &&
            local_mark(&members->call, member, MARK_WRITTEN) <= fragment)
            return false;
    }
    return true;
}

/* A member that has withdrawn may already be reusing its input. As in a seqlock, the check follows the
 * read. */
bool members_end_reading(struct members *members, uint64_t fragment)
{
    atomic_thread_fence(memory_order_acquire);
    for (uint32_t member = 0; member < members->shm->header.members; member++)
        if (members->each[member].sides[INPUT].region && shm_has_withdrawn(members->shm, member))
            return false;

    members->read = fragment + 1;
    store_release(&members->shm->shared->checkpoint.read, members->read);
    if (members->confirmed && !members->holds_windows)
        publish(members, MARK_REDUCED, fragment);
    return true;
}

bool members_regions_are_intact(const struct members *members)
{
    atomic_thread_fence(memory_order_acquire);
    for (uint32_t member = 0; members->uses_regions && member < members->shm->header.members; member++) {
        const struct member_side *sides = members->each[member].sides;
        if ((sides[INPUT].region || sides[OUTPUT].region) && shm_has_withdrawn(members->shm, member))
            return false;
    }
    return true;
}

bool members_begin_direct_write(const struct members *members)
{
    shm_begin_writing(members->shm);
    if (members_regions_are_intact(members))
        return true;
    members_end_direct_write(members);
    return false;
}

void members_end_direct_write(const struct members *members)
{
    if (!members->fetches)
        shm_end_writing(members->shm);
}

bool members_begin_fetch(struct members *members)
{
    const bool may_write = members_begin_direct_write(members);
    members->fetches += may_write;
    return may_write;
}

void members_end_fetch(struct members *members)
{
    members->fetches--;
    members_end_direct_write(members);
}

struct memory *members_find_memory(struct members *members, const void *at, size_t bytes)
{
    for (uint32_t member = 0; members->uses_regions && member < members->shm->header.members; member++) {
        for (enum side side = INPUT; side < SIDES; side++) {
            struct region *region = members->each[member].sides[side].region;
            if (region && memory_contains(region_memory(region), at, bytes))
                return region_memory(region);
        }
    }
    return memory_contains(&members->shm_memory, at, bytes) ? &members->shm_memory : NULL;
}

bool members_outputs_ready(const struct members *members, uint64_t fragment)
{
    const uint64_t cells = local_cells(&members->call);
    if (!members->has_window_readers || fragment < cells)
        return true;

    for (uint32_t member = 0; member < members->shm->header.members; member++)
        if (members->each[member].sides[OUTPUT].on_shm &&
            local_mark(&members->call, member, MARK_COPIED_OUT) <= fragment - cells)
            return false;
    return true;
}

void members_begin_writing(struct members *members)
{
    bool window_wanted = true;

    shm_begin_writing(members->shm);
    members->receiver_count = 0;
    for (uint32_t member = 0; member < members->shm->header.members; member++) {
        const struct member_side *output = &members->each[member].sides[OUTPUT];
        if (output->on_shm ? window_wanted : output->region && !shm_has_withdrawn(members->shm, member))
            members->receivers[members->receiver_count++] = member;
        window_wanted &= !output->on_shm || !shm_output_is_shared(&members->call);
    }
}

void members_end_writing(const struct members *members, uint64_t fragment)
{
    store_release(&members->shm->shared->checkpoint.written, fragment + 1);
    members_end_direct_write(members);
    if (members->holds_windows)
        publish(members, MARK_REDUCED, fragment);
    publish(members, MARK_WRITTEN, fragment);
}

bool members_all_wait(const struct members *members, uint64_t call)
{
    for (uint32_t member = 0; member < members->shm->header.members; member++)
        if (load_acquire(&shm_member_area(members->shm, member)->waits_for) < call)
            return false;
    return true;
}

bool members_delegate(const struct members *members, uint64_t done)
{
    const struct group_shm *shm = members->shm;
    struct delegation *delegation = &shm->shared->delegation;
    if (!members->may_delegate || done == members->call.fragments ||
        !members_all_wait(members, members->call.number))
        return false;

    delegation->fragments = members->call.fragments;
    delegation->done = done;
    store_release(&delegation->call, members->call.number);
    shm_wake(shm);
    return true;
}

void members_complete(const struct members *members, uint64_t number, const struct sig_check *sig_check,
                      int64_t first_post)
{
    struct completion *completion = shm_completion(members->shm, number);

    completion->first_post = first_post;
    completion->agreed = sig_check_agreed(sig_check);
    if (!sig_check_agreed(sig_check))
        completion->sig_check = *sig_check;
    store_release(&completion->call, number);
    shm_wake(members->shm);

    for (uint32_t member = 0; members->descriptor_count && member < members->shm->header.members; member++)
        if (shm_slot(members->shm, member, number)->signals)
            members_signal(members, member);
}
