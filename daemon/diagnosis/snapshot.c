/* Copies the local state of a group or a pending join into a message. */
#include "daemon/diagnosis/snapshot.h"

#include "daemon/group/member_progress.h"
#include "daemon/status/user_stats.h"

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    for (size_t i = 0; i < snapshot->view.n_ranks; i++) {
        free(snapshot->rows[i].calls);
        free(snapshot->rows[i].view.mpi_calls);
        free(snapshot->rows[i].view.site);
    }
    free(snapshot->view.ranks);
    free(snapshot);
}

struct snapshot *snapshot_new(const char *name, uint32_t uid, int64_t began, uint32_t ranks)
{
    const size_t bytes = sizeof(struct snapshot) + ranks * sizeof(struct snapshot_row);
    CLEANUP(free) struct snapshot *snapshot = calloc(1, bytes);
    CLEANUP(free) Pb__RankView **listed = calloc(ranks, sizeof(*listed));
    if (!snapshot || !listed)
        return NULL;

    snapshot->taken = clock_now();
    snapshot->bytes = bytes + ranks * sizeof(*listed);
    snprintf(snapshot->name, sizeof(snapshot->name), "%s", name);
    pb__group_view__init(&snapshot->view);
    snapshot->view.name = snapshot->name;
    snapshot->view.cause = snapshot->cause;
    snapshot->view.label = snapshot->label;
    snapshot->view.mismatch = snapshot->mismatch;
    snapshot->view.uid = uid;
    snapshot->view.age_ms = (uint64_t)((snapshot->taken - began) / MILLISECOND);
    snapshot->view.ranks = TAKE(listed);
    return TAKE(snapshot);
}

struct snapshot_row *snapshot_add_row(struct snapshot *snapshot, const struct runtime *runtime, uint32_t rank,
                                      uint32_t pid)
{
    struct snapshot_row *row = &snapshot->rows[snapshot->view.n_ranks];
    snapshot->view.ranks[snapshot->view.n_ranks++] = &row->view;
    pb__rank_view__init(&row->view);
    row->view.rank = rank;
    row->view.pid = pid;
    row->view.node = (char *)runtime->node_table->self.name;
    return row;
}

bool snapshot_reserve_calls(struct snapshot *snapshot, struct snapshot_row *row, uint64_t count)
{
    snapshot->bytes += count * (sizeof(*row->calls) + sizeof(**row->calls));
    return !count || (row->calls = message_array_new(&pb__call_view__descriptor, count));
}

static bool is_binding(const char *path)
{
    static const char *const marks[] = {"/libmpi", "/libcolld", "/libffi", ".cpython-"};
    for (size_t i = 0; i < LENGTH(marks); i++)
        if (strstr(strrchr(path, '/'), marks[i]))
            return true;
    return false;
}

void snapshot_add_site(struct snapshot *snapshot, struct snapshot_row *row, const struct call_site *site)
{
    CLEANUP(free) struct owned_site {
        Pb__Site view;
        char path[SITE_PATH_BYTES];
    } *owned = malloc(sizeof(*owned));
    if (!owned)
        return;

    owned->view =
        (Pb__Site){PB_BASE(site), .file = owned->path, .address = call_site_read(site, owned->path)};
    if (owned->view.address && !is_binding(owned->path)) {
        snapshot->bytes += sizeof(*owned);
        row->view.site = &TAKE(owned)->view;
    }
}

void snapshot_add_sites(struct snapshot *snapshot, const struct group *group)
{
    for (uint32_t i = 0; i < group->member_count; i++)
        snapshot_add_site(snapshot, &snapshot->rows[i], &shm_member_area(&group->shm, i)->site);
}

