/* The states that a runner takes a call through. runner.h lists them. */
#include "daemon/engine/op/piggyback.h"
#include "daemon/engine/op/runner.h"

/* Enough to take a call from its posts to the network, or to its completion, in one turn. */
#define STEPS_PER_TURN 3

static void note_streaming(struct runner *runner)
{
    atomic_store_explicit(&runner->progress_seq, ++runner->moves, memory_order_relaxed);
}

static void release_posts(struct runner *runner)
{
    if (runner->members_call)
        members_end(&runner->members);
    runner->members_call = 0;
}

static struct sig_check read_posts(struct runner *runner, uint64_t call)
{
    release_posts(runner);
    runner->members_call = call;
    return posts_read(&runner->members, call);
}

static bool is_recalled(const struct runner *runner, uint64_t call)
{
    return call <= runner->completed;
}

static void publish_completion(struct runner *runner, struct call_record *record)
{
    pipeline_drop_early(&runner->pipeline, runner->agreement.oldest);
    if (is_recalled(runner, record->number))
        return;

    if (record->entry.began) {
        record->entry.ended = clock_now();
        trace_ring_write(&runner->shm->shared->trace_ring, record->entry);
    }
    store_release(&runner->completed, record->number);
    /* Release the regions first, so that a region which its rank frees next is uncharged immediately. */
    if (runner->members_call == record->number)
        release_posts(runner);
    members_complete(&runner->members, record->number, &record->sig_check, record->first_post);
}

/* Completes the current call. No earlier one is open. */
static bool complete(struct runner *runner)
{
    publish_completion(runner, &runner->record);
    pipeline_end(&runner->pipeline);
    runner_move_on(runner, runner->call + 1);
    runner_stop_if_broken(runner);
    return true;
}

/* Returns true if peers may defer their answers. They must not if the members can post only a few calls
 * ahead, since those members would soon wait. */
static bool nobody_waits(const struct members *members)
{
    return members->all_detached && members->call.bytes <= SMALL_CELL_BYTES &&
           members->shm->header.calls_in_flight >= 2 * SMALL_CELLS;
}

/* Returns an exchange for the current call with this node's signatures, or NULL if out of memory. */
static struct open_call *open_call_new(struct runner *runner, unsigned kind, size_t capacity)
{
    const struct members *members = &runner->members;
    struct open_call *call = malloc(sizeof(*call) + capacity);
    if (!call) {
        runner->net.halt = HALT_MEMORY;
        return NULL;
    }

    /* Post times are relative to the end of the previous exchange. If that is still open, use the current
     * time. */
    const int64_t origin = runner->agreement.open ? clock_now() : runner->last_agreed;
    call->exchange = (struct exchange){&call->msg, capacity, .result_node = NODE_NONE};
    call->kind = kind;
    call->has_outputs = members->has_outputs;
    call->record = runner->record;
    call->msg = (struct agreement_msg){
        .sig_check = runner->record.sig_check,
        .first_post = runner->record.first_post - origin,
        .flags = (share_is_contended(runner->net.traffic.share) ? MSG_CONTENDED : 0) |
                 (members->uses_regions ? MSG_USES_REGIONS : 0) |
                 (members->loses_inputs ? MSG_LOSES_INPUTS : 0) |
                 (nobody_waits(members) ? MSG_NOBODY_WAITS : 0),
    };
    return call;
}

/* Logs and starts the exchange that opens the current call. Takes `call`. */
static void start_opening(struct runner *runner, struct open_call *call, bool is_logged)
{
    if (!is_logged && runner->net.size > 1)
        redo_log_put_call(&runner->log, runner->call, &call->msg, call->exchange.capacity);
    agreement_start(&runner->agreement, &call->exchange);
}

static const struct logged_call *find_logged(const struct runner *runner)
{
    return runner->net.size > 1 ? redo_log_find_call(&runner->log, runner->call) : NULL;
}

/* Replaces an exchange's message with the logged one. Nobody defers an answer to it. */
static void read_logged(const struct runner *runner, const struct logged_call *logged, struct open_call *call)
{
    redo_log_read_call(&runner->log, logged, &call->msg);
    call->msg.flags &= ~MSG_NOBODY_WAITS;
    call->msg.first_post = 0;
}

