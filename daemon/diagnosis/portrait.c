/* This node's share of a group or of a join, copied into a message. */
#include "daemon/diagnosis/portrait.h"

#include "daemon/group/absence.h"
#include "daemon/group/standing.h"
#include "daemon/status/books.h"

void portrait_free(struct portrait *portrait)
{
    if (!portrait)
        return;
    for (size_t i = 0; i < portrait->view.n_ranks; i++) {
        free(portrait->rows[i].calls);
        free(portrait->rows[i].listed);
    }
    free(portrait->view.ranks);
    free(portrait);
}
DEFINE_CLEANUP(struct portrait *, portrait_free)

static struct portrait *portrait_new(const char *name, uint32_t uid, int64_t began, uint32_t ranks)
{
    const size_t bytes = sizeof(struct portrait) + ranks * sizeof(struct portrait_row);
    CLEANUP(free) struct portrait *portrait = calloc(1, bytes);
    CLEANUP(free) Pb__RankView **listed = calloc(ranks, sizeof(*listed));
    if (!portrait || !listed)
        return NULL;

    portrait->taken = clock_now();
    portrait->bytes = bytes + ranks * sizeof(*listed);
    snprintf(portrait->name, sizeof(portrait->name), "%s", name);
    pb__group_view__init(&portrait->view);
    portrait->view.name = portrait->name;
    portrait->view.cause = portrait->cause;
    portrait->view.uid = uid;
    portrait->view.age_ms = (uint64_t)((portrait->taken - began) / MILLISECOND);
    portrait->view.ranks = TAKE(listed);
    return TAKE(portrait);
}

static struct portrait_row *add_row(struct portrait *portrait, const struct runtime *runtime, uint32_t rank,
                                    uint32_t pid)
{
    struct portrait_row *row = &portrait->rows[portrait->view.n_ranks];
    portrait->view.ranks[portrait->view.n_ranks++] = &row->view;
    pb__rank_view__init(&row->view);
    row->view.rank = rank;
    row->view.pid = pid;
    row->view.node = (char *)runtime->roll->self.name;
    return row;
}

static void describe_signature(const struct signature *signature, Pb__CallView *view)
{
    view->collective = (char *)signature_name(signature);
    view->bad = signature->fault != FAULT_NONE;
    /* A split's arguments are the library's own. */
    if (view->bad || view->collective != signature_info(signature)->name)
        return;

    const struct collective_info *info = signature_info(signature);
    if (collective_has_data(signature->collective)) {
        view->type = (char *)type_name(signature->type);
        view->counted_case = info->varied ? PB__CALL_VIEW__COUNTED__NOT_SET : PB__CALL_VIEW__COUNTED_COUNT;
        view->count = signature->count;
    }
    if (info->reduces)
        view->op = (char *)op_name(signature->op);
    if (collective_takes_root(signature->collective)) {
        view->rooted_case = PB__CALL_VIEW__ROOTED_ROOT;
        view->root = (uint32_t)signature->root;
    }
}

/* Says no if the slot holds another call by now. */
static bool read_call(const struct group *group, uint32_t member, uint64_t call, int64_t now,
                      Pb__CallView *view)
{
    const struct slot *slot = board_slot(&group->board, member, call);
    const struct signature copy = *(const volatile struct signature *)&slot->signature;
    const int64_t posted = (int64_t)slot->time;
    atomic_thread_fence(memory_order_acquire);
    if (load_acquire(&slot->call) != call)
        return false;

    const struct signature signature = signature_checked(copy, group->formation->size);
    pb__call_view__init(view);
    view->number = call;
    view->age_ms = (uint64_t)((now - MIN(MAX(posted, group->formed), now)) / MILLISECOND);
    describe_signature(&signature, view);
    return true;
}

