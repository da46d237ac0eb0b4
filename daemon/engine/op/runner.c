/* The state machine that runs one group's calls. runner.h lists its states. */
#include "daemon/engine/op/runner.h"

#include <errno.h>

#include "daemon/engine/op/agreement.h"

static void runner_move_on(struct runner *runner, uint64_t call);
static bool runner_has_calls_to_run(const struct runner *runner);

void runner_free(struct runner *runner)
{
    if (!runner)
        return;
    pipeline_close(&runner->pipeline);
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
    for (uint32_t i = 0; i < runner->net.size; i++)
        route_close(&runner->net.peers[i].route);
}

void runner_receive(struct runner *runner, struct link *from, const struct packet_header *header,
                    const struct packet *packet)
{
    const struct group_net *net = &runner->net;
    if (header->sender >= net->size || net->peers[header->sender].node != from->key.node ||
        header->call < runner->call || header->call >= runner->broken_from)
        return;

    if (header->segment & SEGMENT_AGREEMENT)
        agreement_receive(&runner->agreement, from, header, packet);
    else if (header->call == runner->call && runner->state >= RUNNER_AGREEING)
        pipeline_receive(&runner->pipeline, from, header, packet);
}

void runner_fail(struct runner *runner, uint64_t first_call, Pb__Status status, const char *cause)
{
    const uint64_t uncompleted = runner->completed + 1;
    first_call = MAX(first_call, uncompleted);
    if (first_call >= runner->broken_from)
        return;

    runner->broken_from = first_call;
    shm_fail(runner->shm, first_call, status, cause);
    if (runner->call >= first_call) {
        runner->progress_seq = 0;
        traffic_cancel(&runner->net.traffic, runner->net.rails);
        members_end(&runner->members);
        members_hang_up(&runner->members);
    }
}

/* The member already holds its end of the socket, and calls may have finished since it got it. */
void runner_watch(struct runner *runner, uint32_t member, int fd)
{
    members_watch(&runner->members, member, fd);
    if (runner->completed > load_acquire(&shm_member_area(runner->shm, member)->retired))
        members_signal(&runner->members, member);
    if (runner->call >= runner->broken_from)
        members_hang_up(&runner->members);
}

void runner_monitor_routes(struct runner *runner)
{
    const struct schedule *agreement = &runner->agreement.schedule;
    const struct group_peer *peers = runner->net.peers;
    const bool draining = runner->prev_removing || runner->prev_quiescing;
    const bool waits = runner_is_stalled(runner, &runner->progress_seq_at_beat) || draining;

    for (uint32_t i = 0; i < (waits ? runner->net.size : agreement->contact_count); i++)
        route_listen(&peers[waits ? i : agreement->contacts[i].peer].route);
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
    return runner->net.size == 1 || (runner->call >= runner->broken_from && is_quiet(&runner->net));
}

void runner_inherit(struct runner *runner, uint64_t exchange)
{
    /* Members ring the doorbell only once per sleep number, so do not repeat the previous daemon's
     * numbers. */
    runner->sleep_seq = (uint32_t)clock_now();
    runner->completed = shm_last_completed(runner->shm);
    runner->call = runner->completed + 1;
    runner->agreement.exchange = exchange;
    runner->held_after = runner->completed;
}

/* A call in RUNNER_SERVING can stop at any fragment, because the shared segment has a checkpoint. No node
 * can have agreed to a call later than this node's current one. */
void runner_hold(struct runner *runner, uint64_t last_call)
{
    if (runner->held_after == UINT64_MAX)
        runner->held_after = runner->state > RUNNER_AGREEING ? runner->call : runner->call - 1;
    runner->held_after = MAX(runner->held_after, MIN(last_call, runner->call));
}

bool runner_drain(struct runner *runner, uint64_t exchange)
{
    if (runner_has_calls_to_run(runner) || !is_quiet(&runner->net))
        return false;

    members_end(&runner->members);
    runner_detach(runner);
    runner_move_on(runner, runner->call);
    runner->agreement.exchange = MAX(runner->agreement.exchange, exchange);
    return true;
}

void runner_release(struct runner *runner)
{
    runner->held_after = UINT64_MAX;
}

static void update_progress_seq(struct runner *runner, bool streams)
{
    atomic_store_explicit(&runner->progress_seq, streams ? ++runner->moves : 0, memory_order_relaxed);
}