/* A peer's message can turn agreement into a mismatch, but cannot override a local mismatch. */
static void take_agreement(struct runner *runner, const struct agreement_msg *msg, struct call_record *record)
{
    record->first_post = (int64_t)((uint64_t)runner->last_agreed + (uint64_t)msg->first_post);
    record->entry.agreed = runner->last_agreed = clock_now();
    runner->planner.contended = msg->flags & MSG_CONTENDED;
    if (!sig_check_agreed(&msg->sig_check))
        record->sig_check = msg->sig_check;
}

/* Removes and returns the oldest open call, if its exchange has finished. `current` selects either the
 * current call or an earlier one. The caller frees it. */
static struct open_call *take_finished(struct runner *runner, bool current)
{
    struct open_call *call = open_call_of(agreement_finished(&runner->agreement));
    if (!call || (call->kind == OPEN_CURRENT) != current)
        return NULL;
    agreement_remove(&runner->agreement);
    return call;
}

/* Piggybacked calls */

/* A call that has been logged is not packed again, since a crash may have left its output half written over
 * its input. A member may have changed its post since then. */
static bool start_piggybacked(struct runner *runner)
{
    struct members *members = &runner->members;
    const struct logged_call *logged = find_logged(runner);
    const bool has_data = sig_check_agreed(&runner->record.sig_check) && members->call.fragments;
    const size_t capacity = members->is_recalled ? logged->capacity
                            : has_data           ? piggyback_measure(members, &runner->piggyback_segment)
                                                 : 0;
    const bool is_logged = members->is_recalled || (logged && has_data && logged->capacity == capacity &&
                                                    signature_equal(&logged->msg.sig_check.common.signature,
                                                                    &members->call.signature));
    CLEANUP(free) struct open_call *call = open_call_new(runner, OPEN_PIGGYBACKED, capacity);
    if (!call)
        return false;

    if (has_data)
        piggyback_prepare(members, &call->exchange);
    if (is_logged)
        read_logged(runner, logged, call);
    else if (has_data && !piggyback_pack(members, &runner->piggyback_segment, &call->exchange))
        return false;
    start_opening(runner, TAKE(call), is_logged);
    runner_move_on(runner, runner->call + 1);
    return true;
}

/* If the runner has gone on to later calls, it reads the posts again. A member may have changed its own. */
static void deliver_piggybacked(struct runner *runner, struct open_call *call)
{
    struct members *members = &runner->members;

    if (runner->members_call != call->record.number) {
        const struct sig_check again = read_posts(runner, call->record.number);
        sig_check_merge(&call->record.sig_check, &again);
        if (!sig_check_agreed(&call->record.sig_check))
            return;
        members_set_fragments(members, 1);
        piggyback_measure(members, &runner->piggyback_segment);
    }
    piggyback_unpack(members, &runner->piggyback_segment, &call->exchange);
}

/* Completes the oldest open call if its exchange has finished. */
static bool complete_open_call(struct runner *runner)
{
    CLEANUP(free) struct open_call *call = take_finished(runner, false);
    if (!call)
        return false;

    if (call->kind == OPEN_PROGRESS) {
        if (call->record.number == runner->call) {
            runner->pipeline.delivered_everywhere = call->segments;
            runner->awaits_receivers = false;
        }
        return true;
    }
    if (call->kind == OPEN_PIGGYBACKED) {
        take_agreement(runner, &call->msg, &call->record);
        if (sig_check_agreed(&call->record.sig_check) && call->exchange.capacity && call->has_outputs)
            deliver_piggybacked(runner, call);
    }
    publish_completion(runner, &call->record);
    runner_stop_if_broken(runner);
    return true;
}

/* The current call */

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
    if (unretired <= runner->call && !lent)
        return false;
    runner_move_on(runner, MAX(unretired, runner->call + 1));
    runner_stop_if_broken(runner);
    return true;
}

static bool is_varied(const struct runner *runner)
{
    return signature_info(&runner->members.call.signature)->varied;
}

