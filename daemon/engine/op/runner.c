/* A runner's lifetime, and what other threads and nodes ask of it: packets, failures and pauses. */
#include "daemon/engine/op/runner.h"

#include <errno.h>

static void drop_open_calls(struct runner *runner)
{
    for (struct open_call *call; (call = open_call_of(runner->agreement.open)); free(call))
        agreement_remove(&runner->agreement);
}

void runner_free(struct runner *runner)
{
    if (!runner)
        return;
    pipeline_close(&runner->pipeline);
    drop_open_calls(runner);
    agreement_close(&runner->agreement);
    members_close(&runner->members);
    free(runner->net.peers);
    free(runner->piggyback_segment.bounds);
    free(runner);
}
DEFINE_CLEANUP(struct runner *, runner_free)

static int open_net(struct runner *runner, const struct node_table *node_table)
{
    const Pb__Formation *formation = runner->formation;
    struct group_peer *peers = runner->net.peers = calloc(formation->n_group_nodes, sizeof(*peers));
    size_t *bounds = runner->piggyback_segment.bounds =
        calloc(2 * (formation->n_group_nodes + 1), sizeof(*bounds));
    if (!peers || !bounds)
        return -ENOMEM;

    runner->piggyback_segment.result_bounds = bounds + formation->n_group_nodes + 1;
    for (size_t i = 0; i < formation->n_group_nodes; i++)
        peers[i].node = node_table_find(node_table, formation->group_nodes[i]->node);
    pipeline_open(&runner->pipeline, &runner->net, &runner->members);
    return agreement_open(&runner->agreement, &runner->net, formation->tuning);
}

int runner_new(const struct node_table *node_table, const Pb__Formation *formation,
               const struct group_shm *shm, struct account *account, struct regions *const *regions,
               struct runner **out)
{
    CLEANUP(runner_free) struct runner *runner = malloc(sizeof(*runner));
    if (!runner)
        return -ENOMEM;
    *runner = (struct runner){
        .shm = shm,
        .formation = formation,
        .planner = {.tuning = formation->tuning},
        .net = {.formation = formation,
                .generation = formation->generation,
                .self = shm->header.node,
                .size = shm->header.nodes,
                .account = account,
                .traffic = {.share = &account->share}},
        .sleep_seq = shm_daemon_sleep_seq(shm),
        .call = 1,
        .epoch = clock_now(),
        .broken_from = UINT64_MAX,
        .held_after = UINT64_MAX,
    };

    int r = members_open(&runner->members, shm, formation, regions);
    if (r == 0)
        r = open_net(runner, node_table);
    if (r == 0)
        *out = TAKE(runner);
    return r;
}

void runner_detach(struct runner *runner)
{
    pipeline_end(&runner->pipeline);
    pipeline_drop_early(&runner->pipeline, UINT64_MAX);
    for (uint32_t i = 0; i < runner->net.size; i++)
        route_close(&runner->net.peers[i].route);
}

void runner_receive(struct runner *runner, struct link *from, const struct packet_header *header,
                    const struct packet *packet)
{
    const struct group_net *net = &runner->net;
    const struct agreement *agreement = &runner->agreement;
    if (header->sender >= net->size || net->peers[header->sender].node != from->key.node ||
        runner_oldest_call(runner) >= runner->broken_from)
        return;

    const bool is_current = runner->pipeline.plan && header->exchange == runner->pipeline.exchange;
    const bool is_coming = header->exchange - agreement->oldest <= 2 * (uint64_t)EXCHANGES_MAX;
    if (header->kind == PACKET_AGREEMENT)
        agreement_receive(&runner->agreement, header->sender, packet);
    else if ((is_current || is_coming) && runner->call < runner->broken_from)
        pipeline_receive(&runner->pipeline, from, header, packet);
}

void runner_idle(struct runner *runner)
{
    partners_flush(&runner->agreement.partners, true);
}

void runner_move_on(struct runner *runner, uint64_t call)
{
    runner->state = RUNNER_AWAITING;
    runner->call = call;
    runner->arrived = 0;
    runner->fragment = 0;
    atomic_store_explicit(&runner->progress_seq, 0, memory_order_relaxed);
}

