/* Which process waits for which. */
#include "daemon/analysis/wait_graph.h"

#include <errno.h>
#include <string.h>

#include "daemon/analysis/stall_analysis.h"

/* A pass releases a whole chain of waits that runs with or against the order of the processes. If this many
 * do not settle the question, no deadlock is claimed. */
#define PASSES_MAX 64

/* One rank of a group that has not ended. */
struct membership {
    const Pb__Finding *group;
    Pb__RankView *const *rank;
};

void wait_graph_cleanup(struct wait_graph *graph)
{
    free(graph->processes);
    free(graph->of_rank);
    free(graph->waits);
}

struct process *process_of_rank(const struct wait_graph *graph, const Pb__Finding *group, uint32_t rank)
{
    Pb__RankView *const *found = finding_find_rank(group, rank);
    return found ? process_at(graph, group, (size_t)(found - group->ranks)) : NULL;
}

/* A daemon cannot see the pid of a process in another pid namespace. Each such rank counts as a process. */
static int compare_processes(const struct membership *a, const struct membership *b)
{
    const Pb__RankView *x = *a->rank, *y = *b->rank;
    return ORDER(a->group->uid, b->group->uid) ?: strcmp(x->node, y->node) ?: ORDER(x->pid, y->pid)
               ?: x->pid ? 0 : ORDER(a->rank, b->rank);
}

static int compare_memberships(const void *left, const void *right)
{
    const struct membership *a = left, *b = right;
    return compare_processes(a, b) ?: finding_compare_importance(a->group, b->group);
}

/* A record's site is the program's own. A group's would be in the shim. */
static void add_membership(struct process *process, const struct membership *membership)
{
    const Pb__RankView *rank = *membership->rank;
    const uint64_t age = rank->n_calls ? rank->calls[rank->n_calls - 1]->age_ms : UINT64_MAX;

    process->latency_ns += rank->latency_ns;
    process->is_sole |= rank->is_sole;
    process->has_requests |= rank->has_requests;
    if (*rank->process)
        process->state = rank->process;
    if (rank->site &&
        (!process->site || membership->group->source != PB__SOURCE__GROUP || age < process->last_call_ms))
        process->site = rank->site;
    process->last_call_ms = MIN(process->last_call_ms, age);
}

static void find_processes(struct wait_graph *graph, struct membership *memberships, size_t count)
{
    struct process *process = NULL;

    qsort(memberships, count, sizeof(*memberships), compare_memberships);
    for (const struct membership *each = memberships; each < memberships + count; each++) {
        if (!process || compare_processes(each - 1, each) != 0) {
            process = &graph->processes[graph->process_count++];
            *process = (struct process){*each->rank, each->group, process, "", .last_call_ms = UINT64_MAX};
        }
        add_membership(process, each);
        graph->of_rank[each->rank - graph->findings->ranks] = process;
    }
}

static struct process *find_leader(struct process *process)
{
    while (process->leader != process)
        process = process->leader = process->leader->leader;
    return process;
}

/* By union-find. The leader is a process of the job's most important group. */
static void find_jobs(const struct wait_graph *graph, const struct membership *memberships, size_t count)
{
    for (const struct membership *each = memberships; each < memberships + count; each++) {
        struct process *a = find_leader(process_at(graph, each->group, 0));
        struct process *b = find_leader(graph->of_rank[each->rank - graph->findings->ranks]);
        if (finding_compare_importance(a->group, b->group) <= 0)
            b->leader = a;
        else
            a->leader = b;
    }
    for (size_t i = 0; i < graph->process_count; i++)
        graph->processes[i].leader = find_leader(&graph->processes[i]);
}

static bool takes(const Pb__CallView *receive, uint32_t sender, const Pb__CallView *send)
{
    return receive->direction == PB__CALL_VIEW__DIRECTION__RECEIVES &&
           (!receive->addressed_case || receive->peer == sender) &&
           (!receive->tagged_case || receive->tag == send->tag);
}

static struct wait *add_wait(struct wait_graph *graph, const struct membership *membership,
                             const Pb__CallView *call, int64_t stuck_after)
{
    struct process *process = graph->of_rank[membership->rank - graph->findings->ranks];
    struct wait *wait = &graph->waits[graph->wait_count++];

    *wait = (struct wait){process->waits, membership->group, call, WAIT_FOR_UNKNOWN,
                          .is_overdue = call->age_ms >= (uint64_t)(stuck_after / MILLISECOND)};
    return process->waits = wait;
}

static void add_message(struct wait_graph *graph, const struct membership *membership,
                        const Pb__CallView *call, int64_t stuck_after)
{
    struct wait *wait = add_wait(graph, membership, call, stuck_after);

    if (call->direction != PB__CALL_VIEW__DIRECTION__NEITHER && !call->addressed_case)
        wait->kind = WAIT_FOR_ANY;
    else if (call->addressed_case && (wait->peer = process_of_rank(graph, membership->group, call->peer)))
        wait->kind = WAIT_FOR_PEER;
}