void snapshot_describe_signature(const struct signature *signature, Pb__CallView *view)
{
    view->collective = (char *)signature_name(signature);
    view->bad = signature->fault != FAULT_NONE;
    /* A split's arguments are internal to the library, so they are not shown. */
    if (view->bad || view->collective != signature_info(signature)->name)
        return;

    const struct collective_info *info = signature_info(signature);
    if (collective_has_data(signature->collective)) {
        view->type = (char *)type_name(signature->type);
        view->counted_case = info->varied ? PB__CALL_VIEW__COUNTED__NOT_SET : PB__CALL_VIEW__COUNTED_COUNT;
        view->count = signature->count;
    }
    if (info->reduces)
        view->op = (char *)signature_op_name(signature);
    if (collective_takes_root(signature->collective)) {
        view->rooted_case = PB__CALL_VIEW__ROOTED_ROOT;
        view->root = (uint32_t)signature->root;
    }
}

/* Returns false if the slot has been reused for another call. */
static bool read_call(const struct group *group, uint32_t member, uint64_t call, int64_t now,
                      Pb__CallView *view)
{
    const struct slot *slot = shm_slot(&group->shm, member, call);
    const struct signature copy = *(const volatile struct signature *)&slot->signature;
    const int64_t posted = (int64_t)slot->time;
    atomic_thread_fence(memory_order_acquire);
    if (load_acquire(&slot->call) != call)
        return false;

    const struct signature signature = signature_shown(signature_checked(copy, group->formation->size));
    pb__call_view__init(view);
    view->number = call;
    view->age_ms = (uint64_t)((now - MIN(MAX(posted, group->formed), now)) / MILLISECOND);
    snapshot_describe_signature(&signature, view);
    return true;
}

/* As read_call, for one that the member has yet to finish. */
static bool read_open_call(const struct group *group, uint32_t member, uint64_t call, int64_t now,
                           Pb__CallView *view)
{
    const struct member_area *area = shm_member_area(&group->shm, member);
    if (!read_call(group, member, call, now, view))
        return false;

    if ((int64_t)area->last_seen > now - STOPPED_AFTER)
        view->attention =
            area->blocked_for >= call ? PB__CALL_VIEW__ATTENTION__BLOCKED : PB__CALL_VIEW__ATTENTION__POLLED;
    return true;
}

static uint32_t idle_threads_of(const struct member *member, int64_t now)
{
    return member && shm_member_area(&member->group->shm, member_index(member))->sole_until > now ? UINT32_MAX
                                                                                                  : 0;
}

/* Reads only the slots of posted calls, because reading any other slot could allocate a page. */
static bool read_calls(struct snapshot *snapshot, const struct group *group, uint32_t member,
                       const struct member_progress *progress, uint64_t count)
{
    struct snapshot_row *row = &snapshot->rows[member];
    if (!snapshot_reserve_calls(snapshot, row, count))
        return false;

    for (uint64_t call = progress->posted - count + 1; call <= progress->posted; call++) {
        Pb__CallView *view = row->calls[row->call_count];
        if (read_call(group, member, call, snapshot->taken, view)) {
            view->finished = call <= progress->retired;
            row->call_count++;
        }
    }
    return true;
}

/* Returns false if the member has no unfinished send or receive. */
static bool read_message(const struct member *member, int64_t now, struct snapshot_row *row)
{
    Pb__CallView *view = &row->message;
    const struct message_progress message = message_progress_of(member);
    const struct member *end = message.end;
    if (message.since == NEVER ||
        (end && !read_open_call(end->group, member_index(end), message.call, now, view)))
        return false;

    if (end) {
        view->tag = end->group->formation->channel->tag;
        view->addressed_case = PB__CALL_VIEW__ADDRESSED_PEER;
        view->peer = group_shown_rank(end->group, !end->rank);
    } else {
        pb__call_view__init(view);
        view->tag = shm_member_area(&member->group->shm, member_index(member))->any_rank_tag;
        view->age_ms = (uint64_t)((now - MIN(MAX(message.since, member->group->formed), now)) / MILLISECOND);
    }
    row->idle_threads |= idle_threads_of(end, now);
    row->view.has_requests = message.has_others || view->attention != PB__CALL_VIEW__ATTENTION__BLOCKED;
    view->number = 0;
    view->direction =
        end && end->rank == 0 ? PB__CALL_VIEW__DIRECTION__SENDS : PB__CALL_VIEW__DIRECTION__RECEIVES;
    view->collective = end && end->rank == 0 ? "send" : "recv";
    view->rooted_case = PB__CALL_VIEW__ROOTED__NOT_SET;
    view->tagged_case = PB__CALL_VIEW__TAGGED_TAG;
    return true;
}