/* Starts waiting for the members to post `call`. */
static void runner_move_on(struct runner *runner, uint64_t call)
{
    runner->state = RUNNER_AWAITING;
    runner->call = call;
    runner->arrived = 0;
    runner->fragment = 0;
    update_progress_seq(runner, false);
    if (call >= runner->broken_from)
        members_hang_up(&runner->members);
}

/* Decides whether to trace from the post's timestamp, so that an untraced call does not read the clock. */
static void begin_entry(struct runner *runner)
{
    const struct slot *slot = shm_slot(runner->shm, 0, runner->call);
    const int64_t now = shm_is_traced(runner->shm, (int64_t)slot->time) ? clock_now() : 0;
    runner->entry = (struct trace_ring_entry){
        .call = runner->call, .began = now, .agreed = now, .collective = slot->signature.collective};
}

static bool complete(struct runner *runner)
{
    if (runner->entry.began) {
        runner->entry.ended = clock_now();
        trace_ring_write(&runner->shm->shared->trace_ring, runner->entry);
    }
    store_release(&runner->completed, runner->call);
    /* Release the regions first, so that a region which its rank frees next is uncharged immediately. */
    members_end(&runner->members);
    members_complete(&runner->members, runner->call, &runner->sig_check, runner->first_post);
    pipeline_end(&runner->pipeline);
    runner_move_on(runner, runner->call + 1);
    return true;
}

/* The members of a group on one node run some calls without the daemon. Skips those calls, and returns
 * true if there were any. */
static bool skip_lent_calls(struct runner *runner)
{
    const struct group_shm *shm = runner->shm;
    const bool lent = runner->arrived == shm->header.members && !shm_call_needs_daemon(shm, runner->call);

    /* Check this after reading the slots: once every member has retired the call, they may hold a later
     * one. */
    atomic_thread_fence(memory_order_acquire);
    const uint64_t unretired = shm_retired(shm) + 1;
    if (unretired > runner->call)
        runner_move_on(runner, unretired);
    else if (lent)
        runner_move_on(runner, runner->call + 1);
    else
        return false;
    return true;
}

static bool is_varied(const struct runner *runner)
{
    return signature_info(&runner->members.call.signature)->varied;
}

static void make_plan(struct runner *runner, const struct vcoll_totals *totals)
{
    runner->plan = plan_make(&runner->planner, &runner->members, totals);
    if (!runner->plan.piggybacks)
        pipeline_begin(&runner->pipeline, &runner->plan);
}

static void make_varied_plan(struct runner *runner, const struct vcoll_totals *heard)
{
    const uint64_t size_max = CALL_BYTES_MAX / runner->members.call.reduction.in_size;
    const struct vcoll_totals totals =
        vcoll_totals_bound(*heard, &runner->totals, runner->formation->size, size_max);
    make_plan(runner, &totals);
}

static bool await_posts(struct runner *runner)
{
    const struct group_shm *shm = runner->shm;
    struct members *members = &runner->members;

    runner->arrived = shm_first_absent(shm, runner->call, runner->arrived);
    if (shm_is_node_local(&shm->header) && skip_lent_calls(runner))
        return true;
    if (runner->arrived < shm->header.members)
        return false;

    begin_entry(runner);
    runner->sig_check = posts_read(members, runner->call);
    runner->first_post = shm_first_post(shm, runner->call);
    runner->state = RUNNER_PREPARING;
    if (!sig_check_agreed(&runner->sig_check) || is_varied(runner))
        return true;

    if (shm->header.nodes == 1 && local_is_vector(&members->call)) {
        members_set_fragments(members, members->call.fragments);
        runner->fragment = members_resume(members);
        runner->state = RUNNER_SERVING;
    } else {
        make_plan(runner, NULL);
    }
    return true;
}

static bool serve(struct runner *runner)
{
    if (runner->fragment == runner->members.call.fragments)
        return complete(runner);
    if (!layout_serve_vector(&runner->members, runner->fragment))
        return false;
    runner->fragment++;
    return true;
}

static bool has_piggyback_data(const struct runner *runner)
{
    return !is_varied(runner) && runner->plan.piggybacks && runner->members.call.fragments;
}

static struct agreement_msg *blank_agreement_msg(struct runner *runner)
{
    struct agreement_msg *msg = agreement_own_msg(&runner->agreement);
    *msg = (struct agreement_msg){.sig_check = runner->sig_check};
    runner->agreement.merging = (struct reduction){0};
    runner->agreement.result_node = NODE_NONE;
    return msg;
}