/* Other nodes may still need this one's deferred messages, for calls that have completed here. */
void runner_stop_if_broken(struct runner *runner)
{
    if (runner_oldest_call(runner) < runner->broken_from)
        return;
    runner->progress_seq = 0;
    runner_idle(runner);
    traffic_cancel(&runner->net.traffic, runner->net.rails);
    members_hang_up(&runner->members);
    /* Otherwise UCX may still be reading the regions, and runner_progress releases them later. */
    if (!runner->net.traffic.in_flight)
        members_end(&runner->members);
}

void runner_fail(struct runner *runner, uint64_t first_call, Pb__Status status, const char *cause)
{
    const uint64_t uncompleted = runner->completed + 1;
    first_call = MAX(first_call, uncompleted);
    if (first_call >= runner->broken_from)
        return;

    runner->broken_from = first_call;
    shm_fail(runner->shm, first_call, status, cause);
    runner_stop_if_broken(runner);
}

/* The member already holds its end of the socket, and calls may have finished since it got it. */
void runner_watch(struct runner *runner, uint32_t member, int fd)
{
    members_watch(&runner->members, member, fd);
    if (runner->completed > load_acquire(&shm_member_area(runner->shm, member)->retired))
        members_signal(&runner->members, member);
    if (runner_oldest_call(runner) >= runner->broken_from)
        members_hang_up(&runner->members);
}

void runner_monitor_routes(struct runner *runner)
{
    const struct partners *partners = &runner->agreement.partners;
    const struct group_peer *peers = runner->net.peers;
    const bool draining = runner->prev_removing || runner->prev_quiescing;
    const bool waits = runner_is_stalled(runner, &runner->progress_seq_at_beat) || draining;

    for (uint32_t i = 0; i < (waits ? runner->net.size : partners->count); i++)
        route_listen(&peers[waits ? i : partners->each[i].node].route);
}

static bool is_quiet(struct group_net *net)
{
    bool drained = !net->traffic.in_flight;
    for (uint32_t i = 0; i < net->size && !net->traffic.in_flight; i++)
        drained &= route_drain(&net->peers[i].route);
    return drained;
}

bool runner_flush(struct runner *runner)
{
    return runner->net.size == 1 ||
           (runner_oldest_call(runner) >= runner->broken_from && is_quiet(&runner->net));
}

void runner_inherit(struct runner *runner, uint64_t exchange)
{
    /* Members ring the doorbell only once per sleep number, so do not repeat the previous daemon's
     * numbers. */
    runner->sleep_seq = (uint32_t)clock_now();
    runner->completed = shm_last_completed(runner->shm);
    runner->call = runner->completed + 1;
    agreement_restart(&runner->agreement, exchange);
    runner->held_after = runner->completed;
}

/* A call in RUNNER_SERVING counts as not agreed: it can stop at any fragment, because the shared segment has
 * a checkpoint. Only the oldest open call can be committing. */
static uint64_t last_agreed_call(const struct runner *runner)
{
    const struct open_call *oldest = open_call_of(runner->agreement.open);
    const bool agreed = runner->state > RUNNER_AGREEING || (oldest && oldest->kind == OPEN_COMMITTING);
    return runner_oldest_call(runner) - !agreed;
}

/* No node can have agreed to a call later than this node's current one. */
void runner_hold(struct runner *runner, uint64_t last_call)
{
    if (runner->held_after == UINT64_MAX)
        runner->held_after = last_agreed_call(runner);
    runner->held_after = MAX(runner->held_after, MIN(last_call, runner->call));
}

bool runner_drain(struct runner *runner, uint64_t exchange)
{
    if (runner_has_calls_to_run(runner))
        return false;
    runner_idle(runner);
    if (!is_quiet(&runner->net))
        return false;

    members_end(&runner->members);
    runner->members_call = 0;
    runner_detach(runner);
    runner_move_on(runner, runner_oldest_call(runner));
    drop_open_calls(runner);
    agreement_restart(&runner->agreement, exchange);
    runner->planner.contended = false; /* as on the node that restarts, since all must plan alike */
    return true;
}

void runner_release(struct runner *runner)
{
    runner->held_after = UINT64_MAX;
}