/* Decides whether to trace from the post's timestamp, so that an untraced call does not read the clock. */
static void begin_record(struct runner *runner)
{
    const struct slot *slot = shm_slot(runner->shm, 0, runner->call);
    const int64_t now = shm_is_traced(runner->shm, (int64_t)slot->time) ? clock_now() : 0;

    runner->record = (struct call_record){
        runner->call,
        read_posts(runner, runner->call),
        shm_first_post(runner->shm, runner->call),
        {.call = runner->call, .began = now, .agreed = now, .collective = slot->signature.collective},
    };
}

/* Piggybacked calls are the latest open ones, since no other call starts behind them. */
static bool has_piggybacked_calls(const struct runner *runner)
{
    return runner->agreement.open && open_call_of(runner->agreement.open->prev)->kind == OPEN_PIGGYBACKED;
}

static uint64_t first_fragment(const struct runner *runner)
{
    return runner->call == runner->start.call ? runner->start.fragment : 0;
}

static void begin_pipeline(struct runner *runner, uint64_t exchange)
{
    pipeline_begin(&runner->pipeline, &runner->plan, exchange, first_fragment(runner));
}

/* A v form is planned only after its agreement. A recalled call that mismatched may have no segments in the
 * log. */
static bool begins_before_agreement(const struct runner *runner)
{
    return !is_varied(runner) && (!runner->members.is_recalled ||
                                  redo_log_segments_end(&runner->log, runner->call) == runner->plan.segments);
}

static bool start_agreement(struct runner *runner)
{
    struct open_call *call = open_call_new(runner, OPEN_CURRENT, 0);
    if (!call)
        return false;

    if (runner->members.is_recalled)
        read_logged(runner, find_logged(runner), call);
    else if (is_varied(runner))
        call->msg.totals = posts_vcoll_totals(&runner->members, runner->formation->salt);
    runner->totals = call->msg.totals;
    if (begins_before_agreement(runner))
        begin_pipeline(runner, runner->agreement.next);
    start_opening(runner, call, runner->members.is_recalled);
    runner->state = RUNNER_AGREEING;
    return true;
}

static bool recall(struct runner *runner)
{
    const struct logged_call *logged = find_logged(runner);
    if (!logged) {
        runner->net.halt = HALT_NOT_LOGGED;
        return false;
    }

    release_posts(runner);
    runner->record = (struct call_record){.number = runner->call, .sig_check = logged->msg.sig_check};
    posts_recall(&runner->members, runner->call, &runner->record.sig_check);
    return true;
}

/* Returns true if the members have posted the current call, and it can start. */
static bool is_posted(struct runner *runner)
{
    const struct group_shm *shm = runner->shm;

    if (!runner->arrived && runner->net.formation->channel && agreement_is_awaited(&runner->agreement))
        store_release(&shm->shared->awaited_call, runner->call);
    return runner->arrived == shm->header.members && agreement_has_room(&runner->agreement) &&
           !shm_is_delegated(shm, runner->call) && posts_are_staged(shm, runner->call);
}

static bool await_posts(struct runner *runner)
{
    const struct group_shm *shm = runner->shm;
    struct members *members = &runner->members;

    if (is_recalled(runner, runner->call)) {
        if (!agreement_has_room(&runner->agreement) || !recall(runner))
            return false;
    } else {
        runner->arrived = shm_first_absent(shm, runner->call, runner->arrived);
        if (shm_is_node_local(&shm->header) && skip_lent_calls(runner))
            return true;
        if (!is_posted(runner))
            return false;
        begin_record(runner);
    }
    if (!sig_check_agreed(&runner->record.sig_check))
        return start_piggybacked(runner);

    const bool serves = shm->header.nodes == 1 && local_is_vector(&members->call);
    if (!serves && !is_varied(runner)) {
        runner->plan = plan_make(&runner->planner, members, NULL);
        if (runner->plan.piggybacks)
            return start_piggybacked(runner);
    }
    /* Earlier piggybacked calls need `members` to deliver their results. */
    if (has_piggybacked_calls(runner)) {
        runner->state = RUNNER_QUEUED;
        return true;
    }
    if (!serves)
        return start_agreement(runner);

    members_set_fragments(members, members->call.fragments);
    runner->fragment = members_resume(members);
    runner->state = RUNNER_SERVING;
    return true;
}

