/* What each job has done on this node. */
#include "daemon/diagnosis/job_totals.h"

#include <utlist.h>

#include "daemon/analysis/naming.h"
#include "daemon/diagnosis/query_message.h"
#include "daemon/engine/op/runner.h"
#include "daemon/status/user_stats.h"
#include "daemon/watch/reader.h"

#define KEPT_FOR (3600 * SECOND)
#define JOBS_PER_USER 256
#define STRAGGLERS_PER_NODE 3

struct process_total {
    uint32_t pid;
    uint32_t rank, size; /* in its largest group */
    uint64_t lateness, time_inside;
};

struct job_total {
    struct job_total *prev, *next;
    char name[GROUP_NAME_BYTES];
    uint32_t uid, slurm_job;
    bool is_running, watches, has_mismatch;
    int64_t began, changed;
    uint64_t calls, bytes, collective_time, errors, cpu_time;
    char first_error[CAUSE_BYTES];
    struct process_total *processes;
    uint32_t process_count;
};

static void job_total_free(struct job_total *total)
{
    free(total->processes);
    free(total);
}

static void drop(struct job_totals *totals, struct job_total *total)
{
    DL_DELETE(totals->list, total);
    job_total_free(total);
}

void job_totals_clear(struct job_totals *totals)
{
    struct job_total *all = TAKE(totals->list), *total, *next;
    DL_FOREACH_SAFE(all, total, next)
        job_total_free(total);
}

static struct job_total *find(const struct job_totals *totals, uint32_t uid, const char *name,
                              uint32_t slurm_job)
{
    struct job_total *total = totals->list;
    while (total &&
           (total->uid != uid || total->slurm_job != slurm_job || !names_share_stem(total->name, name)))
        total = total->next;
    return total;
}

static void make_room(struct job_totals *totals, uint32_t uid)
{
    size_t count = 0;
    struct job_total *total, *next, *oldest = NULL;

    DL_FOREACH_SAFE(totals->list, total, next) {
        if (total->changed < clock_now() - KEPT_FOR) {
            drop(totals, total);
        } else if (total->uid == uid) {
            oldest = oldest ?: total;
            count++;
        }
    }
    if (count >= JOBS_PER_USER)
        drop(totals, oldest);
}

/* Returns NULL if out of memory. */
static struct job_total *get(struct job_totals *totals, uint32_t uid, const char *name, uint32_t slurm_job,
                             int64_t began)
{
    struct job_total *total = find(totals, uid, name, slurm_job);
    if (total) {
        DL_DELETE(totals->list, total);
    } else {
        make_room(totals, uid);
        if (!(total = malloc(sizeof(*total))))
            return NULL;
        *total = (struct job_total){.uid = uid, .slurm_job = slurm_job, .began = began};
        snprintf(total->name, sizeof(total->name), "%.*s", (int)name_stem_length(name), name);
    }
    DL_APPEND(totals->list, total);
    total->began = MIN(total->began, began);
    total->changed = clock_now();
    return total;
}

/* A channel counts as a group of size 0, since its ranks are not the job's. */
static void add_process(struct job_total *total, struct process_total added)
{
    struct process_total *process = total->processes, *end = process ? process + total->process_count : NULL;
    while (process < end && process->pid != added.pid)
        process++;

    if (process < end) {
        added.lateness += process->lateness;
        added.time_inside += process->time_inside;
        if (process->size >= added.size) {
            added.rank = process->rank;
            added.size = process->size;
        }
        *process = added;
    } else if (total->process_count < MEMBERS_MAX &&
               (process = reallocarray(total->processes, total->process_count + 1, sizeof(added)))) {
        total->processes = process;
        process[total->process_count++] = added;
    }
}

static void add_error(struct job_total *total, const char *text)
{
    if (!*total->first_error)
        snprintf(total->first_error, sizeof(total->first_error), "%s", text);
}

/* A mismatch comes before any other error, since it usually ends the job. */
static void add_mismatch(struct job_total *total, const char *text)
{
    if (!total->has_mismatch)
        total->first_error[0] = '\0';
    total->has_mismatch = true;
    add_error(total, text);
}

