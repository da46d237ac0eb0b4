/* Prints the results of an inquiry. The daemon has already made all of their text safe to print. */
#include "client/ctl/common/findings.h"

#include <inttypes.h>
#include <string.h>

#include "client/ctl/common/jobs.h"
#include "client/ctl/common/report.h"
#include "client/ctl/common/verb.h"

#define LISTED_MAX 32
/* The daemon's summary names at most this many ranks. */
#define SUMMARISED_MAX 4

static const struct column group_columns[] = {
    {"name", .format = FORMAT_TEXT},           {"uid", .format = FORMAT_USER},
    {"generation", .format = FORMAT_ID},       {"size", .format = FORMAT_NUMBER},
    {"age_ms", .format = FORMAT_NUMBER},       {"ended_ms", .format = FORMAT_NUMBER},
    {"state", .format = FORMAT_TEXT},          {"summary", .format = FORMAT_TEXT},
    {"cause", .format = FORMAT_TEXT},          {"waited_ms", .format = FORMAT_NUMBER},
    {"job", NULL, FORMAT_TEXT, ZERO_ABSENT},   {"slurm_job", NULL, FORMAT_NUMBER, ZERO_ABSENT},
    {"label", NULL, FORMAT_TEXT, ZERO_ABSENT}, {0},
};

static const struct column rank_columns[] = {
    {"rank", "RANK", .format = FORMAT_NUMBER},
    {"node", "NODE", .format = FORMAT_TEXT},
    {"pid", "PID", .format = FORMAT_NUMBER},
    {"posted", "LAST-CALL", .format = FORMAT_NUMBER},
    {"process", "PROCESS", FORMAT_TEXT, ZERO_ABSENT},
    {"job_rank", .format = FORMAT_NUMBER},
    {"present", .format = FORMAT_YES_NO},
    {"lateness_ms", .format = FORMAT_NUMBER},
    {"lateness_percent", .format = FORMAT_NUMBER},
    {0},
};

static const struct column straggler_columns[] = {
    {"rank", "RANK", .format = FORMAT_NUMBER},
    {"node", "NODE", .format = FORMAT_TEXT},
    {"pid", "PID", .format = FORMAT_NUMBER},
    {"posted", "CALLS", .format = FORMAT_NUMBER},
    {"lateness_ms", "LATE", .format = FORMAT_FINE_MILLISECONDS},
    {"lateness_percent", "SHARE", .format = FORMAT_PERCENT},
    {0},
};

#define RANK_COLUMNS 3 /* the leading columns of call_columns, which only the table uses */
static const struct column call_columns[] = {
    {"rank", "RANK", .format = FORMAT_NUMBER},
    {"node", "NODE", .format = FORMAT_TEXT},
    {"pid", "PID", .format = FORMAT_NUMBER},
    {"number", "CALL", .format = FORMAT_NUMBER},
    {"collective", "COLLECTIVE", .format = FORMAT_TEXT},
    {"count", "COUNT", .format = FORMAT_NUMBER},
    {"type", "TYPE", FORMAT_TEXT, ZERO_ABSENT},
    {"op", "OP", FORMAT_TEXT, ZERO_ABSENT},
    {"root", "ROOT", .format = FORMAT_NUMBER},
    {"bad", "BAD-ARGUMENT", FORMAT_YES_NO, ZERO_BLANK},
    {"age_ms", "AGE", .format = FORMAT_FINE_MILLISECONDS},
    {"finished", "FINISHED", .format = FORMAT_YES_NO},
    {0},
};

static const struct column message_columns[] = {
    {"collective", .format = FORMAT_TEXT},
    {"count", .format = FORMAT_NUMBER},
    {"type", NULL, FORMAT_TEXT, ZERO_ABSENT},
    {"peer", .format = FORMAT_NUMBER},
    {"tag", .format = FORMAT_NUMBER},
    {"age_ms", .format = FORMAT_NUMBER},
    {0},
};

static const struct column silence_columns[] = {
    {"node", .format = FORMAT_TEXT},
    {"error", .format = FORMAT_TEXT},
    {0},
};

