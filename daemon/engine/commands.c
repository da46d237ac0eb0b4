/* The work items that pass between the main thread and a data thread. Each is defined above its sender. */
#include <utlist.h>

#include "daemon/engine/state.h"
#include "proto/socket/channel.h"

static void report_added(void *context, void *handle)
{
    const struct engine_owner *owner = context;
    owner->added(owner->context, *(uint32_t *)handle);
}

void report_removed(void *context, void *handle)
{
    const struct engine_owner *owner = context;
    owner->removed(owner->context, *(uint32_t *)handle);
}

struct halt_report {
    uint32_t handle;
    enum halt halt;
};

static void tell_halt(void *context, void *arg)
{
    const struct engine_owner *owner = context;
    const struct halt_report *report = arg;
    owner->halted(owner->context, report->handle, report->halt);
}

void report_halt(const struct runner *runner)
{
    const struct halt_report report = {runner->handle, runner->net.halt};
    workqueue_post(runner->engine->outbox, tell_halt, &report, sizeof(report));
}

static void tell_finished(void *context, void *handle)
{
    const struct engine_owner *owner = context;
    owner->finished(owner->context, *(uint32_t *)handle);
}

void report_finished(struct runner *runner)
{
    runner->is_end_reported = true;
    workqueue_post(runner->engine->outbox, tell_finished, &runner->handle, sizeof(runner->handle));
}

struct route_report {
    uint32_t handle;
    struct route_failure failure;
};

static void tell_route_failure(void *context, void *arg)
{
    const struct engine_owner *owner = context;
    const struct route_report *report = arg;
    owner->route_failed(owner->context, report->handle, &report->failure);
}

static void report_route_failure(const struct runner *runner, struct route_failure failure, const char *why)
{
    struct route_report report = {runner->handle, failure};

    report.failure.epoch = runner->net.epoch;
    snprintf(report.failure.why, sizeof(report.failure.why), "%s", why);
    workqueue_post(runner->engine->outbox, tell_route_failure, &report, sizeof(report));
}

void report_link_failure(void *context, const struct link *link, const char *why)
{
    const struct engine *engine = context;

    for (struct runner *runner = engine->by_handle; runner; runner = runner->by_handle.next) {
        for (uint32_t node = 0; node < runner->net.size && !runner->net.route_failed; node++) {
            runner->net.route_failed = route_note_failure(&runner->net.peers[node].route, link);
            if (runner->net.route_failed)
                report_route_failure(runner, (struct route_failure){.group_node = node, .rail = link->rail},
                                     why);
        }
    }
}

void report_unreached(const struct runner *runner, uint32_t group_node)
{
    report_route_failure(runner, (struct route_failure){.group_node = group_node, .is_final = true},
                         route_error(&runner->net.peers[group_node].route));
}

static void tell_link_change(void *context, void *report)
{
    const struct engine_owner *owner = context;
    owner->link_changed(owner->context, report);
}

void report_link_change(void *engine, const struct link_report *report)
{
    workqueue_post(((struct engine *)engine)->outbox, tell_link_change, report, sizeof(*report));
}

struct group_node_note {
    uint32_t handle, group_node;
};

static void tell_new_neighbour(void *context, void *arg)
{
    const struct engine_owner *owner = context;
    const struct group_node_note *new_neighbour = arg;
    owner->met(owner->context, new_neighbour->handle, new_neighbour->group_node);
}

static void on_route_open(struct group_net *net, uint32_t peer)
{
    const struct runner *runner = CONTAINER_OF(net, struct runner, net);
    const struct group_node_note arg = {runner->handle, peer};
    workqueue_post(runner->engine->outbox, tell_new_neighbour, &arg, sizeof(arg));
}

static void on_progress(struct group_net *net)
{
    engine_wake(CONTAINER_OF(net, struct runner, net));
}

static void add(void *context, void *arg)
{
    struct engine *engine = context;
    struct runner *runner = *(struct runner **)arg;

    runner->engine = engine;
    runner->pipeline.call.pool = &engine->pool;
    runner->net.rails = engine->rails;
    runner->net.on_route_open = on_route_open;
    runner->net.on_progress = on_progress;
    /* Retry until memory is available: the main thread relies on this succeeding. */
    while (!runner->by_handle.tbl)
        HASH_ADD(by_handle, engine->by_handle, handle, sizeof(runner->handle), runner);
    while (!runner->by_generation.tbl)
        HASH_ADD(by_generation, engine->by_generation, net.generation, sizeof(uint64_t), runner);
    workqueue_post(engine->outbox, report_added, &runner->handle, sizeof(runner->handle));
}

void engine_add(struct engine *engine, uint32_t handle, struct runner *runner)
{
    runner->handle = handle;
    workqueue_post(engine->inbox, add, &runner, sizeof(runner));
}

struct break_order {
    uint32_t handle;
    uint64_t first_call;
    Pb__Status status;
    char cause[CAUSE_BYTES];
};