static void add_collective(struct wait_graph *graph, const struct membership *membership, int64_t stuck_after)
{
    const Pb__Finding *group = membership->group;
    const Pb__CallView *call = (*membership->rank)->waits_in;
    Pb__RankView *const *root =
        call->needs == PB__CALL_VIEW__NEEDS__ROOT ? finding_find_rank(group, call->root) : NULL;
    struct wait *wait = add_wait(graph, membership, call, stuck_after);

    wait->kind = WAIT_FOR_ABSENT;
    if (root && (*root)->posted < call->number) {
        wait->kind = WAIT_FOR_PEER;
        wait->peer = process_of_rank(graph, group, call->root);
    }
}

static void add_waits(struct wait_graph *graph, const struct membership *membership, int64_t stuck_after)
{
    const Pb__RankView *rank = *membership->rank;
    if (membership->group->paused)
        return;

    if (rank->waits_in)
        add_collective(graph, membership, stuck_after);
    if (rank->message)
        add_message(graph, membership, rank->message, stuck_after);
    for (size_t i = 0; i < rank->n_mpi_calls; i++)
        add_message(graph, membership, rank->mpi_calls[i], stuck_after);
}

static void match_sends(const struct wait_graph *graph, const struct membership *membership)
{
    for (struct wait *send = graph->of_rank[membership->rank - graph->findings->ranks]->waits; send;
         send = send->next) {
        if (send->group != membership->group || !send->peer ||
            send->call->direction != PB__CALL_VIEW__DIRECTION__SENDS)
            continue;
        for (struct wait *receive = send->peer->waits; receive; receive = receive->next)
            if (receive->group == send->group && takes(receive->call, (*membership->rank)->rank, send->call))
                send->is_matched = receive->is_matched = true;
    }
}

static bool is_stopped(const struct process *process)
{
    return strcmp(process->state, "stopped") == 0 || strcmp(process->state, "traced") == 0;
}

static bool is_attended(const struct wait *wait, enum hold hold)
{
    return wait->call->attention >=
           (hold == HOLD_CERTAIN ? PB__CALL_VIEW__ATTENTION__BLOCKED : PB__CALL_VIEW__ATTENTION__POLLED);
}

/* What one pass needs to know of a group. */
struct group_state {
    struct process *latest; /* of the held ranks, one that has posted the fewest calls */
    uint64_t posted; /* by that rank */
    bool is_all_held;
};

static struct group_state scan_group(const struct wait_graph *graph, const Pb__Finding *group, enum hold hold)
{
    struct group_state state = {NULL, UINT64_MAX, group->n_ranks == group->size};

    for (size_t i = 0; i < group->n_ranks && !group->ending_case; i++) {
        struct process *process = process_at(graph, group, i);
        state.is_all_held &= process->hold >= hold && (hold < HOLD_CERTAIN || !process->has_requests);
        if (process->hold >= hold && group->ranks[i]->posted < state.posted) {
            state.latest = process;
            state.posted = group->ranks[i]->posted;
        }
    }
    return state;
}

/* Returns a held process without which the wait cannot end, or NULL. */
static struct process *holder_of(const struct wait_graph *graph, const struct process *process,
                                 const struct wait *wait, const struct group_state *states, enum hold hold)
{
    const struct group_state *group = &states[wait->group - graph->findings->rows];
    const bool is_message = wait->call->direction != PB__CALL_VIEW__DIRECTION__NEITHER;
    if (!wait->is_overdue || wait->is_matched ||
        (hold == HOLD_CERTAIN && wait->call->age_ms < graph->certain_ms))
        return NULL;

    switch (wait->kind) {
    case WAIT_FOR_ABSENT:
        return group->posted < wait->call->number &&
                       (hold < HOLD_CERTAIN || wait->call->needs == PB__CALL_VIEW__NEEDS__ALL)
                   ? group->latest
                   : NULL;
    case WAIT_FOR_PEER:
        return wait->peer->hold >= hold && !(hold == HOLD_CERTAIN && is_message && wait->peer->has_requests)
                   ? wait->peer
                   : NULL;
    case WAIT_FOR_ANY:
        return group->is_all_held
                   ? process_at(graph, wait->group,
                                wait->group->n_ranks > 1 && process_at(graph, wait->group, 0) == process)
                   : NULL;
    default:
        return NULL;
    }
}

/* Returns true if none of the process's waits can end. Sets `blocked_in` and `blocked_by` if so. */
static bool stays_held(const struct wait_graph *graph, struct process *process,
                       const struct group_state *states, enum hold hold)
{
    const struct wait *first = NULL;
    struct process *holder = NULL;

    for (const struct wait *wait = process->waits; wait; wait = wait->next) {
        if (!is_attended(wait, hold))
            continue;
        if (!(holder = holder_of(graph, process, wait, states, hold)))
            return false;
        first = wait;
    }
    process->blocked_in = first;
    process->blocked_by = holder;
    return first;
}