static void add_group(struct job_total *total, const struct group *group)
{
    const bool is_channel = group->formation->channel;
    const bool is_root = !group->formation->name[name_stem_length(group->formation->name)];
    struct totals sums = {0};

    for (uint32_t i = 0; i < group->member_count; i++) {
        const struct member_area *area = shm_member_area(&group->shm, i);
        const struct member *member = &group->members[i];
        totals_add(&sums, &area->call_stats);
        if (!is_channel)
            add_process(total, (struct process_total){member->pid, member->rank,
                                                      is_root ? UINT32_MAX : group->formation->size,
                                                      area->lateness, area->call_stats.latency_sum});
    }
    for (size_t i = 0; i < TOTAL_KINDS; i++) {
        total->calls += sums.calls[i];
        total->bytes += sums.bytes[i];
    }
    for (size_t i = 0; i < STATUS_COUNT; i++)
        total->errors += sums.failures[i];
    total->collective_time += is_channel ? 0 : sums.latency_sum;
    total->cpu_time += group->runner ? (uint64_t)group->runner->cpu_time : 0;
    if (sums.failures[PB__STATUS__MISMATCH])
        add_mismatch(total, "ranks disagreed about a call; the job's own error message says how");
    if (!is_channel && group->failure.gravest_status)
        add_error(total, group->gravest_cause);
}

static void add_records(struct job_total *total, const struct mpi_job *job)
{
    total->watches = job->watches;
    total->cpu_time += (uint64_t)job->cpu_time;
    for (const struct record *record = job->records; record; record = record->next) {
        const struct mpi_record *shared = record->shared;
        uint64_t time_inside = shared->freed_time_inside;

        total->calls += shared->freed_calls;
        total->bytes += shared->freed_bytes;
        for (uint32_t i = record_comm_count(record); i-- > 0;) {
            total->calls += shared->comms[i].calls;
            total->bytes += shared->comms[i].bytes;
            time_inside += shared->comms[i].time_inside;
        }
        total->collective_time += time_inside;
        add_process(total, (struct process_total){record->pid, record->rank, UINT32_MAX, 0, time_inside});
    }
}

static struct job_total *total_of_group(struct job_totals *totals, const struct group *group)
{
    return get(totals, group->formation->uid, group->shown_name, group_slurm_job(group), group->formed);
}

static struct job_total *total_of_records(struct job_totals *totals, const struct mpi_job *job)
{
    return get(totals, job->account->uid, job->name, job->slurm_job, job->began);
}

void job_totals_begin(struct job_totals *totals, const struct group *group)
{
    const Pb__Formation *formation = group->formation;
    if (formation->channel || formation->shrinks || formation->name[name_stem_length(formation->name)])
        return;
    struct job_total *earlier = find(totals, formation->uid, formation->name, 0);
    if (earlier)
        drop(totals, earlier);
}

void job_totals_add_group(struct job_totals *totals, const struct group *group)
{
    struct job_total *total = *group->shown_name ? total_of_group(totals, group) : NULL;
    if (total)
        add_group(total, group);
}

void job_totals_add_records(struct job_totals *totals, const struct mpi_job *job)
{
    struct job_total *total = total_of_records(totals, job);
    if (total)
        add_records(total, job);
}

void job_totals_add_mismatch(struct job_totals *totals, const struct mpi_job *job, const char *text)
{
    struct job_total *total = total_of_records(totals, job);
    if (total) {
        total->errors++;
        add_mismatch(total, text);
    }
}

static void add_copy(struct job_totals *copies, const struct job_total *total)
{
    struct job_total *copy = malloc(sizeof(*copy));
    if (!copy)
        return;
    *copy = *total;
    copy->processes = NULL;
    copy->process_count = 0;
    DL_APPEND(copies->list, copy);
    for (uint32_t i = 0; i < total->process_count; i++)
        add_process(copy, total->processes[i]);
}