static bool await_turn(struct runner *runner)
{
    if (has_piggybacked_calls(runner))
        return false;
    runner->state = RUNNER_AWAITING;
    return true;
}

/* The runner then waits until the members have retired the call, and skips it. */
static bool delegate(struct runner *runner, uint64_t done)
{
    if (!members_delegate(&runner->members, done))
        return false;
    release_posts(runner);
    pipeline_end(&runner->pipeline);
    runner_move_on(runner, runner->call);
    return true;
}

static bool serve(struct runner *runner)
{
    if (runner->members.read == runner->fragment && delegate(runner, runner->fragment))
        return true;
    if (runner->fragment == runner->members.call.fragments)
        return complete(runner);
    if (!layout_serve_vector(&runner->members, runner->fragment))
        return false;
    runner->fragment++;
    return true;
}

static bool start_search_round(struct runner *runner)
{
    struct open_call *call = open_call_new(runner, OPEN_CURRENT, BUCKETS * sizeof(struct bucket));
    if (!call)
        return false;

    mismatch_search_fill(&runner->mismatch_search, &runner->members, runner->formation->salt,
                         (struct bucket *)msg_payload(&call->msg));
    call->msg.bytes = (uint32_t)call->exchange.capacity;
    call->exchange.merging =
        reduction_of(kernel_set_fastest(), TYPE_UINT64, OP_SUM, STAGE_WHOLE, (struct mean){0});
    agreement_start(&runner->agreement, &call->exchange);
    runner->state = RUNNER_SEARCHING;
    return true;
}

static bool search_mismatch(struct runner *runner)
{
    CLEANUP(free) struct open_call *call = take_finished(runner, true);
    if (!call)
        return false;

    const bool found =
        mismatch_search_narrow(&runner->mismatch_search, &runner->members, runner->formation,
                               (const struct bucket *)msg_payload(&call->msg), &runner->record.sig_check);
    if (found && runner->net.size > 1)
        redo_log_put_verdict(&runner->log, runner->call, &runner->record.sig_check);
    return found ? complete(runner) : start_search_round(runner);
}

static void make_varied_plan(struct runner *runner, const struct agreement_msg *msg)
{
    const uint64_t size_max = CALL_BYTES_MAX / runner->members.call.reduction.in_size;
    const struct vcoll_totals totals =
        vcoll_totals_bound(msg->totals, &runner->totals, runner->formation->size, size_max);

    runner->plan = plan_make(&runner->planner, &runner->members, &totals);
}

/* The exchange ends when all nodes have delivered that many segments. Returns false if it must wait. */
static bool start_progress_exchange(struct runner *runner, uint64_t segments)
{
    struct open_call *call =
        agreement_has_room(&runner->agreement) ? open_call_new(runner, OPEN_PROGRESS, 0) : NULL;
    if (!call)
        return false;

    call->segments = segments;
    agreement_start(&runner->agreement, &call->exchange);
    return true;
}

/* A rendezvous cannot be queued, so its receiver must have begun the call, which a v form does only now. And
 * a receiver that has not yet seen the agreement end may write no output, so it would have to copy the first
 * segments. In both cases, one more exchange comes before the data. */
static void begin_streaming(struct runner *runner, const struct agreement_msg *msg)
{
    const struct plan *plan = &runner->plan;
    const uint64_t interval = msg->flags & MSG_LOSES_INPUTS ? plan->progress_interval : 0;

    if (!runner->pipeline.call.plan)
        begin_pipeline(runner, msg->exchange);
    members_confirm(&runner->members);
    pipeline_open_routes(&runner->pipeline);
    runner->commits = runner->net.size > 1 &&
                      (plan->always_commits || (plan->maps_regions && msg->flags & MSG_USES_REGIONS));
    runner->next_progress = interval ? roundup(runner->pipeline.call.first + 1, interval) : UINT64_MAX;
    runner->awaits_receivers = plan->has_rendezvous && (is_varied(runner) || plan->always_commits);
    if (runner->awaits_receivers)
        start_progress_exchange(runner, runner->pipeline.call.first);
    runner->state = RUNNER_STREAMING;
    note_streaming(runner);
}