static int compare_lateness(const void *left, const void *right)
{
    const Pb__RankView *a = *(Pb__RankView *const *)left, *b = *(Pb__RankView *const *)right;
    return ORDER(b->lateness_ms, a->lateness_ms) ?: ORDER(a->rank, b->rank);
}

static void put_worst_first(const Pb__Finding *group)
{
    qsort(group->ranks, group->n_ranks, sizeof(*group->ranks), compare_lateness);
}

static json_t *encode_rank(const Pb__RankView *rank)
{
    json_t *object = report_object(rank_columns, (struct row){&rank->base, NULL});
    json_object_set_new(object, "calls", report_array(call_columns + RANK_COLUMNS, &rank->base, "calls"));
    json_object_set_new(object, "message",
                        rank->message
                            ? report_object(message_columns, (struct row){&rank->message->base, NULL})
                            : json_null());
    return object;
}

static json_t *encode_awaited(const Pb__Finding *group)
{
    json_t *array = must(json_array());
    for (size_t i = 0; group->call && i < group->n_awaited; i++) {
        json_t *rank = encode_rank(group->awaited[i]);
        const bool arrived = !group->call->tagged_case && group->awaited[i]->posted >= group->call->number;
        json_object_set_new(rank, "reason", json_string(arrived ? "stopped in mid-call" : "not arrived"));
        json_array_append_new(array, rank);
    }
    return array;
}

static json_t *encode_missing(const Pb__Finding *group)
{
    json_t *array = must(json_array());
    for (uint32_t rank = 0, next = 0; rank < group->size; rank++) {
        while (next < group->n_ranks && group->ranks[next]->rank < rank)
            next++;
        if (next == group->n_ranks || group->ranks[next]->rank != rank)
            json_array_append_new(array, must(json_integer(rank)));
    }
    return array;
}

static json_t *encode_group(const Pb__Finding *group, Pb__Topic topic)
{
    json_t *object = report_object(group_columns, (struct row){&group->base, NULL});
    json_object_set_new(
        object, "call",
        group->call ? report_object(call_columns + RANK_COLUMNS, (struct row){&group->call->base, NULL})
                    : json_null());
    json_object_set_new(object, "awaited", encode_awaited(group));
    json_object_set_new(object, "missing", encode_missing(group));

    json_t *ranks = must(json_array());
    if (topic == PB__TOPIC__STRAGGLERS)
        put_worst_first(group);
    for (size_t i = 0; i < group->n_ranks; i++)
        json_array_append_new(ranks, encode_rank(group->ranks[i]));
    json_object_set_new(object, "ranks", ranks);
    return object;
}

json_t *findings_encode_silent(const Pb__Findings *findings)
{
    return report_array(silence_columns, &findings->base, "silent");
}

json_t *findings_encode(const Pb__Findings *findings, Pb__Topic topic)
{
    json_t *groups = must(json_array());
    for (size_t i = 0; i < findings->n_groups; i++)
        json_array_append_new(groups, encode_group(findings->groups[i], topic));
    json_t *object = must(json_pack("{s:o, s:o, s:b}", "groups", groups, "silent",
                                    findings_encode_silent(findings), "cut", findings->cut));
    if (topic == PB__TOPIC__WHY)
        json_object_set_new(object, "jobs", jobs_encode(findings, true));
    return object;
}

static void print_name(const Pb__Finding *group)
{
    print_subject("group", &group->base);
    if (*group->label)
        printf(", communicator \"%s\"", group->label);
}

static void print_summary(const Pb__Finding *group)
{
    print_name(group);
    printf(": %s\n", group->summary);
}

/* Prints a table of at most LISTED_MAX ranks. */
static void print_ranks(const struct column *columns, Pb__RankView **ranks, size_t count)
{
    Pb__Finding list = PB__FINDING__INIT;
    list.ranks = ranks;
    list.n_ranks = MIN(count, LISTED_MAX);
    report_table(columns, &(const ProtobufCMessage *){&list.base}, 1, "ranks");
    if (count > LISTED_MAX)
        printf("and %zu more ranks, which --json lists\n", count - LISTED_MAX);
}