/* Lowers by one step the hold of each process that is not held this firmly. */
static void release(const struct wait_graph *graph, struct group_state *states, enum hold hold)
{
    bool has_released = true;

    for (size_t pass = 0; has_released; pass++) {
        has_released = false;
        for (size_t i = 0; i < graph->findings->row_count; i++)
            states[i] = scan_group(graph, &graph->findings->rows[i], hold);
        for (size_t i = 0; i < graph->process_count; i++) {
            struct process *process = &graph->processes[pass % 2 ? graph->process_count - 1 - i : i];
            if (process->hold == hold && (pass == PASSES_MAX || !stays_held(graph, process, states, hold))) {
                process->hold--;
                has_released = true;
            }
        }
    }
}

static void find_held(const struct wait_graph *graph, struct group_state *states)
{
    struct process *end = graph->processes + graph->process_count;

    for (struct process *process = graph->processes; process < end; process++)
        process->hold = process->waits && !is_stopped(process) ? HOLD_LIKELY : HOLD_NONE;
    release(graph, states, HOLD_LIKELY);
    for (struct process *process = graph->processes; process < end; process++)
        if (process->is_sole && process->waits && !is_stopped(process))
            process->hold = HOLD_CERTAIN;
    release(graph, states, HOLD_CERTAIN);
    release(graph, states, HOLD_LIKELY);
}

/* Returns a process that an overdue wait names, or NULL. Marks all such processes as awaited. */
static struct process *mark_awaited(const struct wait_graph *graph, const struct process *process,
                                    const struct wait *wait, struct process **first_awaited)
{
    const Pb__Finding *group = wait->group;
    struct process **first = &first_awaited[group - graph->findings->rows];

    if (wait->kind == WAIT_FOR_PEER && (!wait->is_matched || is_stopped(wait->peer)) &&
        (wait->peer != process || process->is_sole)) {
        wait->peer->is_awaited = true;
        return wait->peer;
    }
    if (wait->kind != WAIT_FOR_ABSENT || !finding_is_stuck_in_collective(group))
        return NULL;

    for (size_t i = *first ? 0 : group->n_awaited; i-- > 0;) {
        *first = process_of_rank(graph, group, group->awaited[i]->rank);
        (*first)->is_awaited = true;
    }
    return *first;
}

static void explain(const struct wait_graph *graph, struct process *process, struct process **first_awaited)
{
    const bool is_held = process->hold != HOLD_NONE;
    if (!is_held) {
        process->blocked_in = NULL;
        process->blocked_by = NULL;
    }

    for (const struct wait *wait = process->waits; wait; wait = wait->next) {
        struct process *awaited = wait->is_overdue ? mark_awaited(graph, process, wait, first_awaited) : NULL;
        if (!is_held && wait->is_overdue && is_attended(wait, HOLD_LIKELY) && !is_stopped(process) &&
            !process->blocked_by && (awaited || !process->blocked_in || wait->kind == WAIT_FOR_UNKNOWN)) {
            process->blocked_in = wait;
            process->blocked_by = awaited == process ? NULL : awaited;
        }
    }
}

static size_t list_memberships(const struct findings *findings, struct membership *memberships, size_t *waits)
{
    size_t count = 0;
    for (const Pb__Finding *group = findings->rows; group < findings->rows + findings->row_count; group++) {
        for (size_t i = 0; i < group->n_ranks && !group->ending_case; i++) {
            memberships[count++] = (struct membership){group, &group->ranks[i]};
            *waits += !!group->ranks[i]->waits_in + !!group->ranks[i]->message + group->ranks[i]->n_mpi_calls;
        }
    }
    return count;
}

int wait_graph_build(struct wait_graph *graph, const struct findings *findings, int64_t stuck_after,
                     int64_t spread)
{
    CLEANUP(free) struct membership *memberships = calloc(findings->rank_count + 1, sizeof(*memberships));
    CLEANUP(free) struct group_state *states = calloc(findings->row_count + 1, sizeof(*states));
    CLEANUP(free) struct process **first_awaited = calloc(findings->row_count + 1, sizeof(*first_awaited));
    size_t waits = 0;
    const size_t count = memberships ? list_memberships(findings, memberships, &waits) : 0;

    *graph = (struct wait_graph){
        .findings = findings,
        .certain_ms = (uint64_t)((stuck_after + spread) / MILLISECOND),
        .processes = calloc(count + 1, sizeof(*graph->processes)),
        .of_rank = calloc(findings->rank_count + 1, sizeof(*graph->of_rank)),
        .waits = calloc(waits + 1, sizeof(*graph->waits)),
    };
    if (!memberships || !states || !first_awaited || !graph->processes || !graph->of_rank || !graph->waits)
        return -ENOMEM;

    find_processes(graph, memberships, count);
    find_jobs(graph, memberships, count);
    for (size_t i = 0; i < count; i++)
        add_waits(graph, &memberships[i], stuck_after);
    for (size_t i = 0; i < count; i++)
        match_sends(graph, &memberships[i]);
    find_held(graph, states);
    for (size_t i = 0; i < graph->process_count; i++)
        explain(graph, &graph->processes[i], first_awaited);
    return 0;
}