static bool agree(struct runner *runner)
{
    const bool moved = agreement_progress(&runner->agreement);
    CLEANUP(free) struct open_call *call = take_finished(runner, true);
    if (!call)
        return pipeline_run_ahead(&runner->pipeline) || moved;

    take_agreement(runner, &call->msg, &runner->record);
    if (!sig_check_agreed(&runner->record.sig_check)) {
        runner->state = RUNNER_DRAINING;
        return true;
    }
    if (call->msg.totals.checksum && is_varied(runner)) {
        runner->mismatch_search = mismatch_search_open(runner->formation->size);
        return start_search_round(runner);
    }
    if (is_varied(runner))
        make_varied_plan(runner, &call->msg);
    if (runner->plan.piggybacks)
        return complete(runner);
    begin_streaming(runner, &call->msg);
    return true;
}

static bool drain(struct runner *runner)
{
    return !runner->net.traffic.in_flight && complete(runner);
}

static bool start_commit(struct runner *runner)
{
    struct open_call *call =
        agreement_has_room(&runner->agreement) ? open_call_new(runner, OPEN_COMMITTING, 0) : NULL;
    if (!call)
        return false;

    agreement_start(&runner->agreement, &call->exchange);
    pipeline_end(&runner->pipeline);
    runner_move_on(runner, runner->call + 1);
    return true;
}

static bool stream(struct runner *runner)
{
    if (runner->awaits_receivers)
        return pipeline_run_ahead(&runner->pipeline);
    if (delegate(runner, runner->pipeline.delivered))
        return true;
    if (runner->next_progress < runner->plan.segments &&
        runner->next_progress <= pipeline_delivered_segments(&runner->pipeline)) {
        if (!start_progress_exchange(runner, runner->next_progress))
            return false;
        runner->next_progress += runner->plan.progress_interval;
        return true;
    }
    if (!pipeline_is_done(&runner->pipeline)) {
        const bool moved = pipeline_progress(&runner->pipeline);
        if (moved)
            note_streaming(runner);
        return moved;
    }
    /* After a withdrawal, the call waits for the group failure that the member has requested. */
    if (runner->plan.maps_regions && !members_regions_are_intact(&runner->members))
        return false;
    return runner->commits ? start_commit(runner) : complete(runner);
}

static bool (*const steps[])(struct runner *) = {
    [RUNNER_AWAITING] = await_posts, [RUNNER_QUEUED] = await_turn,         [RUNNER_SERVING] = serve,
    [RUNNER_AGREEING] = agree,       [RUNNER_SEARCHING] = search_mismatch, [RUNNER_DRAINING] = drain,
    [RUNNER_STREAMING] = stream,
};

static bool may_run(const struct runner *runner, uint64_t call)
{
    return call < runner->broken_from && runner->phase == RUNNER_STARTED && !runner->net.halt &&
           !runner->net.route_failed;
}

/* A step that only opens a call is not counted, so that all posted calls go in one batch. The agreement's
 * room bounds their number. */
static bool take_steps(struct runner *runner)
{
    bool moved = false;
    for (unsigned taken = 0; taken < STEPS_PER_TURN && may_run(runner, runner->call); moved = true) {
        const uint64_t exchange = runner->agreement.next;
        if (!steps[runner->state](runner))
            break;
        taken += runner->state != RUNNER_AWAITING || runner->agreement.next == exchange;
    }
    return moved;
}

bool runner_progress(struct runner *runner)
{
    if (runner_oldest_call(runner) >= runner->broken_from && !runner->net.traffic.in_flight)
        release_posts(runner);

    bool moved = take_steps(runner);
    if (may_run(runner, runner_oldest_call(runner)))
        moved |= agreement_progress(&runner->agreement);
    while (may_run(runner, runner_oldest_call(runner)) && complete_open_call(runner))
        moved = true;
    return moved;
}
