/* How a call runs among nodes: the rules decide what they name, and the model the rest. */
#include "daemon/algorithms/choice.h"

#include "daemon/algorithms/model.h"
#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/algorithms/patterns/window.h"

#define WINDOW_USUAL 16
#define DEPTH_MIN_MODELLED 2
/* Each of a node's neighbours in the agreement costs it a connection and heartbeats. */
#define AGREEMENT_RADIX_MAX 8

struct demand demand_even(enum collective collective, uint32_t nodes, uint32_t members, uint64_t size)
{
    if (!collective_has_data(collective))
        size = 0;

    struct demand demand = {collective, nodes, size, size, size, 0};
    if (collectives[collective].family == FAMILY_PAIRS) {
        demand.volume = size * members;
        demand.total = MIN(demand.volume, PIGGYBACK_BYTES_MAX + 1) * nodes;
        demand.largest = demand.volume / nodes;
    }
    return demand;
}

static bool rule_is_valid(const Pb__Rule *rule)
{
    return rule->radix != 1 && rule->radix <= RADIX_MAX && rule->depth <= DEPTH_MAX &&
           rule->window <= WINDOW_MAX && rule->segment <= SEGMENT_BYTES_MAX &&
           (!rule->segment || rule->segment >= SEGMENT_BYTES_MIN);
}

bool tuning_is_valid(const Pb__Tuning *tuning)
{
    if (!tuning || !tuning->bandwidth || !tuning->memory_bandwidth || tuning->radix == 1 ||
        tuning->radix > RADIX_MAX || tuning->n_rules > RULES_MAX)
        return false;
    for (size_t i = 0; i < tuning->n_rules; i++)
        if (!rule_is_valid(tuning->rules[i]))
            return false;
    return true;
}

uint32_t agreement_radix(const Pb__Tuning *tuning, uint32_t nodes)
{
    uint32_t best = 2;
    for (uint32_t radix = 3; radix <= MIN(nodes, AGREEMENT_RADIX_MAX); radix++)
        if (model_agreement(tuning, nodes, radix, 0) < model_agreement(tuning, nodes, best, 0))
            best = radix;
    return tuning->radix ? tuning->radix : best;
}

static bool can_run(const struct algorithm *algorithm, const struct demand *demand)
{
    return algorithm && algorithm_serves(algorithm, demand->collective) &&
           (algorithm->build || demand->total <= PIGGYBACK_BYTES_MAX);
}

Pb__Rule rules_applying(const Pb__Tuning *tuning, const struct demand *demand)
{
    Pb__Rule set = PB__RULE__INIT;

    for (size_t i = tuning->n_rules; i-- > 0;) {
        const Pb__Rule *rule = tuning->rules[i];
        if (!(rule->collectives >> demand->collective & 1) || demand->size < rule->size_min ||
            demand->size > rule->size_max || demand->nodes < rule->nodes_min ||
            demand->nodes > rule->nodes_max)
            continue;
        if (can_run(algorithm_find(demand->collective, rule->algorithm), demand)) {
            set.algorithm = rule->algorithm;
            set.name = rule->name;
        }
        set.radix = rule->radix ? rule->radix : set.radix;
        set.segment = rule->segment ? rule->segment : set.segment;
        set.depth = rule->depth ? rule->depth : set.depth;
        set.window = rule->window ? rule->window : set.window;
        set.rendezvous = rule->rendezvous ? rule->rendezvous : set.rendezvous;
    }
    return set;
}

/* One call being decided. */
struct question {
    const Pb__Tuning *tuning;
    const struct demand *demand;
    Pb__Rule set;
    uint32_t agreement_radix;
    double agreement_seconds;
};

/* Tries every segment size and depth that no rule has set, and that the call is large enough to tell apart.
 */
