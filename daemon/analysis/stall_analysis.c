/* Decides whether a group is stuck, and which ranks it is waiting for. */
#include "daemon/analysis/stall_analysis.h"

#include <errno.h>
#include <string.h>

#include "daemon/analysis/format.h"

#define LISTED_MESSAGES_MAX 8

enum state {
    STATE_JOINING,
    STATE_RUNNING,
    STATE_PAUSED,
    STATE_CLOSING,
    STATE_ENDED,
    STATE_STUCK, /* from here on, something is wrong */
    STATE_BROKEN,
    STATE_UNKNOWN,
};

static const char *const state_names[] = {
    [STATE_JOINING] = "joining", [STATE_RUNNING] = "running", [STATE_CLOSING] = "closing",
    [STATE_ENDED] = "ended",     [STATE_STUCK] = "stuck",     [STATE_BROKEN] = "broken",
    [STATE_UNKNOWN] = "unknown", [STATE_PAUSED] = "paused",
};

/* Returns the lowest-numbered call that a rank waits in, among either the stopped ranks or the others. Of
 * several ranks in that call, the earliest post is returned. */
static Pb__CallView *first_call(const Pb__Finding *finding, bool stopped)
{
    Pb__CallView *first = NULL;
    for (size_t i = 0; i < finding->n_ranks; i++) {
        Pb__CallView *call = finding->ranks[i]->waits_in;
        if (call && finding->ranks[i]->stopped == stopped &&
            (!first || call->number < first->number ||
             (call->number == first->number && call->age_ms > first->age_ms)))
            first = call;
    }
    return first;
}

static void find_awaited(Pb__Finding *finding)
{
    /* Prefer running ranks: they may have finished the call that a rank was stopped in, and be waiting for
     * that rank in the next. */
    const Pb__CallView *call = finding->call = first_call(finding, false) ?: first_call(finding, true);
    if (!call)
        return;

    finding->waited_ms = call->age_ms;
    for (size_t i = 0; i < finding->n_ranks; i++) {
        Pb__RankView *rank = finding->ranks[i];
        if (rank->posted < call->number || (rank->stopped && rank->waits_in))
            finding->awaited[finding->n_awaited++] = rank;
        /* A rank that is working through calls which the others posted long ago is slow, not stuck. */
        if (rank->posted < call->number && rank->n_calls)
            finding->waited_ms = MIN(finding->waited_ms, rank->calls[rank->n_calls - 1]->age_ms);
    }
}

static int compare_rank(const void *rank, const void *view)
{
    return ORDER(*(const uint32_t *)rank, (*(Pb__RankView *const *)view)->rank);
}

Pb__RankView *const *finding_find_rank(const Pb__Finding *finding, uint32_t rank)
{
    return bsearch(&rank, finding->ranks, finding->n_ranks, sizeof(*finding->ranks), compare_rank);
}

int finding_compare_importance(const Pb__Finding *a, const Pb__Finding *b)
{
    return ORDER(b->size, a->size) ?: ORDER(!a->generation, !b->generation) ?: ORDER(strlen(a->name), strlen(b->name))
               ?: strcmp(a->name, b->name) ?: ORDER(a, b);
}

bool finding_is_stuck_in_collective(const Pb__Finding *finding)
{
    return finding->state == state_names[STATE_STUCK] && finding->call && !finding->call->tagged_case;
}

/* Returns the rank that a send or receive names, or NULL if there is none or no node has reported it. */
static Pb__RankView *peer_of(const Pb__Finding *finding, const Pb__CallView *message)
{
    Pb__RankView *const *found = finding_find_rank(finding, message->peer);
    return found && message->addressed_case ? *found : NULL;
}

/* A message that both ends have posted is under way, unless a process is stopped. */
static bool waits_for_peer(const Pb__Finding *finding, const Pb__RankView *rank)
{
    const Pb__CallView *own = rank->message;
    const Pb__RankView *peer = own ? peer_of(finding, own) : NULL;
    const Pb__CallView *theirs = peer ? peer->message : NULL;
    return own &&
           !(theirs && theirs->addressed_case && theirs->peer == rank->rank && theirs->tag == own->tag &&
             strcmp(theirs->collective, own->collective) != 0 && strcmp(peer->process, "stopped") != 0);
}

/* The oldest send or receive stands for the group, unless a collective is overdue or has waited longer. */
static void find_awaited_peer(Pb__Finding *finding, const struct evidence *evidence)
{
    if (finding->n_awaited && finding->waited_ms >= (uint64_t)(evidence->stuck_after / MILLISECOND))
        return;

    for (size_t i = 0; i < finding->n_ranks; i++) {
        Pb__CallView *message = finding->ranks[i]->message;
        if (!waits_for_peer(finding, finding->ranks[i]) ||
            (finding->call && message->age_ms <= finding->waited_ms))
            continue;
        finding->call = message;
        finding->waited_ms = message->age_ms;
        finding->awaited[0] = peer_of(finding, message);
        finding->n_awaited = finding->awaited[0] != NULL;
    }
}

