/* Finds whether any setting beats the cost model's choice for one call. */
#include "client/ctl/tune/contest.h"

#include "proto/tuning.h"

#define GAIN_MIN 1.1
#define NEAR_TIE 1.05
#define REPEATS 7
#define LOSSES_MAX 1

#define CANDIDATES_MAX 32
#define ROUNDS 3
/* A candidate runs in the next round only if it is within this factor of the leader. */
static const double cuts[ROUNDS] = {0, 1.6, 1.25};

struct candidate {
    struct trial trial;
    double times[ROUNDS], seconds;
    size_t rounds;
};

/* The first candidate is the model's choice. */
struct lineup {
    struct session *session;
    struct candidate each[CANDIDATES_MAX];
    size_t count;
};

double compare_trials(struct session *session, const struct trial *baseline, const struct trial *challenger)
{
    double gains[REPEATS];
    for (size_t repeat = 0, losses = 0; repeat < REPEATS; repeat++) {
        const double first = session_measure(session, repeat % 2 ? challenger : baseline);
        const double second = session_measure(session, repeat % 2 ? baseline : challenger);
        gains[repeat] = repeat % 2 ? second / first : first / second;
        if (gains[repeat] <= 1 && ++losses > LOSSES_MAX)
            return 0;
    }
    const double gain = median(gains, REPEATS);
    return gain > GAIN_MIN ? gain : 0;
}

static struct candidate *find(struct lineup *lineup, const struct setting *setting)
{
    for (size_t i = 0; i < lineup->count; i++)
        if (setting_equal(&lineup->each[i].trial.setting, setting))
            return &lineup->each[i];
    return NULL;
}

static void add_candidate(struct lineup *lineup, struct setting setting)
{
    if (find(lineup, &setting) || lineup->count == CANDIDATES_MAX)
        return;
    struct trial *trial = &lineup->each[lineup->count++].trial;
    *trial = lineup->each[0].trial;
    trial->setting = setting;
}

/* Adds every algorithm that can run this call, and the neighbour's setting if it can. Returns the model's
 * algorithm. */
static const char *add_algorithms(struct lineup *lineup, const struct setting *neighbour)
{
    const struct trial *call = &lineup->each[0].trial;
    const Pb__Prediction *prediction = session_prediction(lineup->session, call);
    const char *modelled =
        session_algorithm(lineup->session, call->collective, prediction->choice->algorithm);

    for (size_t i = 0; i < prediction->n_candidates; i++) {
        const Pb__Plan *plan = prediction->candidates[i];
        const char *algorithm = session_algorithm(lineup->session, call->collective, plan->algorithm);
        if (!algorithm || plan->seconds == 0)
            continue;
        if (algorithm != modelled)
            add_candidate(lineup, (struct setting){.algorithm = algorithm});
        if (algorithm == neighbour->algorithm &&
            !setting_equal(neighbour, &(struct setting){.algorithm = modelled}))
            add_candidate(lineup, *neighbour);
    }
    return modelled;
}

/* Adds variants of `algorithm`. Each differs in one parameter from what the model would use. */
static void add_variants(struct lineup *lineup, const char *algorithm)
{
    struct trial trial = lineup->each[0].trial;
    trial.setting.algorithm = algorithm;
    const Pb__Plan *plan = session_prediction(lineup->session, &trial)->choice;
    const uint32_t nodes = lineup->session->nodes, radices[] = {2, 4, RADIX_MAX};
    const uint32_t segment = (uint32_t)plan->segment_bytes;

    for (size_t i = 0; i < LENGTH(radices) && plan->radix && plan->segments; i++)
        if (MIN(radices[i], nodes) != plan->radix)
            add_candidate(lineup, (struct setting){algorithm, .radix = MIN(radices[i], nodes)});
    if (plan->window > 1 && nodes > 2)
        add_candidate(lineup,
                      (struct setting){algorithm, .window = MAX(MIN(plan->window, nodes - 1) / 4, 1)});
    if (segment > SEGMENT_BYTES_MIN)
        add_candidate(lineup, (struct setting){algorithm, .segment = MAX(segment / 4, SEGMENT_BYTES_MIN)});
    if (plan->segments > 1 && segment < SEGMENT_BYTES_MAX)
        add_candidate(lineup,
                      (struct setting){algorithm, .segment = MIN(4 * (size_t)segment, SEGMENT_BYTES_MAX)});
    if (plan->segments > plan->depth && plan->depth && plan->depth < DEPTH_MAX)
        add_candidate(lineup, (struct setting){algorithm, .depth = MIN(2 * plan->depth, DEPTH_MAX)});
}

static const struct candidate *leader_of(const struct lineup *lineup)
{
    const struct candidate *leader = lineup->each;
    for (size_t i = 1; i < lineup->count; i++)
        if (lineup->each[i].rounds && lineup->each[i].seconds < leader->seconds)
            leader = &lineup->each[i];
    return leader;
}

/* Candidates that have already run a round keep their times. */
static void run_rounds(struct lineup *lineup)
{
    for (size_t pass = 0; pass < ROUNDS; pass++) {
        const double cut = cuts[pass] * leader_of(lineup)->seconds;
        for (struct candidate *candidate = lineup->each; candidate < lineup->each + lineup->count;
             candidate++) {
            if (candidate->rounds != pass || (pass && candidate->seconds > cut))
                continue;
            candidate->times[candidate->rounds++] = session_measure(lineup->session, &candidate->trial);
            candidate->seconds = median(candidate->times, candidate->rounds);
        }
    }
}

struct finding contest(struct session *session, enum collective collective, uint64_t size,
                       const struct setting *neighbour)
{
    struct lineup lineup = {session, {{.trial = {collective, size, .alone = false}}}, 1};
    struct finding finding = {size, .modelled = add_algorithms(&lineup, neighbour)};
    const struct candidate *model = lineup.each;

    session->stage = "contest";
    run_rounds(&lineup);
    add_variants(&lineup, leader_of(&lineup)->trial.setting.algorithm ?: finding.modelled);
    run_rounds(&lineup);

    const struct candidate *best = leader_of(&lineup), *near = find(&lineup, neighbour);
    if (near && near != model && near->seconds < NEAR_TIE * best->seconds)
        best = near;
    if (best->seconds * GAIN_MIN >= model->seconds)
        return finding;

    /* The best of many was probably lucky, so only fresh times count. */
    session->stage = "confirmation";
    finding.gain = compare_trials(session, &model->trial, &best->trial);
    if (finding.gain > 0)
        finding.setting = best->trial.setting;
    return finding;
}
