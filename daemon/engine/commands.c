/* The work items that pass between the main thread and a data thread. Each is defined above its sender. */
#include <utlist.h>

#include "daemon/engine/state.h"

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

struct shortage {
    uint32_t handle;
    bool over_limit;
};

static void tell_shortage(void *context, void *arg)
{
    const struct engine_owner *owner = context;
    const struct shortage *shortage = arg;
    owner->out_of_memory(owner->context, shortage->handle, shortage->over_limit);
}

void report_out_of_memory(const struct runner *runner)
{
    const struct shortage shortage = {runner->handle, runner->net.over_limit};
    workqueue_post(runner->engine->outbox, tell_shortage, &shortage, sizeof(shortage));
}

struct route_failure {
    uint32_t handle, group_node, rail;
    char why[256];
};

static void tell_route_failure(void *context, void *arg)
{
    const struct engine_owner *owner = context;
    const struct route_failure *failure = arg;
    owner->route_failed(owner->context, failure->handle, failure->group_node, failure->rail, failure->why);
}

void report_link_failure(void *context, const struct link *link, const char *why)
{
    const struct engine *engine = context;
    struct route_failure failure = {.rail = rails_rail_of(engine->rails, link)};
    snprintf(failure.why, sizeof(failure.why), "%s", why);

    for (struct runner *runner = engine->by_handle; runner; runner = runner->by_handle.next) {
        failure.handle = runner->handle;
        for (failure.group_node = 0; failure.group_node < runner->net.size; failure.group_node++) {
            if (route_survives(&runner->net.peers[failure.group_node].route, link))
                continue;
            runner->net.route_failed |= !runner->net.peers[failure.group_node].has_ended;
            workqueue_post(engine->outbox, tell_route_failure, &failure, sizeof(failure));
        }
    }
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
    runner->pipeline.pool = &engine->pool;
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
    members_drop(&engine_find(engine, name->handle)->members, name->member);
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

static void note_leave_notice(void *engine, void *arg)
{
    const struct group_node_note *request = arg;
    struct runner *runner = engine_find(engine, request->handle);
    if (runner)
        runner->net.peers[request->group_node].has_ended = true;
}

void engine_node_left(struct engine *engine, uint32_t handle, uint32_t group_node)
{
    workqueue_post(engine->inbox, note_leave_notice, &(struct group_node_note){handle, group_node},
                   sizeof(struct group_node_note));
}

static void remove_runner(void *context, void *handle)
{
    struct engine *engine = context;
    struct runner *runner = engine_find(engine, *(uint32_t *)handle);
    DL_APPEND2(engine->removing, runner, prev_removing, next_removing);
}

void engine_remove(struct engine *engine, uint32_t handle)
{
    workqueue_post(engine->inbox, remove_runner, &handle, sizeof(handle));
}

struct preconnection {
    uint32_t node, worker, rails;
    uint64_t incarnation;
    struct address addresses[RAILS_MAX];
};

/* Opens a route and closes it again. Its links stay connected, as they do after a group has used them. */
static void preconnect(void *engine, void *arg)
{
    const struct preconnection *request = arg;
    Pb__Address addresses[RAILS_MAX], *list[RAILS_MAX];
    Pb__Worker worker = PB__WORKER__INIT;
    struct route route = {0};

    worker.index = request->worker;
    for (worker.rails = list; worker.n_rails < request->rails; worker.n_rails++) {
        addresses[worker.n_rails] = address_to_message(&request->addresses[worker.n_rails]);
        list[worker.n_rails] = &addresses[worker.n_rails];
    }
    route_open(&route, ((struct engine *)engine)->rails, request->node, request->incarnation, &worker);
    route_close(&route);
}

void engine_preconnect(struct engine *engine, uint32_t node, uint64_t incarnation, const Pb__Worker *worker)
{
    struct preconnection request = {node, worker->index, (uint32_t)MIN(worker->n_rails, RAILS_MAX),
                                    .incarnation = incarnation};
    for (uint32_t rail = 0; rail < request.rails; rail++)
        request.addresses[rail] = address_from_message(worker->rails[rail]);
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
