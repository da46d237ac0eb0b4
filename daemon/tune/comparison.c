/* Every algorithm's plan for a call, which is taken, and why. */
#include "daemon/tune/comparison.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "daemon/algorithms/model.h"

static uint64_t nearest(double amount)
{
    return (uint64_t)(2 * amount + 1) / 2;
}

static Pb__Plan plan_of(const struct demand *demand, const struct algorithm *algorithm,
                        const struct choice *choice)
{
    Pb__Plan plan = PB__PLAN__INIT;
    plan.algorithm = (char *)algorithm->name;
    if (!choice->algorithm) {
        plan.note = "cannot carry this much";
        return plan;
    }

    const struct cost cost = model_segment(demand, choice);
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
        plan.segments = MAX(howmany(demand->volume, choice->segment_bytes), 1);
        plan.depth = plan.segments > 1 ? choice->depth : 0;
    }
    return plan;
}

static bool is_faster(const Pb__Plan *plan, const Pb__Plan *other)
{
    return plan->seconds > 0 && (other->seconds == 0 || plan->seconds < other->seconds);
}

/* Those that tie keep their order, as they do for the model. */
static void add_plan(struct comparison *comparison, Pb__Plan plan)
{
    size_t place = comparison->count;
    for (; place > 0 && is_faster(&plan, comparison->ranking[place - 1]); place--)
        comparison->ranking[place] = comparison->ranking[place - 1];
    comparison->plans[comparison->count] = plan;
    comparison->ranking[place] = &comparison->plans[comparison->count++];
}

/* Continues the reason. */
PRINTF(2) static void say(struct comparison *comparison, const char *format, ...)
{
    const size_t used = strlen(comparison->reason);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(comparison->reason + used, sizeof(comparison->reason) - used, format, arguments);
    va_end(arguments);
}

/* The best of the others that the model could have chosen, or NULL. */
static const Pb__Plan *runner_up(const struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->count; i++) {
        const Pb__Plan *plan = comparison->ranking[i];
        if (!*plan->note && strcmp(plan->algorithm, comparison->taken.algorithm) != 0)
            return plan;
    }
    return NULL;
}

static void say_why_modelled(struct comparison *comparison)
{
    const Pb__Plan *next = runner_up(comparison);
    if (!next)
        return say(comparison, "no other algorithm can run this call");

    const double percent = 100 * (next->seconds / comparison->taken.seconds - 1);
    if (percent < 0)
        say(comparison,
            "the model takes the first that is within one latency of a bare agreement, though %s would take %.1f%% less time",
            next->algorithm, -percent);
    else if (percent < 0.05)
        say(comparison, "the model predicts that it is the fastest, level with %s", next->algorithm);
    else
        say(comparison, "the model predicts that it is the fastest; %s would take %.1f%% longer",
            next->algorithm, percent);
}

static void say_why_wanted(struct comparison *comparison, const struct choice *usual)
{
    say(comparison, "it was asked for; ");
    if (usual->rule)
        say(comparison, "rule \"%s\" names ", usual->rule);
    else
        say(comparison, "the model would choose ");
    say(comparison, "%s",
        usual->algorithm == comparison->choice.algorithm ? "it too" : usual->algorithm->name);
}

static void say_what_rules_set(struct comparison *comparison, const Pb__Rule *set)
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
        say(comparison, "%s%s", separator, settings[i].name);
        separator = ", ";
    }
}

/* Such a rule is the one that would decide the call if it had nothing to carry. */
static void say_what_was_passed_over(struct comparison *comparison, const Pb__Tuning *tuning,
                                     struct demand demand, const Pb__Rule *set)
{
    demand.total = 0;
    const Pb__Rule unladen = rules_applying(tuning, &demand);
    if (strcmp(unladen.algorithm, set->algorithm) != 0)
        say(comparison, "; rule \"%s\" was passed over, since %s cannot carry this much", unladen.name,
            unladen.algorithm);
}

void comparison_make(struct comparison *comparison, const Pb__Tuning *tuning, const struct demand *demand,
                     const struct algorithm *wanted)
{
    const struct choice usual = choose(tuning, demand);
    const Pb__Rule set = rules_applying(tuning, demand);

    *comparison = (struct comparison){.choice = wanted ? choose_for(tuning, demand, wanted) : usual};
    comparison->taken = plan_of(demand, comparison->choice.algorithm, &comparison->choice);
    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++) {
        if (!algorithm_serves(*algorithm, demand->collective) || comparison->count == CANDIDATES_MAX)
            continue;
        const struct choice choice = choose_for(tuning, demand, *algorithm);
        add_plan(comparison, plan_of(demand, *algorithm, &choice));
    }

    if (wanted)
        say_why_wanted(comparison, &usual);
    else if (usual.rule)
        say(comparison, "rule \"%s\" names it", usual.rule);
    else
        say_why_modelled(comparison);
    say_what_rules_set(comparison, &set);
    say_what_was_passed_over(comparison, tuning, *demand, &set);
}
