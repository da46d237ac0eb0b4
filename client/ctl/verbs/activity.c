/* Computes each group's rates between two inquiries, for "collctl top". */
#include "client/ctl/verbs/activity.h"

#include <string.h>

#include "client/ctl/common/verb.h"

static int compare_generations(const void *a, const void *b)
{
    return ORDER((*(Pb__Finding *const *)a)->generation, (*(Pb__Finding *const *)b)->generation);
}

static int compare_ranks(const void *a, const void *b)
{
    return ORDER((*(Pb__RankView *const *)a)->rank, (*(Pb__RankView *const *)b)->rank);
}

static int compare_activities(const void *left, const void *right)
{
    const Pb__Activity *a = left, *b = right;
    return ORDER(b->bytes_per_second, a->bytes_per_second) ?: ORDER(b->calls_per_second, a->calls_per_second)
        ?: ORDER(a->uid, b->uid) ?: strcmp(a->name, b->name);
}

static double rise(uint64_t before, uint64_t now)
{
    return now > before ? (double)(now - before) : 0;
}

static const Pb__RankView *find_rank(const Pb__Finding *group, const Pb__RankView *rank)
{
    Pb__RankView *const *found =
        group ? bsearch(&rank, group->ranks, group->n_ranks, sizeof(*group->ranks), compare_ranks) : NULL;
    return found ? *found : NULL;
}

static void note_straggler(Pb__Activity *activity, const Pb__RankView *rank, double share)
{
    const uint32_t percent = (uint32_t)(100 * MIN(share, 1));
    if (percent <= activity->lateness_percent)
        return;
    activity->late_case = PB__ACTIVITY__LATE_STRAGGLER;
    activity->straggler = rank->rank;
    activity->placed_case =
        rank->placed_case ? PB__ACTIVITY__PLACED_STRAGGLER_JOB_RANK : PB__ACTIVITY__PLACED__NOT_SET;
    activity->straggler_job_rank = rank->job_rank;
    activity->straggler_node = rank->node;
    activity->lateness_percent = percent;
}

static void add_rates(Pb__Activity *activity, const Pb__Finding *before, const Pb__Finding *group,
                      double seconds)
{
    static const Pb__RankView zero_counters;
    double timed = 0, latency = 0;

    for (size_t i = 0; i < group->n_ranks; i++) {
        const Pb__RankView *rank = group->ranks[i], *last = find_rank(before, rank) ?: &zero_counters;
        const double span = last == &zero_counters ? (double)MAX(group->age_ms, 1) / 1e3 : seconds;

        activity->calls = MAX(activity->calls, rank->finished);
        activity->calls_per_second += rise(last->finished, rank->finished) / span / (double)group->n_ranks;
        activity->bytes_per_second += rise(last->bytes, rank->bytes) / span;
        timed += rise(last->timed, rank->timed);
        latency += rise(last->latency_ns, rank->latency_ns) / 1e9;
        note_straggler(activity, rank, rise(last->lateness_ms, rank->lateness_ms) / 1e3 / span);
    }
    activity->latency_seconds = timed ? latency / timed : 0;
}

Pb__Activity *activities_between(const Pb__Findings *before, const Pb__Findings *now, double seconds,
                                 size_t *count)
{
    Pb__Activity *activities = must(calloc(now->n_groups + 1, sizeof(*activities)));
    const size_t known = before ? before->n_groups : 0;
    if (known)
        qsort(before->groups, known, sizeof(*before->groups), compare_generations);

    *count = 0;
    for (size_t i = 0; i < now->n_groups; i++) {
        const Pb__Finding *group = now->groups[i];
        if (group->ending_case)
            continue;
        Pb__Finding *const *last =
            known ? bsearch(&group, before->groups, known, sizeof(*before->groups), compare_generations)
                  : NULL;
        Pb__Activity *activity = &activities[(*count)++];
        pb__activity__init(activity);
        activity->name = group->name;
        activity->uid = group->uid;
        activity->job = group->job;
        activity->slurm_job = group->slurm_job;
        activity->label = group->label;
        activity->generation = group->generation;
        activity->state = group->state;
        activity->size = group->size;
        add_rates(activity, last ? *last : NULL, group, seconds);
    }
    qsort(activities, *count, sizeof(*activities), compare_activities);
    return activities;
}
