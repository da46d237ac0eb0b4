/* The verbs that have the daemon ask every node: jobs, why, history, stragglers and abort. */
#include "client/ctl/common/findings.h"
#include "client/ctl/common/inquiry.h"
#include "client/ctl/common/jobs.h"
#include "client/ctl/common/report.h"

static void (*const printers[])(const Pb__Findings *findings) = {
    [PB__TOPIC__WHY] = findings_print_why,
    [PB__TOPIC__HISTORY] = findings_print_history,
    [PB__TOPIC__STRAGGLERS] = findings_print_stragglers,
    [PB__TOPIC__ABORT] = findings_print_abort,
};

static bool has_gaps(const Pb__Findings *findings)
{
    return findings->n_silent || findings->cut;
}

/* A node that is silent matters only if it may have ranks that were asked about. */
static enum exit_code outcome_of(const Pb__Inquiry *inquiry, const Pb__Findings *findings)
{
    if (*inquiry->name && !findings->n_groups && !findings->n_jobs)
        return fail(EXIT_NOT_FOUND, "there is no job or group \"%s\"%s", inquiry->name,
                    findings->n_silent ? " on the nodes that answer" : "");

    bool failed = !*inquiry->name && findings->cut;
    for (size_t i = 0; i < findings->n_jobs; i++)
        failed |= findings->jobs[i]->needs_overview && inquiry->topic == PB__TOPIC__WHY;
    for (size_t i = 0; i < findings->n_groups; i++) {
        const Pb__Finding *group = findings->groups[i];
        failed |= group->n_ranks < group->size && has_gaps(findings);
        failed |= group->troubled && inquiry->topic == PB__TOPIC__WHY;
    }
    return failed ? EXIT_FAILED : EXIT_OK;
}

static enum exit_code show(const struct options *options, const Pb__Inquiry *inquiry,
                           const Pb__Findings *findings)
{
    if (options->json)
        report_json(findings_encode(findings, inquiry->topic));
    else if (findings->n_groups || (findings->n_jobs && inquiry->topic == PB__TOPIC__WHY))
        printers[inquiry->topic](findings);
    else if (!*inquiry->name)
        puts(inquiry->topic == PB__TOPIC__WHY && !has_gaps(findings) ? "no groups, so nothing is stuck"
                                                                     : "no groups");
    inquiry_warn_of_gaps(findings);
    return outcome_of(inquiry, findings);
}

static enum exit_code look(const struct options *options, Pb__Topic topic)
{
    CLEANUP(answer) struct answer answer = {0};
    Pb__Inquiry inquiry;
    return inquiry_read(options, topic, &inquiry)
               ?: inquire(options, &inquiry, &answer) ?: show(options, &inquiry, answer.reply->inquire);
}

enum exit_code verb_jobs(const struct options *options)
{
    CLEANUP(answer) struct answer answer = {0};
    Pb__Inquiry inquiry;
    const enum exit_code code =
        inquiry_read(options, PB__TOPIC__WHY, &inquiry) ?: inquire(options, &inquiry, &answer);
    if (code)
        return code;

    const Pb__Findings *findings = answer.reply->inquire;
    if (options->json)
        report_json(json_pack("{s:o, s:o, s:b}", "jobs", jobs_encode(findings, false), "silent",
                              findings_encode_silent(findings), "cut", findings->cut));
    else if (findings->n_jobs || !*inquiry.name)
        jobs_print_table(findings);
    inquiry_warn_of_gaps(findings);
    return findings->n_jobs || !*inquiry.name
               ? EXIT_OK
               : fail(EXIT_NOT_FOUND, "no job \"%s\" is running", inquiry.name);
}

enum exit_code verb_why(const struct options *options)
{
    return look(options, PB__TOPIC__WHY);
}

enum exit_code verb_history(const struct options *options)
{
    return look(options, PB__TOPIC__HISTORY);
}

enum exit_code verb_stragglers(const struct options *options)
{
    return look(options, PB__TOPIC__STRAGGLERS);
}

/* An administrator may mean anyone's group. The daemon aborts only one user's, by default the caller's. */
enum exit_code verb_abort(const struct options *options)
{
    CLEANUP(answer) struct answer answer = {0};
    Pb__Inquiry inquiry;
    enum exit_code code = inquiry_read(options, PB__TOPIC__ABORT, &inquiry);
    if (code == EXIT_OK && !inquiry.owner_case)
        code = inquiry_find_owner(options, &inquiry, &answer);
    if (code == EXIT_OK)
        code = inquire(options, &inquiry, &answer);
    return code ?: show(options, &inquiry, answer.reply->inquire);
}
