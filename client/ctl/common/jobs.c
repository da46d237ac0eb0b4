/* Prints the jobs in an inquiry's findings. */
#include "client/ctl/common/jobs.h"

#include <inttypes.h>

#include "client/ctl/common/report.h"
#include "client/ctl/common/site.h"
#include "client/ctl/common/verb.h"

/* Finding a site's name runs a program, and reads a file that may be large. */
#define SITES_MAX 3

static const struct column job_columns[] = {
    {"name", "NAME", .format = FORMAT_TEXT},
    {"uid", "USER", .format = FORMAT_USER},
    {"slurm_job", "SLURM-JOB", FORMAT_NUMBER, ZERO_ABSENT},
    {"mode", "MODE", .format = FORMAT_TEXT},
    {"state", "STATE", .format = FORMAT_STATE},
    {"size", "RANKS", .format = FORMAT_NUMBER},
    {"nodes", "NODES", .format = FORMAT_NUMBER},
    {"groups", "GROUPS", .format = FORMAT_NUMBER},
    {"age_ms", "AGE", .format = FORMAT_MILLISECONDS},
    {"summary", .format = FORMAT_TEXT},
    {0},
};

static const struct column culprit_columns[] = {
    {"rank", .format = FORMAT_NUMBER},
    {"pid", .format = FORMAT_NUMBER},
    {"node", .format = FORMAT_TEXT},
    {0},
};

static json_t *text_or_null(const char *text)
{
    return *text ? format_text(text) : json_null();
}

static json_t *encode_site(const Pb__Job *job, size_t index)
{
    const Pb__Site *site = job->culprits[index]->site;
    if (!site)
        return json_null();

    const struct site_name name =
        index < SITES_MAX ? site_resolve(site, job->uid) : (struct site_name){"", ""};
    return must(json_pack("{s:o, s:o, s:o, s:o}", "file", format_text(site->file), "address",
                          json_sprintf("%#" PRIx64, site->address), "function", text_or_null(name.function),
                          "line", text_or_null(name.line)));
}

static void add_causes(json_t *object, const Pb__Job *job)
{
    json_t *chain = must(json_array()), *culprits = report_array(culprit_columns, &job->base, "culprits");

    for (size_t i = 0; i < job->n_chain; i++)
        json_array_append_new(chain, format_text(job->chain[i]));
    for (size_t i = 0; i < job->n_culprits; i++)
        json_object_set_new(json_array_get(culprits, i), "site", encode_site(job, i));
    json_object_set_new(object, "chain", chain);
    json_object_set_new(object, "culprits", culprits);
}

json_t *jobs_encode(const Pb__Findings *findings, bool with_causes)
{
    json_t *jobs = report_array(job_columns, &findings->base, "jobs");
    for (size_t i = 0; with_causes && i < findings->n_jobs; i++)
        add_causes(json_array_get(jobs, i), findings->jobs[i]);
    return jobs;
}

void jobs_print_table(const Pb__Findings *findings)
{
    if (findings->n_jobs)
        report_table(job_columns, &(const ProtobufCMessage *){&findings->base}, 1, "jobs");
    else
        puts("no jobs");
}

void print_subject(const char *kind, const ProtobufCMessage *subject)
{
    const uint32_t slurm_job = *(const uint32_t *)field_of(subject, "slurm_job").value;

    printf("%s \"%s\" of ", kind, *(char *const *)field_of(subject, "name").value);
    formats[FORMAT_USER].print(field_of(subject, "uid"), stdout);
    if (slurm_job)
        printf(" (Slurm job %u)", slurm_job);
}

static void print_site(const Pb__Job *job, const Pb__Culprit *culprit)
{
    const struct site_name name = site_resolve(culprit->site, job->uid);

    if (culprit->placed_case)
        printf("  rank %u last made a call ", culprit->rank);
    else
        printf("  pid %u on %s last made a call ", culprit->pid, culprit->node);
    if (*name.function)
        printf("in %s, ", name.function);
    if (*name.line)
        printf("at %s\n", name.line);
    else
        printf("at %s+%#" PRIx64 "\n", culprit->site->file, culprit->site->address);
}

void job_print_sites(const Pb__Job *job)
{
    for (size_t i = 0; i < MIN(job->n_culprits, SITES_MAX); i++)
        if (job->culprits[i]->site)
            print_site(job, job->culprits[i]);
}

void job_print_overview(const Pb__Job *job)
{
    print_subject("job", &job->base);
    printf(": %s\n", job->summary);
    for (size_t i = 0; i < job->n_chain; i++)
        printf("  %s\n", job->chain[i]);
    job_print_sites(job);
}
