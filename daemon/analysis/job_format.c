/* The sentences about a job. */
#include "daemon/analysis/job_format.h"

#include <string.h>

#include "daemon/analysis/format.h"

#define LISTED_RANKS_MAX 8
#define DETAILED_RANKS_MAX 3

static void format_rank(FILE *out, const struct process *process)
{
    fprintf(out, "rank %u", process->view->rank);
    if (!process->view->placed_case)
        fprintf(out, " of group \"%s\"", process->group->name);
}

static void format_process(FILE *out, const struct process *process)
{
    format_rank(out, process);
    fprintf(out, " (pid %u on %s)", process->view->pid, process->view->node);
}

/* Prints what comes before item `index` of `count`. Returns false, having ended the list, at item `most`. */
static bool continue_list(FILE *out, size_t index, size_t count, size_t most)
{
    if (index == most && index < count)
        fprintf(out, " and %zu more", count - index);
    else if (index && index < count)
        fputs(index + 1 == count ? " and " : ", ", out);
    return index < MIN(count, most);
}

static void format_where(FILE *out, const Pb__Finding *group)
{
    if (*group->label)
        fprintf(out, strncmp(group->label, "MPI_COMM_", strlen("MPI_COMM_")) == 0 ? " on %s" : " on \"%s\"",
                group->label);
    else
        fprintf(out, " in group \"%s\"", group->name);
}

/* Prints a wait's call, as in "MPI_Recv from rank 0 (tag 7) on MPI_COMM_WORLD". */
static void format_wait(FILE *out, const struct wait *wait)
{
    const Pb__CallView *call = wait->call;

    if (call->number) {
        format_call(out, call);
        return format_where(out, wait->group);
    }
    fputs(call->collective, out);
    if (call->direction == PB__CALL_VIEW__DIRECTION__NEITHER)
        return;

    fputs(call->direction == PB__CALL_VIEW__DIRECTION__SENDS ? " to " : " from ", out);
    if (wait->peer)
        format_rank(out, wait->peer);
    else
        fputs(call->addressed_case ? "a rank that no node has reported" : "any rank", out);
    if (call->tagged_case)
        fprintf(out, " (tag %u)", call->tag);
    format_where(out, wait->group);
}

static void format_activity(FILE *out, const struct process *process)
{
    if (!process->view->present) {
        fputs("has gone", out);
    } else if (process->blocked_in) {
        fprintf(out, "has waited %s in ", format_elapsed(process->blocked_in->call->age_ms).text);
        format_wait(out, process->blocked_in);
    } else if (process->last_call_ms == UINT64_MAX) {
        fputs("has made no collective call", out);
    } else {
        fprintf(out, "made its last collective call %s ago", format_elapsed(process->last_call_ms).text);
    }
    if (*process->state)
        fprintf(out, ", and its process is %s", process->state);
}

void format_culprits(FILE *out, const struct process *const *culprits, size_t listed, size_t count,
                     size_t waiting, size_t size)
{
    for (size_t i = 0; continue_list(out, i, count, listed); i++)
        (i < DETAILED_RANKS_MAX ? format_process : format_rank)(out, culprits[i]);

    fputs(count == 1 ? " holds up " : " hold up ", out);
    if (waiting + count >= size)
        fputs("everyone", out);
    else if (waiting)
        fprintf(out, "%zu of the other %zu ranks", waiting, size - count);
    else
        fputs("calls that other ranks have posted", out);

    for (size_t i = 0; i < MIN(listed, DETAILED_RANKS_MAX); i++) {
        fputs(i ? "; " : ": ", out);
        if (count == 1)
            fputs("it", out);
        else
            format_rank(out, culprits[i]);
        fputc(' ', out);
        format_activity(out, culprits[i]);
    }
}

void format_cycle(FILE *out, const struct process *const *cycle, size_t listed, size_t count, bool is_certain)
{
    fputs(is_certain ? "a deadlock: " : "ranks wait for one another: ", out);
    for (size_t i = 0; i < listed; i++) {
        const struct process *process = cycle[i];
        fputs(i ? "; " : "", out);
        format_rank(out, process);
        fputs(" is in ", out);
        format_wait(out, process->blocked_in);
        if (process->blocked_in->call->number) {
            fputs(", waiting for ", out);
            format_rank(out, process->blocked_by);
        }
    }
    if (listed < count)
        fprintf(out, "; and %zu more ranks close the cycle", count - listed);
    if (!is_certain)
        fputs("; only another of their threads, or a message that is still on its way, can end this", out);
}

void format_chain_line(FILE *out, const struct wait_graph *graph, const struct process *const *waiting,
                       size_t count)
{
    const struct wait *wait = waiting[0]->blocked_in;
    const Pb__Finding *group = wait->group;
    uint64_t longest = 0;

    for (size_t i = 0; i < count; i++)
        longest = MAX(longest, waiting[i]->blocked_in->call->age_ms);
    for (size_t i = 0; continue_list(out, i, count, LISTED_RANKS_MAX); i++)
        format_rank(out, waiting[i]);
    fprintf(out, count == 1 ? " has waited %s in " : " have waited up to %s in ",
            format_elapsed(longest).text);
    format_wait(out, wait);
    if (!wait->call->number || !waiting[0]->blocked_by)
        return;

    fputs(", for ", out);
    if (wait->kind != WAIT_FOR_ABSENT || !group->n_awaited || group->call->tagged_case)
        return format_rank(out, waiting[0]->blocked_by);
    for (size_t i = 0; continue_list(out, i, group->n_awaited, LISTED_RANKS_MAX); i++)
        format_rank(out, process_of_rank(graph, group, group->awaited[i]->rank));
}
