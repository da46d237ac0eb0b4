/* One node's side of the tune protocol. */
#include "daemon/tune/agent.h"

#include <errno.h>

#include "daemon/tune/trial.h"
#include "daemon/util/log.h"

struct tune_agent {
    uint32_t leader_node; /* the leader's node index */
    uint64_t tune;
};

static void report(const struct tuner *tuner, struct tune_agent to, const struct result *result)
{
    Pb__Report body = PB__REPORT__INIT;
    body.tune = to.tune;
    body.error = (char *)result->error;
    body.calls = result->calls;
    body.nanoseconds = result->nanoseconds;
    peers_send(tuner->runtime->peers, to.leader_node, NOTICE(REPORT, .report = &body));
}

void tune_agent_enlist(struct tuner *tuner, uint32_t leader_node, uint64_t tune)
{
    const struct tune_agent wanted = {leader_node, tune};
    struct result result = {0};

    if (tuner->tune_agent) {
        snprintf(result.error, sizeof(result.error), "it is in another tune, started on %s",
                 node_table_name(tuner->runtime->node_table, tuner->tune_agent->leader_node));
    } else if (!(tuner->tune_agent = malloc(sizeof(*tuner->tune_agent)))) {
        snprintf(result.error, sizeof(result.error), "%s", strerror(ENOMEM));
    } else {
        log_info("taking part in a tune, started on %s",
                 node_table_name(tuner->runtime->node_table, leader_node));
        *tuner->tune_agent = wanted;
        peers_watch(tuner->runtime->peers, leader_node);
    }
    report(tuner, wanted, &result);
}

static void on_done(struct tuner *tuner, const struct result *result)
{
    report(tuner, *tuner->tune_agent, result);
}

/* A trial of an unknown tune gets no report. If this node has lost the leader, the leader has also lost
 * this node, and is not waiting for one. */
void tune_agent_take_trial(struct tuner *tuner, Pb__Notice **notice)
{
    if (!tuner->tune_agent || tuner->tune_agent->tune != (*notice)->trial->tune)
        return;

    const int r = trial_is_valid((*notice)->trial) ? trial_start(tuner, notice, on_done) : -EINVAL;
    if (r < 0) {
        struct result result = {0};
        snprintf(result.error, sizeof(result.error), "cannot start a trial: %s", strerror(-r));
        on_done(tuner, &result);
    }
}

void tune_agent_dismiss(struct tuner *tuner, uint64_t tune)
{
    if (!tuner->tune_agent || tuner->tune_agent->tune != tune)
        return;
    trials_cancel(tuner);
    peers_unwatch(tuner->runtime->peers, tuner->tune_agent->leader_node);
    free(TAKE(tuner->tune_agent));
}

void tune_agent_lose_node(struct tuner *tuner, uint32_t node)
{
    if (tuner->tune_agent && tuner->tune_agent->leader_node == node)
        tune_agent_dismiss(tuner, tuner->tune_agent->tune);
}

void tune_agent_stop(struct tuner *tuner)
{
    trials_free(tuner);
    free(TAKE(tuner->tune_agent));
}