static bool prepare_agreement(struct runner *runner)
{
    struct agreement_msg *msg = blank_agreement_msg(runner);
    const bool agreed = sig_check_agreed(&runner->sig_check);

    msg->first_post = runner->first_post - runner->epoch;
    msg->contended = share_is_contended(runner->net.traffic.share);
    if (agreed && is_varied(runner))
        msg->totals = runner->totals = posts_vcoll_totals(&runner->members, runner->formation->salt);
    if (agreed && has_piggyback_data(runner) &&
        !piggyback_pack(&runner->members, &runner->piggyback_segment, &runner->agreement))
        return false;
    runner->state = RUNNER_AGREEING;
    return true;
}

static bool prepare_search_round(struct runner *runner)
{
    struct agreement_msg *msg = blank_agreement_msg(runner);

    mismatch_search_fill(&runner->mismatch_search, &runner->members, runner->formation->salt,
                         (struct bucket *)msg->payload);
    msg->bytes = BUCKETS * sizeof(struct bucket);
    runner->agreement.merging =
        reduction_of(kernel_set_fastest(), TYPE_UINT64, OP_SUM, STAGE_WHOLE, (struct mean){0});
    runner->state = RUNNER_SEARCHING;
    return true;
}

static bool search_mismatch(struct runner *runner)
{
    bool moved;
    const struct agreement_msg *msg = agreement_progress(&runner->agreement, runner->call, &moved);
    if (!msg)
        return moved;

    const bool found = mismatch_search_narrow(&runner->mismatch_search, &runner->members, runner->formation,
                                              (const struct bucket *)msg->payload, &runner->sig_check);
    return found ? complete(runner) : prepare_search_round(runner);
}

static bool agree(struct runner *runner)
{
    bool moved;
    struct agreement_msg *msg = agreement_progress(&runner->agreement, runner->call, &moved);
    if (!msg)
        return moved || (runner->pipeline.plan && pipeline_collect(&runner->pipeline));

    runner->first_post = (int64_t)((uint64_t)runner->epoch + (uint64_t)msg->first_post);
    runner->entry.agreed = runner->epoch = clock_now();
    runner->planner.contended = msg->contended;

    /* A peer's message can turn agreement into a mismatch, but cannot override a local mismatch. */
    if (!sig_check_agreed(&msg->sig_check))
        runner->sig_check = msg->sig_check;
    if (!sig_check_agreed(&runner->sig_check))
        return complete(runner);

    if (msg->totals.checksum) {
        runner->mismatch_search = mismatch_search_open(runner->formation->size);
        return prepare_search_round(runner);
    }
    if (is_varied(runner))
        make_varied_plan(runner, &msg->totals);
    members_confirm(&runner->members);
    if (has_piggyback_data(runner))
        piggyback_unpack(&runner->members, &runner->piggyback_segment, msg);
    if (runner->plan.piggybacks)
        return complete(runner);

    pipeline_open_routes(&runner->pipeline);
    runner->state = RUNNER_STREAMING;
    update_progress_seq(runner, true);
    return true;
}

static bool stream(struct runner *runner)
{
    if (pipeline_is_done(&runner->pipeline))
        return complete(runner);

    const bool moved = pipeline_progress(&runner->pipeline);
    if (moved)
        update_progress_seq(runner, true);
    return moved;
}

static bool (*const steps[])(struct runner *) = {
    [RUNNER_AWAITING] = await_posts,        [RUNNER_SERVING] = serve,
    [RUNNER_PREPARING] = prepare_agreement, [RUNNER_AGREEING] = agree,
    [RUNNER_SEARCHING] = search_mismatch,   [RUNNER_STREAMING] = stream,
};

static bool runner_has_calls_to_run(const struct runner *runner)
{
    return runner->call < runner->broken_from && runner->call <= runner->held_after;
}

/* Enough steps to take a small call from its posts to the network, or to its completion, in one turn. */
#define STEPS_PER_TURN 3

bool runner_progress(struct runner *runner)
{
    unsigned taken = 0;
    while (taken < STEPS_PER_TURN && runner_has_calls_to_run(runner) && !runner->net.out_of_memory &&
           !runner->net.route_failed && steps[runner->state](runner))
        taken++;
    return taken > 0;
}
