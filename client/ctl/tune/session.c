/* The connection through which "collctl tune" has the daemon time and predict calls. */
#include "client/ctl/tune/session.h"

#include <assert.h>
#include <string.h>

/* The daemon itself reports a node that is lost, so this is only for a daemon that is stuck. */
#define TUNE_TIMEOUT (120 * SECOND)

static Pb__Reply *call_daemon(struct session *session, Pb__Request request, int64_t timeout)
{

    const enum exit_code code = rpc_call(session->options->socket, request, timeout, &session->answer);
    if (code)
        exit(fail(code, "%s", session->answer.error));
    return session->answer.reply;
}

void session_open(struct session *session, const struct options *options)
{
    session->options = options;
    session->measurements = must(json_array());

    Pb__AlgorithmQuery all = {PB_BASE(algorithm_query), .collectives = UINT32_MAX};
    call_daemon(session, REQUEST_OF(ALGORITHMS, .algorithms = &all), ASK_TIMEOUT);
    session->algorithm_list = TAKE(session->answer.reply);

    Pb__TuneQuery query = {PB_BASE(tune_query), .nodes = (uint32_t)options->nodes};
    session->reserved = call_daemon(session, REQUEST_OF(TUNE, .tune = &query), TUNE_TIMEOUT)->tune;
    session->tune_reply = TAKE(session->answer.reply);
    session->nodes = (uint32_t)session->reserved->n_nodes;
    session->tuning = *session->reserved->tuning;
    session->started = clock_now();
    session->deadline = session->started + MIN(options->time, NEVER / 2);
}

void session_cleanup(struct session *session)
{
    answer_cleanup(&session->answer);
    message_free(session->tune_reply);
    message_free(session->algorithm_list);
    json_decref(session->measurements);
}

static Pb__Rule rule_for(const struct trial *trial)
{
    Pb__Rule rule = PB__RULE__INIT;
    rule.collectives = 1U << trial->collective;
    rule.size_min = trial->size / 2; /* blocks are rounded down to whole elements */
    rule.size_max = trial->size;
    rule.nodes_max = UINT32_MAX;
    rule.algorithm = (char *)(trial->setting.algorithm ?: "");
    rule.radix = trial->setting.radix;
    rule.window = trial->setting.window;
    rule.segment = trial->setting.segment;
    rule.depth = trial->setting.depth;
    rule.rendezvous = trial->setting.rendezvous;
    return rule;
}

static const Pb__Reply *submit(struct session *session, Pb__Request__KindCase kind, const struct trial *trial)
{
    Pb__Rule rule = rule_for(trial), *rules = &rule;
    Pb__Tuning tuning = session->tuning;
    tuning.radix = trial->agreement_radix ?: tuning.radix;
    tuning.rules = &rules;
    tuning.n_rules = 1;

    Pb__TrialQuery query = PB__TRIAL_QUERY__INIT;
    query.collective = trial->collective;
    query.size = trial->size;
    query.tuning = &tuning;
    query.duration = (uint64_t)session->duration;
    query.alone = trial->alone;
    /* `trial` and `prediction` are in one union. */
    const Pb__Request request = {PB_BASE(request), .kind_case = kind, .trial = &query};
    return call_daemon(session, request, MAX(TUNE_TIMEOUT, MIN(session->options->time, NEVER / 2)));
}

static json_t *number_or_null(uint32_t number)
{
    return number ? json_integer(number) : json_null();
}

static void record(struct session *session, const struct trial *trial, const Pb__Timing *timing)
{
    json_t *object = must(json_pack("{ss ss sI sI}", "stage", session->stage, "collective",
                                    collective_name(trial->collective), "size", (json_int_t)trial->size,
                                    "nodes", (json_int_t)(trial->alone ? 1 : session->nodes)));
    setting_encode(&trial->setting, object);
    json_object_set_new(object, "rendezvous",
                        trial->setting.rendezvous ? json_boolean(trial->setting.rendezvous <= trial->size)
                                                  : json_null());
    json_object_set_new(object, "agreement_radix", number_or_null(trial->agreement_radix));
    json_object_set_new(object, "calls", json_integer((json_int_t)timing->calls));
    json_object_set_new(object, "seconds", json_real(timing->seconds));
    json_array_append_new(session->measurements, object);
}

double session_measure(struct session *session, const struct trial *trial)
{
    const int64_t start = clock_now();
    const Pb__Timing *timing = submit(session, PB__REQUEST__KIND_TRIAL, trial)->trial;

    /* A trial of longer calls makes fewer of them, down to 2. */
    session->next_cost += (double)(clock_now() - start) * MAX(1, 8 / (double)timing->calls);
    record(session, trial, timing);
    return timing->seconds;
}

const Pb__Prediction *session_prediction(struct session *session, const struct trial *trial)
{
    return submit(session, PB__REQUEST__KIND_PREDICTION, trial)->prediction;
}

const char *session_algorithm(const struct session *session, enum collective collective, const char *name)
{
    const Pb__AlgorithmList *list = session->algorithm_list->algorithms;
    for (size_t i = 0; i < list->n_algorithms; i++) {
        const Pb__AlgorithmInfo *info = list->algorithms[i];
        if (strcmp(info->collective, collective_name(collective)) == 0 && strcmp(info->algorithm, name) == 0)
            return !info->rule_only || session->options->one_sided ? info->algorithm : NULL;
    }
    return NULL;
}

bool setting_equal(const struct setting *a, const struct setting *b)
{
    return a->algorithm == b->algorithm && a->radix == b->radix && a->window == b->window &&
           a->segment == b->segment && a->depth == b->depth && a->rendezvous == b->rendezvous;
}

void setting_encode(const struct setting *setting, json_t *object)
{
    json_object_set_new(object, "algorithm",
                        setting->algorithm ? json_string(setting->algorithm) : json_null());
    json_object_set_new(object, "radix", number_or_null(setting->radix));
    json_object_set_new(object, "window", number_or_null(setting->window));
    json_object_set_new(object, "segment_bytes", number_or_null(setting->segment));
    json_object_set_new(object, "depth", number_or_null(setting->depth));
}

static int compare_values(const void *left, const void *right)
{
    return ORDER(*(const double *)left, *(const double *)right);
}

double median(double *values, size_t count)
{
    assert(count > 0);
    qsort(values, count, sizeof(*values), compare_values);
    return values[(count - 1) / 2];
}
