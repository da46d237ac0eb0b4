/* The verbs that have the daemon ask every node: why, history, stragglers and abort. */
#include <pwd.h>

#include "client/ctl/ask.h"
#include "client/ctl/findings.h"
#include "client/ctl/report.h"
#include "proto/base/quantity.h"

#define SILENT_NODES_MAX 8

static void (*const printers[])(const Pb__Findings *findings) = {
    [PB__TOPIC__WHY] = findings_print_why,
    [PB__TOPIC__HISTORY] = findings_print_history,
    [PB__TOPIC__STRAGGLERS] = findings_print_stragglers,
    [PB__TOPIC__ABORT] = findings_print_abort,
};

static void set_owner(Pb__Inquiry *inquiry, uint32_t uid)
{
    inquiry->owner_case = PB__INQUIRY__OWNER_UID;
    inquiry->uid = uid;
}

static enum outcome read_inquiry(const struct options *options, Pb__Topic topic, Pb__Inquiry *inquiry)
{
    pb__inquiry__init(inquiry);
    inquiry->topic = topic;
    inquiry->calls = (uint32_t)options->calls;
    inquiry->name = options->operands[0] ?: "";
    if (options->operands[0] && !*inquiry->name)
        return fail(OUTCOME_USAGE, "a group's name cannot be empty");
    if (!options->user)
        return OUTCOME_OK;

    long uid;
    const struct passwd *user;
    if (parse_integer(options->user, 0, UINT32_MAX, &uid) == 0)
        set_owner(inquiry, (uint32_t)uid);
    else if ((user = getpwnam(options->user)))
        set_owner(inquiry, user->pw_uid);
    else
        return fail(OUTCOME_USAGE, "there is no user \"%s\"", options->user);
    return OUTCOME_OK;
}

static enum outcome inquire(const struct options *options, Pb__Inquiry *inquiry, struct answer *answer)
{
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = PB__REQUEST__KIND_INQUIRE;
    request.inquire = inquiry;
    const enum outcome outcome = ask_further(options->socket, request, ASK_PATIENCE, answer);
    return outcome ? fail(outcome, "%s", answer->error) : OUTCOME_OK;
}

static void warn_of_gaps(const Pb__Findings *findings)
{
    fflush(stdout);
    for (size_t i = 0; i < MIN(findings->n_silent, SILENT_NODES_MAX); i++)
        fail(OUTCOME_FAILED, "node %s does not answer: %s", findings->silent[i]->node,
             findings->silent[i]->error);
    if (findings->n_silent > SILENT_NODES_MAX)
        fail(OUTCOME_FAILED, "nor do %zu more, which --json lists", findings->n_silent - SILENT_NODES_MAX);
    if (findings->cut)
        fail(OUTCOME_FAILED,
             "there is too much to tell, and some is left out: name one group, or fewer calls");
}

static bool has_gaps(const Pb__Findings *findings)
{
    return findings->n_silent || findings->cut;
}

/* A node that is silent matters only if it may have ranks that were asked about. */
static enum outcome outcome_of(const Pb__Inquiry *inquiry, const Pb__Findings *findings)
{
    if (*inquiry->name && !findings->n_groups)
        return fail(OUTCOME_NOT_FOUND, "there is no group \"%s\"%s", inquiry->name,
                    findings->n_silent ? " on the nodes that answer" : "");

    bool failed = !*inquiry->name && has_gaps(findings);
    for (size_t i = 0; i < findings->n_groups; i++) {
        const Pb__Finding *group = findings->groups[i];
        failed |= group->n_ranks < group->size && has_gaps(findings);
        failed |= group->troubled && inquiry->topic == PB__TOPIC__WHY;
    }
    return failed ? OUTCOME_FAILED : OUTCOME_OK;
}

static enum outcome show(const struct options *options, const Pb__Inquiry *inquiry,
                         const Pb__Findings *findings)
{
    if (options->json)
        report_json(findings_encode(findings, inquiry->topic));
    else if (findings->n_groups)
        printers[inquiry->topic](findings);
    else if (!*inquiry->name)
        puts(inquiry->topic == PB__TOPIC__WHY && !has_gaps(findings) ? "no groups, so nothing is stuck"
                                                                     : "no groups");
    warn_of_gaps(findings);
    return outcome_of(inquiry, findings);
}

static enum outcome look(const struct options *options, Pb__Topic topic)
{
    CLEANUP(answer) struct answer answer = {0};
    Pb__Inquiry inquiry;
    return read_inquiry(options, topic, &inquiry)
               ?: inquire(options, &inquiry, &answer) ?: show(options, &inquiry, answer.reply->inquire);
}

enum outcome verb_why(const struct options *options)
{
    return look(options, PB__TOPIC__WHY);
}

enum outcome verb_history(const struct options *options)
{
    return look(options, PB__TOPIC__HISTORY);
}

enum outcome verb_stragglers(const struct options *options)
{
    return look(options, PB__TOPIC__STRAGGLERS);
}

/* An administrator may mean anyone's group. The daemon aborts only one user's, by default the caller's. */
static enum outcome find_owner(const struct options *options, Pb__Inquiry *inquiry, struct answer *answer)
{
    if (inquiry->owner_case)
        return OUTCOME_OK;
    Pb__Inquiry census = *inquiry;
    census.topic = PB__TOPIC__WHY;
    const enum outcome outcome = inquire(options, &census, answer);

    for (size_t i = 0; !outcome && i < answer->reply->inquire->n_groups; i++) {
        const Pb__Finding *group = answer->reply->inquire->groups[i];
        if (group->ending_case)
            continue;
        if (inquiry->owner_case && inquiry->uid != group->uid)
            return fail(OUTCOME_USAGE, "users %u and %u both have a group \"%s\": say whose, with --user",
                        inquiry->uid, group->uid, group->name);
        set_owner(inquiry, group->uid);
    }
    return outcome;
}

enum outcome verb_abort(const struct options *options)
{
    CLEANUP(answer) struct answer answer = {0};
    Pb__Inquiry inquiry;
    const enum outcome outcome = read_inquiry(options, PB__TOPIC__ABORT, &inquiry)
                                     ?: find_owner(options, &inquiry, &answer) ?: inquire(options, &inquiry, &answer);
    return outcome ?: show(options, &inquiry, answer.reply->inquire);
}
