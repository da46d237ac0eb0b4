/* Finds whether anything beats the model's choice for one call. */
#include "client/ctl/tune/contest.h"

#include "proto/tuning.h"

#define WORTHWHILE 1.1
#define NEAR_TIE 1.05
#define BOUTS 7
#define LOSSES_MAX 1

#define ENTRANTS_MAX 32
#define HEATS 3
/* Who is within this factor of the leader runs the next heat. */
static const double cuts[HEATS] = {0, 1.6, 1.25};

struct entrant {
    struct trial trial;
    double times[HEATS], seconds;
    size_t heats;
};

/* The first entrant is the model's choice. */
struct field {
    struct session *session;
    struct entrant each[ENTRANTS_MAX];
    size_t count;
};

double duel(struct session *session, const struct trial *holder, const struct trial *challenger)
{
    double gains[BOUTS];
    for (size_t bout = 0, losses = 0; bout < BOUTS; bout++) {
        const double first = session_measure(session, bout % 2 ? challenger : holder);
        const double second = session_measure(session, bout % 2 ? holder : challenger);
        gains[bout] = bout % 2 ? second / first : first / second;
        if (gains[bout] <= 1 && ++losses > LOSSES_MAX)
            return 0;
    }
    const double gain = median(gains, BOUTS);
    return gain > WORTHWHILE ? gain : 0;
}

static struct entrant *find(struct field *field, const struct setting *setting)
{
    for (size_t i = 0; i < field->count; i++)
        if (setting_equal(&field->each[i].trial.setting, setting))
            return &field->each[i];
    return NULL;
}

static void enter(struct field *field, struct setting setting)
{
    if (find(field, &setting) || field->count == ENTRANTS_MAX)
        return;
    struct trial *trial = &field->each[field->count++].trial;
    *trial = field->each[0].trial;
    trial->setting = setting;
}

/* The neighbour is left out if it cannot run this call. Returns the model's algorithm. */
static const char *enter_algorithms(struct field *field, const struct setting *neighbour)
{
    const struct trial *call = &field->each[0].trial;
    const Pb__Forecast *forecast = session_forecast(field->session, call);
    const char *modelled = session_algorithm(field->session, call->collective, forecast->choice->algorithm);

    for (size_t i = 0; i < forecast->n_candidates; i++) {
        const Pb__Plan *plan = forecast->candidates[i];
        const char *algorithm = session_algorithm(field->session, call->collective, plan->algorithm);
        if (!algorithm || plan->seconds == 0)
            continue;
        if (algorithm != modelled)
            enter(field, (struct setting){.algorithm = algorithm});
        if (algorithm == neighbour->algorithm &&
            !setting_equal(neighbour, &(struct setting){.algorithm = modelled}))
            enter(field, *neighbour);
    }
    return modelled;
}

/* Each differs in one setting from what the model gives the leader's algorithm. */
static void enter_variants(struct field *field, const char *algorithm)
{
    struct trial trial = field->each[0].trial;
    trial.setting.algorithm = algorithm;
    const Pb__Plan *plan = session_forecast(field->session, &trial)->choice;
    const uint32_t nodes = field->session->nodes, radices[] = {2, 4, RADIX_MAX};
    const uint32_t segment = (uint32_t)plan->segment_bytes;

    for (size_t i = 0; i < LENGTH(radices) && plan->radix && plan->segments; i++)
        if (MIN(radices[i], nodes) != plan->radix)
            enter(field, (struct setting){algorithm, .radix = MIN(radices[i], nodes)});
    if (plan->window > 1 && nodes > 2)
        enter(field, (struct setting){algorithm, .window = MAX(MIN(plan->window, nodes - 1) / 4, 1)});
    if (segment > SEGMENT_BYTES_MIN)
        enter(field, (struct setting){algorithm, .segment = MAX(segment / 4, SEGMENT_BYTES_MIN)});
    if (plan->segments > 1 && segment < SEGMENT_BYTES_MAX)
        enter(field, (struct setting){algorithm, .segment = MIN(4 * (size_t)segment, SEGMENT_BYTES_MAX)});
    if (plan->segments > plan->depth && plan->depth && plan->depth < DEPTH_MAX)
        enter(field, (struct setting){algorithm, .depth = MIN(2 * plan->depth, DEPTH_MAX)});
}

static const struct entrant *leader_of(const struct field *field)
{
    const struct entrant *leader = field->each;
    for (size_t i = 1; i < field->count; i++)
        if (field->each[i].heats && field->each[i].seconds < leader->seconds)
            leader = &field->each[i];
    return leader;
}

/* Those that have run them already keep their times. */
static void run_heats(struct field *field)
{
    for (size_t heat = 0; heat < HEATS; heat++) {
        const double cut = cuts[heat] * leader_of(field)->seconds;
        for (struct entrant *entrant = field->each; entrant < field->each + field->count; entrant++) {
            if (entrant->heats != heat || (heat && entrant->seconds > cut))
                continue;
            entrant->times[entrant->heats++] = session_measure(field->session, &entrant->trial);
            entrant->seconds = median(entrant->times, entrant->heats);
        }
    }
}

struct finding contest(struct session *session, enum collective collective, uint64_t size,
                       const struct setting *neighbour)
{
    struct field field = {session, {{.trial = {collective, size, .alone = false}}}, 1};
    struct finding finding = {size, .modelled = enter_algorithms(&field, neighbour)};
    const struct entrant *model = field.each;

    session->stage = "contest";
    run_heats(&field);
    enter_variants(&field, leader_of(&field)->trial.setting.algorithm ?: finding.modelled);
    run_heats(&field);

    const struct entrant *best = leader_of(&field), *near = find(&field, neighbour);
    if (near && near != model && near->seconds < NEAR_TIE * best->seconds)
        best = near;
    if (best->seconds * WORTHWHILE >= model->seconds)
        return finding;

    /* The best of many was probably lucky, so only fresh times count. */
    session->stage = "confirmation";
    finding.gain = duel(session, &model->trial, &best->trial);
    if (finding.gain > 0)
        finding.setting = best->trial.setting;
    return finding;
}
