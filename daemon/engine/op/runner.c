/* A runner's lifetime, and what other threads and nodes ask of it: packets, failures and resuming. */
#include "daemon/engine/op/runner.h"

#include <assert.h>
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
    redo_log_close(&runner->log);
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
    pipeline_open(&runner->pipeline, &runner->net, &runner->members, &runner->log);
    return agreement_open(&runner->agreement, &runner->net, formation->tuning);
}

int runner_new(const struct node_table *node_table, const Pb__Formation *formation,
               const struct group_shm *shm, struct account *account, struct regions *const *regions,
               int log_fd, struct runner **out)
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
        .last_agreed = clock_now(),
        .broken_from = UINT64_MAX,
    };

    int r = members_open(&runner->members, shm, formation, regions);
    if (r == 0)
        r = redo_log_open(&runner->log, log_fd, shm->header.nodes, account) ?: open_net(runner, node_table);
    if (r == 0)
        *out = TAKE(runner);
    return r;
}

static void leave_network(struct runner *runner)
{
    pipeline_suspend(&runner->pipeline);
    for (uint32_t i = 0; i < runner->net.size; i++)
        route_close(&runner->net.peers[i].route);
}

void runner_detach(struct runner *runner)
{
    leave_network(runner);
    pipeline_release(&runner->pipeline);
    staging_buffer_pool_drop_user(runner->pipeline.call.pool, &runner->net);
}

void runner_receive(struct runner *runner, struct link *from, const struct packet_header *header,
                    const struct packet *packet)
{
    const struct group_net *net = &runner->net;
    const struct agreement *agreement = &runner->agreement;
    /* A stopped runner may yet go back to calls that have not failed. */
    const uint64_t broken_from = runner->phase == RUNNER_STOPPED ? UINT64_MAX : runner->broken_from;
    if (header->sender >= net->size || net->peers[header->sender].node != from->key.node ||
        header->epoch != net->epoch || runner->phase == RUNNER_STOPPING ||
        runner_oldest_call(runner) >= broken_from)
        return;

    const bool is_current = runner->pipeline.call.plan && header->exchange == runner->pipeline.call.exchange;
    const bool is_coming = header->exchange - agreement->oldest <= 2 * (uint64_t)EXCHANGES_MAX;
    if (header->kind == PACKET_AGREEMENT)
        agreement_receive(&runner->agreement, header->sender, packet);
    else if ((is_current || is_coming) && runner->call < broken_from)
        pipeline_receive(&runner->pipeline, from, header, packet);
}

void runner_idle(struct runner *runner)
{
    if (runner->phase == RUNNER_STARTED)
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
    if (runner_has_finished(runner))
        members_hang_up(&runner->members);
    runner_stop_if_broken(runner);
}

/* The member already holds its end of the socket, and calls may have finished since it got it. */
void runner_watch(struct runner *runner, uint32_t member, int fd)
{
    members_watch(&runner->members, member, fd);
    if (runner->completed > load_acquire(&shm_member_area(runner->shm, member)->retired))
        members_signal(&runner->members, member);
    if (runner_has_finished(runner) || runner_oldest_call(runner) >= runner->broken_from)
        members_hang_up(&runner->members);
}

uint32_t runner_monitor_routes(struct runner *runner)
{
    const struct partners *partners = &runner->agreement.partners;
    const bool waits =
        runner_is_stalled(runner, &runner->progress_seq_at_beat) || runner->phase == RUNNER_STOPPING;
    uint32_t unreached = NODE_NONE;

    for (uint32_t i = 0; i < (waits ? runner->net.size : partners->count); i++) {
        const uint32_t node = waits ? i : partners->each[i].node;
        if (!route_listen(&runner->net.peers[node].route, runner->net.rails))
            unreached = node;
    }
    return runner->phase == RUNNER_STARTED && runner_oldest_call(runner) < runner->broken_from ? unreached
                                                                                               : NODE_NONE;
}

void runner_inherit(struct runner *runner)
{
    /* Members ring the doorbell only once per sleep number, so avoid the last daemon's numbers. */
    runner->sleep_seq = (uint32_t)clock_now();
    runner->completed = shm_last_completed(runner->shm);
    runner->call = runner->completed + 1;
    runner->phase = RUNNER_STOPPING;
}

bool runner_stop(struct runner *runner)
{
    runner->phase = RUNNER_STOPPING;
    if (runner->net.traffic.in_flight)
        traffic_cancel(&runner->net.traffic, runner->net.rails);
    return !runner->net.traffic.in_flight;
}

struct position runner_reset(struct runner *runner, uint32_t epoch)
{
    const uint64_t call = runner->completed + 1;

    assert(runner->phase == RUNNER_STOPPING && !runner->net.traffic.in_flight);
    members_end(&runner->members);
    runner->members_call = 0;
    leave_network(runner);
    drop_open_calls(runner);
    agreement_restart(&runner->agreement);
    runner_move_on(runner, call);
    runner->planner.contended = false; /* as on a node that has restarted, since all must plan alike */
    runner->net.route_failed = false;
    runner->net.epoch = epoch;
    runner->phase = RUNNER_STOPPED;
    return (struct position){call, members_written(&runner->members, call)};
}

/* The position comes from other nodes' shared memory, so it may be anything. */
void runner_start(struct runner *runner, struct position start)
{
    assert(runner->phase == RUNNER_STOPPED);
    /* All nodes have stopped by now. */
    pipeline_release(&runner->pipeline);
    runner->start = start;
    runner->phase = RUNNER_STARTED;
    runner->last_agreed = clock_now();
    runner_move_on(runner, MIN(MAX(start.call, 1), runner->call));
}