static bool is_of_job(const Pb__Finding *group, const Pb__Job *job)
{
    return group->uid == job->uid && strcmp(group->job, job->name) == 0;
}

static const Pb__Job *find_job(const Pb__Findings *findings, const Pb__Finding *group)
{
    for (size_t i = 0; i < findings->n_jobs; i++)
        if (is_of_job(group, findings->jobs[i]))
            return findings->jobs[i];
    return NULL;
}

/* A job's overview takes the place of its groups' summaries, which number the ranks differently. Those of
 * broken groups and of the job's own group stay. */
static void print_trouble(const Pb__Findings *findings, const Pb__Finding *group)
{
    const Pb__Job *job = find_job(findings, group);
    const bool is_covered = job && job->needs_overview;
    if (is_covered && !*group->cause && strcmp(group->name, job->name) != 0)
        return;

    print_summary(group);
    if (group->n_awaited > SUMMARISED_MAX)
        print_ranks(rank_columns, group->awaited, group->n_awaited);
    if (job && !is_covered && job->groups == 1)
        job_print_sites(job);
}

static void print_healthy(const Pb__Findings *findings)
{
    size_t count = 0;
    for (size_t i = 0; i < findings->n_groups; i++) {
        const Pb__Finding *group = findings->groups[i];
        const Pb__Job *job = group->troubled ? NULL : find_job(findings, group);
        if (!group->troubled && !(job && job->needs_overview) && count++ < LISTED_MAX)
            print_summary(group);
    }
    if (count > LISTED_MAX)
        printf("nothing is stuck in %zu more groups, which --json lists\n", count - LISTED_MAX);
}

/* Trouble comes first, so that the first line is a root cause. */
void findings_print_why(const Pb__Findings *findings)
{
    for (size_t i = 0; i < findings->n_jobs; i++)
        if (findings->jobs[i]->needs_overview || !findings->n_groups)
            job_print_overview(findings->jobs[i]);
    for (size_t i = 0; i < findings->n_groups; i++)
        if (findings->groups[i]->troubled)
            print_trouble(findings, findings->groups[i]);
    print_healthy(findings);
}

static void print_heading(const Pb__Findings *findings, size_t index)
{
    const Pb__Finding *group = findings->groups[index];
    if (index)
        putchar('\n');
    print_name(group);
    if (group->generation)
        printf(", generation %016" PRIx64, group->generation);
    printf(": %s\n", group->summary);
}

void findings_print_history(const Pb__Findings *findings)
{
    for (size_t i = 0; i < findings->n_groups; i++) {
        const Pb__Finding *group = findings->groups[i];
        size_t idle = 0;

        print_heading(findings, i);
        if (!group->generation)
            continue;
        report_table(call_columns, (const ProtobufCMessage *const *)group->ranks, group->n_ranks, "calls");
        for (Pb__RankView **rank = group->ranks; rank < group->ranks + group->n_ranks; rank++)
            if (!(*rank)->posted && idle++ < LISTED_MAX)
                printf("rank %u (pid %u on %s) has made no call\n", (*rank)->rank, (*rank)->pid,
                       (*rank)->node);
        if (idle > LISTED_MAX)
            printf("nor have %zu more ranks, which --json lists\n", idle - LISTED_MAX);
    }
}

void findings_print_stragglers(const Pb__Findings *findings)
{
    for (size_t i = 0; i < findings->n_groups; i++) {
        const Pb__Finding *group = findings->groups[i];
        print_heading(findings, i);
        put_worst_first(group);
        if (group->generation)
            print_ranks(straggler_columns, group->ranks, group->n_ranks);
    }
}

void findings_print_abort(const Pb__Findings *findings)
{
    for (size_t i = 0; i < findings->n_groups; i++) {
        fputs(findings->groups[i]->generation ? "aborted " : "aborted the join of ", stdout);
        print_name(findings->groups[i]);
        putchar('\n');
    }
}
