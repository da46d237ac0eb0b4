/* Algorithm selection: rules fix what they name, and the cost model picks the rest. */
#include "daemon/algorithms/choice.h"

#include "daemon/algorithms/model.h"
#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/algorithms/patterns/window.h"

#define WINDOW_USUAL 16
#define DEPTH_MIN_MODELLED 2
/* Each of a node's neighbours in the agreement costs it a connection and heartbeats. */
#define AGREEMENT_RADIX_MAX 8

struct call_size call_size_uniform(enum collective collective, uint32_t nodes, uint32_t members,
                                   uint64_t size)
{
    if (!collective_has_data(collective))
        size = 0;

    struct call_size sizes = {collective, nodes, size, size, size, 0};
    if (collectives[collective].family == FAMILY_ALLTOALL) {
        sizes.volume = size * members;
        sizes.total = MIN(sizes.volume, PIGGYBACK_BYTES_MAX + 1) * nodes;
        sizes.largest = sizes.volume / nodes;
    }
    return sizes;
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

static bool can_run(const struct algorithm *algorithm, const struct call_size *sizes)
{
    return algorithm && algorithm_serves(algorithm, sizes->collective) &&
           (algorithm->build || sizes->total <= PIGGYBACK_BYTES_MAX);
}

Pb__Rule rules_merge_matching(const Pb__Tuning *tuning, const struct call_size *sizes)
{
    Pb__Rule set = PB__RULE__INIT;

    for (size_t i = tuning->n_rules; i-- > 0;) {
        const Pb__Rule *rule = tuning->rules[i];
        if (!(rule->collectives >> sizes->collective & 1) || sizes->size < rule->size_min ||
            sizes->size > rule->size_max || sizes->nodes < rule->nodes_min || sizes->nodes > rule->nodes_max)
            continue;
        if (can_run(algorithm_find(sizes->collective, rule->algorithm), sizes)) {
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

/* The inputs of one selection. */
struct selection {
    const Pb__Tuning *tuning;
    const struct call_size *sizes;
    Pb__Rule set;
    uint32_t agreement_radix;
    double agreement_seconds;
};

/* Returns the best segment size and depth. It tries each power of two, unless a rule has fixed the value,
 * and stops once the whole call fits. */
static struct choice size_pipeline(const struct selection *selection, struct choice tried)
{
    const uint64_t volume = selection->sizes->volume;
    const uint64_t largest = selection->set.segment ? selection->set.segment : SEGMENT_BYTES_MAX;
    const uint32_t least = tried.depth, deepest = selection->set.depth ? selection->set.depth : DEPTH_MAX;
    struct choice best = {0};

    do {
        tried.depth = least;
        do {
            tried.seconds = model_call(selection->tuning, selection->sizes, &tried);
            if (!best.algorithm || tried.seconds < best.seconds)
                best = tried;
        } while (tried.depth * tried.segment_bytes < volume && (tried.depth *= 2) <= deepest);
    } while (tried.segment_bytes < volume && (tried.segment_bytes *= 2) <= largest);
    return best;
}

static struct choice with_radix(const struct selection *selection, const struct algorithm *algorithm,
                                uint32_t radix)
{
    const Pb__Rule *set = &selection->set;
    struct choice choice = {
        .algorithm = algorithm,
        .radix = radix,
        .window = set->window ? set->window : WINDOW_USUAL,
        .depth = set->depth ? set->depth : DEPTH_MIN_MODELLED,
        .segment_bytes = set->segment ? set->segment : SEGMENT_BYTES_MIN,
        .rendezvous_bytes = set->rendezvous ? set->rendezvous : model_rendezvous(selection->tuning),
        .rendezvous_needs_rdma = !set->rendezvous && selection->tuning->rdma,
    };
    if (algorithm->traits & TRAIT_PADS_ALL)
        choice.padded_max = UINT64_MAX;
    if (algorithm->traits & TRAIT_PADS_SMALL)
        choice.padded_max = model_forwarded(selection->tuning, selection->sizes->nodes, radix);

    choice = size_pipeline(selection, choice);
    choice.seconds += selection->agreement_seconds;
    return choice;
}

static struct choice best_of(const struct selection *selection, const struct algorithm *algorithm)
{
    if (!algorithm->build) {
        struct choice piggyback_choice = {algorithm, selection->agreement_radix,
                                          .rendezvous_bytes = RENDEZVOUS_NEVER};
        piggyback_choice.seconds = model_call(selection->tuning, selection->sizes, &piggyback_choice);
        return piggyback_choice;
    }
    if (selection->set.radix || !(algorithm->traits & TRAIT_RADIX))
        return with_radix(selection, algorithm, MAX(selection->set.radix, 2));

    struct choice best = with_radix(selection, algorithm, 2);
    for (uint32_t radix = 3; radix <= MIN(selection->sizes->nodes, RADIX_MAX); radix++) {
        const struct choice other = with_radix(selection, algorithm, radix);
        if (other.seconds < best.seconds)
            best = other;
    }
    return best;
}

static struct selection selection_begin(const Pb__Tuning *tuning, const struct call_size *sizes)
{
    const uint32_t radix = agreement_radix(tuning, sizes->nodes);
    return (struct selection){tuning, sizes, rules_merge_matching(tuning, sizes), radix,
                              model_agreement(tuning, sizes->nodes, radix, 0)};
}

struct choice choose_for_algorithm(const Pb__Tuning *tuning, const struct call_size *sizes,
                                   const struct algorithm *algorithm)
{
    const struct selection selection = selection_begin(tuning, sizes);
    return can_run(algorithm, sizes) ? best_of(&selection, algorithm) : (struct choice){0};
}

struct choice choose(const Pb__Tuning *tuning, const struct call_size *sizes)
{
    const struct selection selection = selection_begin(tuning, sizes);
    struct choice best = {0};

    if (*selection.set.algorithm) {
        best = best_of(&selection, algorithm_find(sizes->collective, selection.set.algorithm));
        best.rule = selection.set.name;
        return best;
    }
    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++) {
        if (!can_run(*algorithm, sizes) || (*algorithm)->traits & TRAIT_ONE_SIDED)
            continue;
        const struct choice other = best_of(&selection, *algorithm);
        if (!best.algorithm || other.seconds < best.seconds)
            best = other;
        /* Small calls are the most common, so stop early: any other algorithm adds at least one latency to
         * the agreement. */
        if (best.seconds <= selection.agreement_seconds + (double)tuning->latency / 1e9)
            break;
    }
    return best;
}