/* Only the slots of posted calls are read, since a read of any other might bring a page into being. */
static bool read_calls(struct portrait *portrait, const struct group *group, uint32_t member,
                       const struct standing *standing, uint64_t count)
{
    struct portrait_row *row = &portrait->rows[member];
    if (!count)
        return true;
    row->calls = calloc(count, sizeof(*row->calls));
    row->listed = calloc(count, sizeof(*row->listed));
    if (!row->calls || !row->listed)
        return false;
    portrait->bytes += count * (sizeof(*row->calls) + sizeof(*row->listed));

    for (uint64_t call = standing->posted - count + 1; call <= standing->posted; call++) {
        Pb__CallView *view = &row->calls[row->call_count];
        if (read_call(group, member, call, portrait->taken, view)) {
            view->finished = call <= standing->retired;
            row->listed[row->call_count++] = view;
        }
    }
    return true;
}

static void add_totals(const struct ledger *ledger, Pb__RankView *view)
{
    struct totals totals = {0};
    totals_add(&totals, ledger);
    for (size_t i = 0; i < COLLECTIVE_COUNT; i++) {
        view->finished += totals.calls[i];
        view->bytes += totals.bytes[i];
    }
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        view->timed += totals.latencies[i];
    view->latency_ns = totals.latency_sum;
}

static bool add_member(struct portrait *portrait, struct look *look, uint32_t index, uint32_t calls)
{
    const struct group *group = look->group;
    const struct member *member = &group->members[index];
    const struct standing standing = standing_of(look, index);
    struct portrait_row *row = add_row(portrait, group->runtime, member->rank, member->pid);
    Pb__RankView *view = &row->view;

    view->present = member->client != NULL;
    view->stopped = view->present && standing.stopped;
    view->posted = standing.posted;
    add_totals(&board_seat(&group->board, index)->ledger, view);
    view->lateness_ms = load_acquire(&board_seat(&group->board, index)->lateness) / MILLISECOND;
    /* The lateness of calls that overlap adds up to more than the time that has passed. */
    view->lateness_percent = (uint32_t)MIN(100 * view->lateness_ms / MAX(portrait->view.age_ms, 1), 100);
    if (view->present && standing.waits_in && standing.waits_in < group->breakage.first_call &&
        read_call(group, index, standing.waits_in, portrait->taken, &row->waits_in))
        view->waits_in = &row->waits_in;
    return read_calls(portrait, group, index, &standing, MIN(standing.posted, calls));
}

struct portrait *portrait_of_group(const struct group *group, uint32_t calls, uint32_t all_calls)
{
    CLEANUP(portrait_free)
    struct portrait *portrait =
        portrait_new(group->formation->name, group->formation->uid, group->formed, group->member_count);
    if (!portrait)
        return NULL;

    portrait->view.generation = group->generation;
    portrait->view.shrinks = group->formation->shrinks;
    portrait->view.size = group->formation->size;
    portrait->view.orderly = group->breakage.orderly;
    portrait->view.paused = absences_hold(group);
    memcpy(portrait->cause, group->cause, sizeof(portrait->cause));
    calls = MIN(calls, howmany(all_calls, group->member_count));
    struct look look = {.group = group};
    for (uint32_t i = 0; i < group->member_count; i++)
        if (!add_member(portrait, &look, i, calls))
            return NULL;
    portrait_show_calls(portrait, calls);
    return TAKE(portrait);
}

struct portrait *portrait_of_lobby(const struct lobby *lobby)
{
    struct portrait *portrait =
        portrait_new(lobby->name.text, (uint32_t)lobby->name.uid, lobby->opened, lobby->joiner_count);
    if (!portrait)
        return NULL;

    portrait->view.shrinks = lobby->name.shrinks;
    for (const struct joiner *joiner = lobby->joiners; joiner; joiner = joiner->next) {
        add_row(portrait, lobby->runtime, joiner->message.rank, joiner->message.pid)->view.present = true;
        portrait->view.size = MAX(portrait->view.size, joiner->message.size);
    }
    return portrait;
}

void portrait_show_calls(struct portrait *portrait, uint32_t calls)
{
    for (struct portrait_row *row = portrait->rows; row < portrait->rows + portrait->view.n_ranks; row++) {
        row->view.n_calls = MIN(row->call_count, calls);
        row->view.calls = row->view.n_calls ? row->listed + row->call_count - row->view.n_calls : NULL;
    }
}
