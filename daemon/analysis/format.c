/* The phrases of a finding's summary. */
#include "daemon/analysis/format.h"

#include <inttypes.h>

#include "daemon/group/name.h"
#include "proto/shm/group_shm.h"

#define LISTED_RANKS_MAX 12
#define DETAILED_RANKS_MAX 4
#define SILENT_NODES_MAX 3

struct duration_text format_elapsed(uint64_t milliseconds)
{
    struct duration_text words;
    const uint64_t seconds = milliseconds / 1000, minutes = seconds / 60;

    if (!seconds)
        snprintf(words.text, sizeof(words.text), "%" PRIu64 " ms", milliseconds);
    else if (minutes < 2)
        snprintf(words.text, sizeof(words.text), "%" PRIu64 ".%" PRIu64 " s", seconds,
                 milliseconds / 100 % 10);
    else if (minutes < 120)
        snprintf(words.text, sizeof(words.text), "%" PRIu64 " min %" PRIu64 " s", minutes, seconds % 60);
    else
        snprintf(words.text, sizeof(words.text), "%" PRIu64 " h %" PRIu64 " min", minutes / 60, minutes % 60);
    return words;
}

void format_call(FILE *out, const Pb__CallView *call)
{
    fprintf(out, "%s #%" PRIu64, call->collective, call->number);
    if (call->bad)
        fputs(" (with a bad argument)", out);
    if (!*call->type && !call->rooted_case)
        return;

    fputs(" (", out);
    if (call->counted_case)
        fprintf(out, "%" PRIu64 " ", call->count);
    fputs(call->type, out);
    if (*call->op)
        fprintf(out, ", %s", call->op);
    if (call->rooted_case)
        fprintf(out, "%sroot %u", *call->type ? ", " : "", call->root);
    fputc(')', out);
}

/* Prints the ranks in [first, end) while the list has room. `*listed` counts all ranks so far, printed or
 * not. */
static void list_ranks(FILE *out, uint32_t first, uint32_t end, size_t *listed)
{
    for (; first < end && *listed < LISTED_RANKS_MAX; first++)
        fprintf(out, "%srank %u", (*listed)++ ? ", " : "", first);
    *listed += first < end ? end - first : 0;
}

static void end_list(FILE *out, size_t listed)
{
    if (listed > LISTED_RANKS_MAX)
        fprintf(out, " and %zu more", listed - LISTED_RANKS_MAX);
}

void format_ranks(FILE *out, Pb__RankView *const *ranks, size_t count)
{
    size_t listed = 0;
    for (size_t i = 0; i < count; i++)
        list_ranks(out, ranks[i]->rank, ranks[i]->rank + 1, &listed);
    end_list(out, listed);
}

void format_missing_ranks(FILE *out, const Pb__Finding *finding)
{
    size_t listed = 0;
    uint32_t next = 0;
    for (size_t i = 0; i < finding->n_ranks; i++) {
        list_ranks(out, next, finding->ranks[i]->rank, &listed);
        next = finding->ranks[i]->rank + 1;
    }
    list_ranks(out, next, finding->size, &listed);
    end_list(out, listed);
}

static void format_last_call(FILE *out, const Pb__RankView *rank)
{
    if (!rank->n_calls)
        return (void)fputs("it has made no call", out);
    const Pb__CallView *last = rank->calls[rank->n_calls - 1];
    fprintf(out, "its last call was %s #%" PRIu64 ", %s ago", last->collective, last->number,
            format_elapsed(last->age_ms).text);
}

static void format_delay(FILE *out, const Pb__RankView *rank, uint64_t call)
{
    fprintf(out, "%s, which has %s (", rank_name(rank->rank, rank->pid, rank->node).text,
            rank->posted < call ? "not arrived" : "stopped in mid-call");
    format_last_call(out, rank);
    if (*rank->process)
        fprintf(out, "; its process is %s", rank->process);
    fputc(')', out);
}

void format_awaited(FILE *out, const Pb__Finding *finding)
{
    const size_t detailed = MIN(finding->n_awaited, DETAILED_RANKS_MAX);
    for (size_t i = 0; i < detailed; i++) {
        fputs(i ? ", and for " : "", out);
        format_delay(out, finding->awaited[i], finding->call->number);
    }
    if (detailed < finding->n_awaited) {
        fputs(", and for ", out);
        format_ranks(out, finding->awaited + detailed, finding->n_awaited - detailed);
    }
}

void format_message(FILE *out, const Pb__RankView *rank, const Pb__RankView *peer, bool stuck)
{
    const Pb__CallView *message = rank->message;

    fprintf(out, "rank %u's %s (", rank->rank, message->collective);
    if (message->counted_case)
        fprintf(out, "%" PRIu64 " %s, ", message->count, message->type);
    fprintf(out, stuck ? "tag %u) has been stuck for %s, waiting for " : "tag %u) has waited %s for ",
            message->tag, format_elapsed(message->age_ms).text);
    if (peer)
        fputs(rank_name(peer->rank, peer->pid, peer->node).text, out);
    else if (message->addressed_case)
        fprintf(out, "rank %u", message->peer);
    else
        fputs("any rank", out);
    if (peer && *peer->process)
        fprintf(out, ", whose process is %s", peer->process);
}

bool format_survivors_awaited(FILE *out, const Pb__Finding *shrink, const Pb__Finding *parent)
{
    size_t come = 0, awaited = 0;

    for (size_t i = 0; i < parent->n_ranks; i++) {
        const Pb__RankView *rank = parent->ranks[i];
        while (come < shrink->n_ranks && shrink->ranks[come]->rank < rank->rank)
            come++;
        if (!rank->present || (come < shrink->n_ranks && shrink->ranks[come]->rank == rank->rank) ||
            awaited++ >= DETAILED_RANKS_MAX)
            continue;

        fprintf(out, "%s for %s", awaited > 1 ? ", and" : "",
                rank_name(rank->rank, rank->pid, rank->node).text);
        if (*rank->process)
            fprintf(out, ", whose process is %s", rank->process);
    }
    if (awaited > DETAILED_RANKS_MAX)
        fprintf(out, ", and for %zu more", awaited - DETAILED_RANKS_MAX);
    return awaited;
}

void format_silent_nodes(FILE *out, Pb__Silence *const *silent, size_t count)
{
    for (size_t i = 0; i < MIN(count, SILENT_NODES_MAX); i++)
        fprintf(out, "%s%s", i ? ", " : count > 1 ? "; nodes " : "; node ", silent[i]->node);
    if (count > SILENT_NODES_MAX)
        fprintf(out, " and %zu more", count - SILENT_NODES_MAX);
    if (count)
        fputs(count > 1 ? " do not answer" : " does not answer", out);
}