/* The runner may have been removed while this request was queued. */
static void break_runner(void *engine, void *arg)
{
    const struct break_order *request = arg;
    struct runner *runner = engine_find(engine, request->handle);
    if (runner) {
        runner_fail(runner, request->first_call, request->status, request->cause);
        engine_wake(runner);
    }
}

void engine_fail_group(struct engine *engine, uint32_t handle, uint64_t first_call, Pb__Status status,
                       const char *cause)
{
    struct break_order request = {.handle = handle, .first_call = first_call, .status = status};
    snprintf(request.cause, sizeof(request.cause), "%s", cause);
    workqueue_post(engine->inbox, break_runner, &request, sizeof(request));
}

struct member_key {
    uint32_t handle, member;
};

static void drop_member(void *engine, void *arg)
{
    const struct member_key *name = arg;
    struct runner *runner = engine_find(engine, name->handle);
    if (runner)
        members_drop(&runner->members, name->member);
}

void engine_drop_member(struct engine *engine, uint32_t handle, uint32_t member)
{
    workqueue_post(engine->inbox, drop_member, &(struct member_key){handle, member},
                   sizeof(struct member_key));
}

struct watch_order {
    struct member_key key;
    int fd;
};

static void watch(void *engine, void *arg)
{
    const struct watch_order *request = arg;
    runner_watch(engine_find(engine, request->key.handle), request->key.member, request->fd);
}

void engine_set_completion_fd(struct engine *engine, uint32_t handle, uint32_t member, int fd)
{
    workqueue_post(engine->inbox, watch, &(struct watch_order){{handle, member}, fd},
                   sizeof(struct watch_order));
}

struct epoch_note {
    uint32_t handle, epoch;
    struct position position;
};

static void stop_runner(void *context, void *arg)
{
    struct engine *engine = context;
    const struct epoch_note *note = arg;
    struct runner *runner = engine_find(engine, note->handle);

    runner_stop(runner);
    runner->next_epoch = note->epoch;
    if (!runner->prev_stopping)
        DL_APPEND2(engine->stopping_runners, runner, prev_stopping, next_stopping);
}

void engine_stop_group(struct engine *engine, uint32_t handle, uint32_t epoch)
{
    workqueue_post(engine->inbox, stop_runner, &(struct epoch_note){.handle = handle, .epoch = epoch},
                   sizeof(struct epoch_note));
}

static void tell_stopped(void *context, void *arg)
{
    const struct engine_owner *owner = context;
    const struct epoch_note *note = arg;
    owner->stopped(owner->context, note->handle, note->epoch, note->position);
}

void report_stopped(const struct runner *runner, struct position position)
{
    const struct epoch_note note = {runner->handle, runner->net.epoch, position};
    workqueue_post(runner->engine->outbox, tell_stopped, &note, sizeof(note));
}

static void start_runner(void *engine, void *arg)
{
    const struct epoch_note *note = arg;
    struct runner *runner = engine_find(engine, note->handle);

    runner_start(runner, note->position);
    engine_wake(runner);
}

void engine_start_group(struct engine *engine, uint32_t handle, struct position start)
{
    workqueue_post(engine->inbox, start_runner, &(struct epoch_note){.handle = handle, .position = start},
                   sizeof(struct epoch_note));
}

static void remove_runner(void *context, void *handle)
{
    struct engine *engine = context;
    struct runner *runner = engine_find(engine, *(uint32_t *)handle);
    if (runner->prev_stopping)
        DL_DELETE2(engine->stopping_runners, runner, prev_stopping, next_stopping);
    DL_APPEND2(engine->removing, runner, prev_removing, next_removing);
}

void engine_remove(struct engine *engine, uint32_t handle)
{
    workqueue_post(engine->inbox, remove_runner, &handle, sizeof(handle));
}

struct preconnection {
    uint32_t node;
    uint64_t incarnation;
    Pb__Worker *worker; /* owned */
};

/* Opens a route and closes it again. Its links stay connected, as they do after a group has used them. */
static void preconnect(void *engine, void *arg)
{
    const struct preconnection *request = arg;
    struct route route = {0};

    route_open(&route, ((struct engine *)engine)->rails, request->node, request->incarnation,
               request->worker);
    route_close(&route);
    message_free(request->worker);
}

void engine_preconnect(struct engine *engine, uint32_t node, uint64_t incarnation, const Pb__Worker *worker)
{
    const struct preconnection request = {node, incarnation, message_copy(&worker->base)};
    if (request.worker)
        workqueue_post(engine->inbox, preconnect, &request, sizeof(request));
}

static void drop_node(void *engine, void *node)
{
    rails_drop(((struct engine *)engine)->rails, *(uint32_t *)node);
}

void engine_drop_node(struct engine *engine, uint32_t node)
{
    workqueue_post(engine->inbox, drop_node, &node, sizeof(node));
}

static void answer_ping(void *engine, UNUSED void *arg)
{
    ((struct engine *)engine)->ping_pending = false;
}

bool engine_ping(struct engine *engine)
{
    if (atomic_exchange(&engine->ping_pending, true))
        return false;
    workqueue_post(engine->inbox, answer_ping, NULL, 0);
    return true;
}
