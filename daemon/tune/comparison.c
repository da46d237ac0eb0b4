/* Compares the predicted cost of every algorithm for a call, and explains which is chosen. */
#include "daemon/tune/comparison.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "daemon/algorithms/model.h"

static uint64_t nearest(double amount)
{
    return (uint64_t)(2 * amount + 1) / 2;
}

static Pb__Plan plan_of(const struct call_size *sizes, const struct algorithm *algorithm,
                        const struct choice *choice)
{
    Pb__Plan plan = PB__PLAN__INIT;
    plan.algorithm = (char *)algorithm->name;
    if (!choice->algorithm) {
        plan.note = "cannot carry this much";
        return plan;
    }

    const struct cost cost = model_segment(sizes, choice);
    plan.seconds = choice->seconds;
    plan.rounds = nearest(cost.rounds);
    plan.messages = nearest(cost.messages);
    plan.bytes = nearest(cost.bytes);
    plan.note = algorithm->traits & TRAIT_ONE_SIDED ? "only by a rule" : "";
    plan.radix = !algorithm->build || algorithm->traits & TRAIT_RADIX ? choice->radix : 0;
    plan.window = algorithm->traits & TRAIT_WINDOW ? choice->window : 0;
    plan.rendezvous_bytes = choice->rendezvous_bytes == RENDEZVOUS_NEVER ? 0 : choice->rendezvous_bytes;
    if (algorithm->build) {
        plan.segment_bytes = choice->segment_bytes;
        plan.segments = MAX(howmany(sizes->volume, choice->segment_bytes), 1);
        plan.depth = plan.segments > 1 ? choice->depth : 0;
    }
    return plan;
}

static bool is_faster(const Pb__Plan *plan, const Pb__Plan *other)
{
    return plan->seconds > 0 && (other->seconds == 0 || plan->seconds < other->seconds);
}

/* Inserts a plan into the ranking. Ties keep their order, as they do in the cost model. */
static void add_plan(struct comparison *comparison, Pb__Plan plan)
{
    size_t place = comparison->count;
    for (; place > 0 && is_faster(&plan, comparison->ranking[place - 1]); place--)
        comparison->ranking[place] = comparison->ranking[place - 1];
    comparison->plans[comparison->count] = plan;
    comparison->ranking[place] = &comparison->plans[comparison->count++];
}

/* Appends to comparison->reason. */
PRINTF(2) static void append_reason(struct comparison *comparison, const char *format, ...)
{
    const size_t used = strlen(comparison->reason);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(comparison->reason + used, sizeof(comparison->reason) - used, format, arguments);
    va_end(arguments);
}

/* Returns the fastest other algorithm that the model could have chosen, or NULL. */
static const Pb__Plan *runner_up(const struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->count; i++) {
        const Pb__Plan *plan = comparison->ranking[i];
        if (!*plan->note && strcmp(plan->algorithm, comparison->taken.algorithm) != 0)
            return plan;
    }
    return NULL;
}

static void explain_model_choice(struct comparison *comparison)
{
    const Pb__Plan *next = runner_up(comparison);
    if (!next)
        return append_reason(comparison, "no other algorithm can run this call");

    const double percent = 100 * (next->seconds / comparison->taken.seconds - 1);
    if (percent < 0)
        append_reason(
            comparison,
            "the model takes the first that is within one latency of a bare agreement, though %s would take %.1f%% less time",
            next->algorithm, -percent);
    else if (percent < 0.05)
        append_reason(comparison, "the model predicts that it is the fastest, level with %s",
                      next->algorithm);
    else
        append_reason(comparison, "the model predicts that it is the fastest; %s would take %.1f%% longer",
                      next->algorithm, percent);
}

static void explain_forced_choice(struct comparison *comparison, const struct choice *usual)
{
    append_reason(comparison, "it was asked for; ");
    if (usual->rule)
        append_reason(comparison, "rule \"%s\" names ", usual->rule);
    else
        append_reason(comparison, "the model would choose ");
    append_reason(comparison, "%s",
                  usual->algorithm == comparison->choice.algorithm ? "it too" : usual->algorithm->name);
}

static void explain_rule_settings(struct comparison *comparison, const Pb__Rule *set)
{
    const Pb__Plan *plan = &comparison->taken;
    const struct {
        const char *name;
        bool ruled;
    } settings[] = {
        {"radix", set->radix && plan->radix},
        {"window", set->window && plan->window},
        {"segment size", set->segment},
        {"depth", set->depth && plan->depth},
        {"rendezvous threshold", set->rendezvous},
    };
    const char *separator = "; rules set its ";

    for (size_t i = 0; i < LENGTH(settings) && plan->segments; i++) {
        if (!settings[i].ruled)
            continue;
        append_reason(comparison, "%s%s", separator, settings[i].name);
        separator = ", ";
    }
}

/* Mentions a rule that was skipped because its algorithm cannot carry this much data. That is the rule
 * that would apply if the call had no data. */
static void explain_skipped_rule(struct comparison *comparison, const Pb__Tuning *tuning,
                                 struct call_size sizes, const Pb__Rule *set)
{
    sizes.total = 0;
    const Pb__Rule without_data = rules_merge_matching(tuning, &sizes);
    if (strcmp(without_data.algorithm, set->algorithm) != 0)
        append_reason(comparison, "; rule \"%s\" was passed over, since %s cannot carry this much",
                      without_data.name, without_data.algorithm);
}

void comparison_make(struct comparison *comparison, const Pb__Tuning *tuning, const struct call_size *sizes,
                     const struct algorithm *wanted)
{
    const struct choice usual = choose(tuning, sizes);
    const Pb__Rule set = rules_merge_matching(tuning, sizes);

    *comparison = (struct comparison){.choice = wanted ? choose_for_algorithm(tuning, sizes, wanted) : usual};
    comparison->taken = plan_of(sizes, comparison->choice.algorithm, &comparison->choice);
    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++) {
        if (!algorithm_serves(*algorithm, sizes->collective) || comparison->count == CANDIDATES_MAX)
            continue;
        const struct choice choice = choose_for_algorithm(tuning, sizes, *algorithm);
        add_plan(comparison, plan_of(sizes, *algorithm, &choice));
    }

    if (wanted)
        explain_forced_choice(comparison, &usual);
    else if (usual.rule)
        append_reason(comparison, "rule \"%s\" names it", usual.rule);
    else
        explain_model_choice(comparison);
    explain_rule_settings(comparison, &set);
    explain_skipped_rule(comparison, tuning, *sizes, &set);
}