static void gather(struct job_totals *found, const struct job_totals *totals, const struct status *status,
                   const Pb__Inquiry *inquiry)
{
    struct job_total *total;

    for (total = totals->list; total; total = total->next)
        if (total->changed >= clock_now() - KEPT_FOR &&
            inquiry_is_about_job(inquiry, total->uid, total->name, total->slurm_job))
            add_copy(found, total);
    for (const struct group *group = status->groups->by_generation; group; group = group->hh.next) {
        if (*group->shown_name &&
            inquiry_is_about_job(inquiry, group->formation->uid, group->shown_name, group_slurm_job(group)) &&
            (total = total_of_group(found, group))) {
            add_group(total, group);
            total->is_running |= group->present > 0;
        }
    }
    for (const struct mpi_job *job = status->mpi_jobs->list; job; job = job->next) {
        if (job->records && inquiry_is_about_job(inquiry, job->account->uid, job->name, job->slurm_job) &&
            (total = total_of_records(found, job))) {
            add_records(total, job);
            for (const struct record *record = job->records; record; record = record->next)
                total->is_running |= record->client && !record->shared->has_ended;
        }
    }
}

/* The rank that the others wait for is late, and spends little time in collectives. */
static int compare_lateness(const void *left, const void *right)
{
    const struct process_total *a = left, *b = right;
    return ORDER(b->lateness + a->time_inside, a->lateness + b->time_inside);
}

static void describe(struct job_total *total, const char *node, Pb__JobTotals *view,
                     Pb__Straggler **stragglers)
{
    *view = (Pb__JobTotals){PB_BASE(job_totals),
                            .name = total->name,
                            .uid = total->uid,
                            .slurm_job = total->slurm_job,
                            .running = total->is_running,
                            .ranks = total->process_count,
                            .nodes = 1,
                            .elapsed_ms = (uint64_t)((total->changed - total->began) / MILLISECOND),
                            .calls = total->calls,
                            .bytes = total->bytes,
                            .collective_ns = total->collective_time,
                            .errors = total->errors,
                            .first_error = total->first_error,
                            .has_mismatch = total->has_mismatch,
                            .daemon_cpu_ns = total->cpu_time,
                            .stragglers = stragglers,
                            .n_stragglers = MIN(total->process_count, STRAGGLERS_PER_NODE)};
    if (!total->process_count)
        return;

    qsort(total->processes, total->process_count, sizeof(*total->processes), compare_lateness);
    for (size_t i = 0; i < total->process_count; i++)
        view->longest_inside_ms = MAX(view->longest_inside_ms, total->processes[i].time_inside / MILLISECOND);
    for (size_t i = 0; i < view->n_stragglers; i++) {
        stragglers[i]->rank = total->processes[i].rank;
        stragglers[i]->node = (char *)node;
        stragglers[i]->lateness_ms = total->watches ? UINT64_MAX : total->processes[i].lateness / MILLISECOND;
        stragglers[i]->inside_ms = total->processes[i].time_inside / MILLISECOND;
    }
}

void job_totals_send(struct job_totals *totals, const struct status *status, uint32_t node,
                     const Pb__Question *question)
{
    struct job_totals found = {0};
    struct job_total *total;
    size_t count;

    gather(&found, totals, status, question->inquiry);
    DL_COUNT(found.list, total, count);
    CLEANUP(free) Pb__JobTotals **views = message_array_new(&pb__job_totals__descriptor, count);
    CLEANUP(free)
    Pb__Straggler **stragglers = message_array_new(&pb__straggler__descriptor, count * STRAGGLERS_PER_NODE);
    Pb__NodeReport report = {PB_BASE(node_report), .id = question->id, .totals = views,
                             .cut = !views || !stragglers};

    for (total = found.list; total && views && stragglers; total = total->next, report.n_totals++)
        describe(total, status->runtime->node_table->self.name, views[report.n_totals],
                 stragglers + report.n_totals * STRAGGLERS_PER_NODE);
    query_message_send(status, node, PB__QUERY_MESSAGE__KIND_NODE_REPORT, &report.base);
    job_totals_clear(&found);
}
