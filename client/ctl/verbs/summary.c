/* collctl summary: adds up what a job has done on all its nodes. */
#include <string.h>

#include "client/ctl/common/findings.h"
#include "client/ctl/common/inquiry.h"
#include "client/ctl/common/jobs.h"
#include "client/ctl/common/report.h"
#include "proto/base/clock.h"

#define STRAGGLERS_MAX 3
/* A rank that is late for less of the job's time is not worth naming. */
#define LATENESS_PERCENT_MIN 1

static const struct column columns[] = {
    {"name", .format = FORMAT_TEXT},
    {"uid", .format = FORMAT_USER},
    {"slurm_job", NULL, FORMAT_NUMBER, ZERO_ABSENT},
    {"running", "still running", FORMAT_YES_NO, ZERO_BLANK},
    {"ranks", "ranks", .format = FORMAT_NUMBER},
    {"nodes", "nodes", .format = FORMAT_NUMBER},
    {"elapsed_ms", "elapsed", .format = FORMAT_FINE_MILLISECONDS},
    {"calls", "calls, of all ranks", .format = FORMAT_NUMBER},
    {"bytes", "data, of all ranks", .format = FORMAT_BYTES},
    {"collective_ns", "in collectives, per rank", .format = FORMAT_NANOSECONDS},
    {"daemon_cpu_ns", "CPU time of the daemons", .format = FORMAT_NANOSECONDS},
    {"errors", "errors", .format = FORMAT_NUMBER},
    {"first_error", "first error", FORMAT_TEXT, ZERO_ABSENT},
    {0},
};

static const struct column straggler_columns[] = {
    {"rank", "STRAGGLER", .format = FORMAT_NUMBER},
    {"node", "NODE", .format = FORMAT_TEXT},
    {"lateness_ms", "LATE", .format = FORMAT_FINE_MILLISECONDS},
    {0},
};

static int compare_jobs(const void *left, const void *right)
{
    const Pb__JobTotals *a = *(Pb__JobTotals *const *)left, *b = *(Pb__JobTotals *const *)right;
    return ORDER(a->uid, b->uid) ?: ORDER(a->slurm_job, b->slurm_job) ?: strcmp(a->name, b->name);
}

static int compare_lateness(const void *left, const void *right)
{
    const Pb__Straggler *a = *(Pb__Straggler *const *)left, *b = *(Pb__Straggler *const *)right;
    return ORDER(b->lateness_ms, a->lateness_ms) ?: ORDER(a->rank, b->rank);
}

static void add_node(Pb__JobTotals *sum, const Pb__JobTotals *node)
{
    sum->running |= node->running;
    sum->ranks += node->ranks;
    sum->nodes += node->ranks > 0;
    sum->elapsed_ms = MAX(sum->elapsed_ms, node->elapsed_ms);
    sum->calls += node->calls;
    sum->bytes += node->bytes;
    sum->collective_ns += node->collective_ns;
    sum->errors += node->errors;
    if (!*sum->first_error || node->has_mismatch > sum->has_mismatch)
        sum->first_error = node->first_error;
    sum->has_mismatch |= node->has_mismatch;
    sum->daemon_cpu_ns += node->daemon_cpu_ns;
    sum->longest_inside_ms = MAX(sum->longest_inside_ms, node->longest_inside_ms);
    sum->stragglers = must(
        reallocarray(sum->stragglers, sum->n_stragglers + node->n_stragglers + 1, sizeof(*sum->stragglers)));
    for (size_t i = 0; i < node->n_stragglers; i++)
        sum->stragglers[sum->n_stragglers++] = node->stragglers[i];
}

/* A rank is at most as late as others have waited longer than it has. So a delay counts once, however many
 * groups it holds up, and not against the ranks that pass it on. */
static void keep_worst_stragglers(Pb__JobTotals *sum)
{
    const size_t count = MIN(sum->n_stragglers, STRAGGLERS_MAX);

    for (size_t i = 0; i < sum->n_stragglers; i++)
        sum->stragglers[i]->lateness_ms =
            MIN(sum->stragglers[i]->lateness_ms, sum->longest_inside_ms - sum->stragglers[i]->inside_ms);
    qsort(sum->stragglers, sum->n_stragglers, sizeof(*sum->stragglers), compare_lateness);
    for (sum->n_stragglers = 0; sum->n_stragglers < count; sum->n_stragglers++)
        if (100 * sum->stragglers[sum->n_stragglers]->lateness_ms <= LATENESS_PERCENT_MIN * sum->elapsed_ms)
            break;
}

/* The caller frees the result's `stragglers`. */
static Pb__JobTotals add_up(Pb__JobTotals *const *nodes, size_t count)
{
    Pb__JobTotals sum = PB__JOB_TOTALS__INIT;
    sum.name = nodes[0]->name;
    sum.uid = nodes[0]->uid;
    sum.slurm_job = nodes[0]->slurm_job;
    for (size_t i = 0; i < count; i++)
        add_node(&sum, nodes[i]);
    sum.collective_ns /= MAX(sum.ranks, 1);
    keep_worst_stragglers(&sum);
    return sum;
}

static void print_job(const Pb__JobTotals *job, bool is_first)
{
    fputs(is_first ? "" : "\n", stdout);
    print_subject("job", &job->base);
    putchar('\n');
    report_record(columns, (struct row){&job->base, NULL});
    if (job->n_stragglers)
        report_table(straggler_columns, &(const ProtobufCMessage *){&job->base}, 1, "stragglers");
}

static json_t *encode_job(const Pb__JobTotals *job)
{
    json_t *object = report_object(columns, (struct row){&job->base, NULL});
    json_object_set_new(object, "stragglers", report_array(straggler_columns, &job->base, "stragglers"));
    return object;
}

static void show(const Pb__Findings *findings, bool json)
{
    json_t *jobs = json ? must(json_array()) : NULL;

    if (findings->n_totals)
        qsort(findings->totals, findings->n_totals, sizeof(*findings->totals), compare_jobs);
    for (size_t first = 0, end = 0; first < findings->n_totals; first = end) {
        while (end < findings->n_totals &&
               compare_jobs(&findings->totals[first], &findings->totals[end]) == 0)
            end++;
        const Pb__JobTotals job = add_up(findings->totals + first, end - first);
        if (json)
            json_array_append_new(jobs, encode_job(&job));
        else
            print_job(&job, first == 0);
        free(job.stragglers);
    }
    if (json)
        report_json(json_pack("{s:o, s:o, s:b}", "jobs", jobs, "silent", findings_encode_silent(findings),
                              "cut", findings->cut));
}

enum exit_code verb_summary(const struct options *options)
{
    CLEANUP(answer) struct answer answer = {0};
    Pb__Inquiry inquiry;
    const enum exit_code code =
        inquiry_read(options, PB__TOPIC__SUMMARY, &inquiry) ?: inquire(options, &inquiry, &answer);
    if (code)
        return code;

    const Pb__Findings *findings = answer.reply->inquire;
    show(findings, options->json);
    inquiry_warn_of_gaps(findings);
    return findings->n_totals ? EXIT_OK
                              : fail(EXIT_NOT_FOUND, "no node%s knows of a job \"%s\" from the last hour",
                                     findings->n_silent ? " that answers" : "", inquiry.name);
}