static enum state state_of(const Pb__Finding *finding, bool failed, const struct evidence *evidence)
{
    const bool overdue = finding->waited_ms >= (uint64_t)(evidence->stuck_after / MILLISECOND);
    /* Ranks create and free a communicator at different times, and a record shows only those that have it
     * now. */
    const bool incomplete = finding->n_ranks < finding->size &&
                            (finding->source == PB__SOURCE__GROUP || !strchr(finding->name, '/'));

    if (!finding->generation)
        return overdue ? STATE_STUCK : STATE_JOINING;
    if (finding->call && overdue &&
        (finding->n_awaited || finding->call->tagged_case || (incomplete && evidence->silent_count)))
        return STATE_STUCK;
    if (finding->paused && !*finding->cause)
        return STATE_PAUSED;
    if (failed)
        return STATE_BROKEN;
    if (*finding->cause)
        return finding->ending_case ? STATE_ENDED : STATE_CLOSING;
    return incomplete && (evidence->silent_count || evidence->cut) ? STATE_UNKNOWN : STATE_RUNNING;
}

static void format_join(FILE *out, const Pb__Finding *finding, const Pb__Finding *parent)
{
    const bool shrinking = finding->shrinks;
    fprintf(out, "the %s has waited %s", shrinking ? "shrink" : "join",
            format_elapsed(finding->waited_ms).text);
    if (!(parent && format_survivors_awaited(out, finding, parent)) && finding->n_ranks < finding->size) {
        fputs(shrinking ? " for whichever are alive of " : " for ", out);
        format_missing_ranks(out, finding);
    }
    fputs("; ", out);
    format_ranks(out, finding->ranks, finding->n_ranks);
    fputs(finding->n_ranks == 1 ? " has come" : " have come", out);
}

static void format_wait(FILE *out, const Pb__Finding *finding, bool stuck)
{
    format_call(out, finding->call);
    fprintf(out,
            stuck                ? " has been stuck for %s"
            : finding->n_awaited ? " has waited %s"
                                 : " has been under way for %s",
            format_elapsed(finding->waited_ms).text);
    if (finding->n_awaited) {
        fputs(stuck ? ", waiting for " : " for ", out);
        format_awaited(out, finding);
    }
}

/* Lists the sends and receives that wait. Unless one of them stands for the group, they follow other text. */
static void format_messages(FILE *out, const Pb__Finding *finding, bool stuck)
{
    size_t count = 0;
    for (size_t i = 0; i < finding->n_ranks; i++) {
        const Pb__RankView *rank = finding->ranks[i];
        if (!waits_for_peer(finding, rank) || count++ >= LISTED_MESSAGES_MAX)
            continue;
        fputs(count > 1 || !finding->call->tagged_case ? "; " : "", out);
        format_message(out, rank, peer_of(finding, rank->message), stuck && rank->message == finding->call);
    }
    if (count > LISTED_MESSAGES_MAX)
        fprintf(out, "; %zu more ranks wait in a send or a receive", count - LISTED_MESSAGES_MAX);
}

static void format_ending(FILE *out, const Pb__Finding *finding, enum state state)
{
    if (finding->ending_case)
        fprintf(out, "it ended %s ago%s: ", format_elapsed(finding->ended_ms).text,
                state == STATE_BROKEN ? ", broken" : "");
    else
        fputs(state == STATE_BROKEN ? "it is broken: " : "it is closing: ", out);
    fputs(state == STATE_ENDED ? "all its ranks have left" : finding->cause, out);
}

static void format_group(FILE *out, const Pb__Finding *finding, enum state state)
{
    if (state == STATE_PAUSED)
        fputs("it is paused while a node's daemon restarts or a link is down; ", out);
    if (state != STATE_STUCK && *finding->cause) {
        format_ending(out, finding, state);
    } else if (finding->call) {
        if (!finding->call->tagged_case)
            format_wait(out, finding, state == STATE_STUCK);
        format_messages(out, finding, state == STATE_STUCK);
    } else {
        fputs("no rank waits in a call", out);
    }

    if (finding->n_ranks < finding->size) {
        fputs("; nothing is known of ", out);
        format_missing_ranks(out, finding);
    }
}

int analyze_finding(Pb__Finding *finding, const Pb__Finding *parent, const struct evidence *evidence)
{
    if (finding->generation)
        find_awaited(finding);
    else
        finding->waited_ms = finding->age_ms;
    find_awaited_peer(finding, evidence);
    const enum state state = state_of(finding, finding->troubled, evidence);
    finding->state = (char *)state_names[state];
    finding->troubled = state >= STATE_STUCK;

    CLEANUP(free) char *summary = NULL;
    size_t size;
    FILE *out = open_memstream(&summary, &size);
    if (!out)
        return -ENOMEM;
    if (state < STATE_ENDED)
        fputs("nothing is stuck: ", out);
    if (finding->generation)
        format_group(out, finding, state);
    else
        format_join(out, finding, parent);
    if (finding->n_ranks < finding->size)
        format_silent_nodes(out, evidence->silent, evidence->silent_count);
    if (fclose(out) != 0 || !summary)
        return -ENOMEM;
    finding->summary = TAKE(summary);
    return 0;
}