static struct choice size_pipeline(const struct question *question, struct choice tried)
{
    const uint64_t volume = question->demand->volume;
    const uint64_t largest = question->set.segment ? question->set.segment : SEGMENT_BYTES_MAX;
    const uint32_t least = tried.depth, deepest = question->set.depth ? question->set.depth : DEPTH_MAX;
    struct choice best = {0};

    do {
        tried.depth = least;
        do {
            tried.seconds = model_call(question->tuning, question->demand, &tried);
            if (!best.algorithm || tried.seconds < best.seconds)
                best = tried;
        } while (tried.depth * tried.segment_bytes < volume && (tried.depth *= 2) <= deepest);
    } while (tried.segment_bytes < volume && (tried.segment_bytes *= 2) <= largest);
    return best;
}

static struct choice with_radix(const struct question *question, const struct algorithm *algorithm,
                                uint32_t radix)
{
    const Pb__Rule *set = &question->set;
    struct choice choice = {
        .algorithm = algorithm,
        .radix = radix,
        .window = set->window ? set->window : WINDOW_USUAL,
        .depth = set->depth ? set->depth : DEPTH_MIN_MODELLED,
        .segment_bytes = set->segment ? set->segment : SEGMENT_BYTES_MIN,
        .rendezvous_bytes = set->rendezvous ? set->rendezvous : model_rendezvous(question->tuning),
    };
    if (algorithm->traits & TRAIT_PADS_ALL)
        choice.padded_max = UINT64_MAX;
    if (algorithm->traits & TRAIT_PADS_SMALL)
        choice.padded_max = model_forwarded(question->tuning, question->demand->nodes, radix);

    choice = size_pipeline(question, choice);
    choice.seconds += question->agreement_seconds;
    return choice;
}

static struct choice best_of(const struct question *question, const struct algorithm *algorithm)
{
    if (!algorithm->build) {
        struct choice piggyback_choice = {algorithm, question->agreement_radix,
                                          .rendezvous_bytes = RENDEZVOUS_NEVER};
        piggyback_choice.seconds = model_call(question->tuning, question->demand, &piggyback_choice);
        return piggyback_choice;
    }
    if (question->set.radix || !(algorithm->traits & TRAIT_RADIX))
        return with_radix(question, algorithm, MAX(question->set.radix, 2));

    struct choice best = with_radix(question, algorithm, 2);
    for (uint32_t radix = 3; radix <= MIN(question->demand->nodes, RADIX_MAX); radix++) {
        const struct choice other = with_radix(question, algorithm, radix);
        if (other.seconds < best.seconds)
            best = other;
    }
    return best;
}

static struct question ask(const Pb__Tuning *tuning, const struct demand *demand)
{
    const uint32_t radix = agreement_radix(tuning, demand->nodes);
    return (struct question){tuning, demand, rules_applying(tuning, demand), radix,
                             model_agreement(tuning, demand->nodes, radix, 0)};
}

struct choice choose_for(const Pb__Tuning *tuning, const struct demand *demand,
                         const struct algorithm *algorithm)
{
    const struct question question = ask(tuning, demand);
    return can_run(algorithm, demand) ? best_of(&question, algorithm) : (struct choice){0};
}

struct choice choose(const Pb__Tuning *tuning, const struct demand *demand)
{
    const struct question question = ask(tuning, demand);
    struct choice best = {0};

    if (*question.set.algorithm) {
        best = best_of(&question, algorithm_find(demand->collective, question.set.algorithm));
        best.rule = question.set.name;
        return best;
    }
    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++) {
        if (!can_run(*algorithm, demand) || (*algorithm)->traits & TRAIT_ONE_SIDED)
            continue;
        const struct choice other = best_of(&question, *algorithm);
        if (!best.algorithm || other.seconds < best.seconds)
            best = other;
        /* The smallest calls are the commonest, and nothing else can beat one more message. */
        if (best.seconds <= question.agreement_seconds + (double)tuning->latency / 1e9)
            break;
    }
    return best;
}