static void add_totals(const struct call_stats *stats, Pb__RankView *view)
{
    struct totals totals = {0};
    totals_add(&totals, stats);
    for (size_t i = 0; i < COLLECTIVE_COUNT; i++) {
        view->finished += totals.calls[i];
        view->bytes += totals.bytes[i];
    }
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        view->timed += totals.latencies[i];
    view->latency_ns = totals.latency_sum;
}

static bool add_member(struct snapshot *snapshot, struct progress_scan *scan, uint32_t index, uint32_t calls)
{
    const struct group *group = scan->group;
    const struct member *member = &group->members[index];
    const struct member_progress progress = member_progress_of(scan, index);
    struct snapshot_row *row = snapshot_add_row(snapshot, group->runtime, member->rank, member->pid);
    Pb__RankView *view = &row->view;

    view->present = member->client != NULL;
    view->stopped = view->present && progress.stopped;
    view->posted = progress.posted;
    view->slurm_job = shm_member_area(&group->shm, index)->slurm_job;
    row->idle_threads = idle_threads_of(member, snapshot->taken);
    add_totals(&shm_member_area(&group->shm, index)->call_stats, view);
    view->lateness_ms = load_acquire(&shm_member_area(&group->shm, index)->lateness) / MILLISECOND;
    /* Overlapping calls can add up to more lateness than the elapsed time, so cap it. */
    view->lateness_percent = (uint32_t)MIN(100 * view->lateness_ms / MAX(snapshot->view.age_ms, 1), 100);
    if (view->present && progress.waits_in && progress.waits_in < group->failure.first_call &&
        read_open_call(group, index, progress.waits_in, snapshot->taken, &row->waits_in))
        view->waits_in = &row->waits_in;
    if (view->present && read_message(member, snapshot->taken, row))
        view->message = &row->message;
    return read_calls(snapshot, group, index, &progress, MIN(progress.posted, calls));
}

struct snapshot *snapshot_of_group(const struct group *group, uint32_t calls, uint32_t all_calls)
{
    CLEANUP(snapshot_free)
    struct snapshot *snapshot =
        snapshot_new(group->formation->name, group->formation->uid, group->formed, group->member_count);
    if (!snapshot)
        return NULL;

    snapshot->view.generation = group->generation;
    snapshot->view.shrinks = group->formation->shrinks;
    snapshot->view.size = group->formation->size;
    snapshot->view.orderly = group->failure.orderly;
    snapshot->view.paused = resume_is_under_way(&group->resume);
    memcpy(snapshot->cause, group->cause, sizeof(snapshot->cause));
    calls = MIN(calls, howmany(all_calls, group->member_count));
    struct progress_scan scan = {.group = group};
    for (uint32_t i = 0; i < group->member_count; i++)
        if (!add_member(snapshot, &scan, i, calls))
            return NULL;
    snapshot_show_calls(snapshot, calls);
    return TAKE(snapshot);
}

struct snapshot *snapshot_of_local_join(const struct local_join *join)
{
    struct snapshot *snapshot =
        snapshot_new(join->name.text, (uint32_t)join->name.uid, join->opened, join->rank_count);
    if (!snapshot)
        return NULL;

    snapshot->view.shrinks = join->name.shrinks;
    for (const struct joining_rank *rank = join->ranks; rank; rank = rank->next) {
        snapshot_add_row(snapshot, join->runtime, rank->message.rank, rank->message.pid)->view.present = true;
        snapshot->view.size = MAX(snapshot->view.size, rank->message.size);
    }
    return snapshot;
}

void snapshot_show_calls(struct snapshot *snapshot, uint32_t calls)
{
    for (struct snapshot_row *row = snapshot->rows; row < snapshot->rows + snapshot->view.n_ranks; row++) {
        row->view.n_calls = MIN(row->call_count, calls);
        row->view.calls = row->view.n_calls ? row->calls + row->call_count - row->view.n_calls : NULL;
    }
}
