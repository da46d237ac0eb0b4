/* What the main thread asks of a data thread, and what it hears back. Each errand stands above the function
 * that posts it. */
#include "daemon/engine/state.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/clients/discard.h"
#include "proto/socket/channel.h"

void report_added(void *context, void *handle)
{
    const struct engine_owner *owner = context;
    owner->added(owner->context, *(uint32_t *)handle);
}

void report_removed(void *context, void *handle)
{
    const struct engine_owner *owner = context;
    owner->removed(owner->context, *(uint32_t *)handle);
}

void report_out_of_memory(void *context, void *handle)
{
    const struct engine_owner *owner = context;
    owner->out_of_memory(owner->context, *(uint32_t *)handle);
}

struct link_failure {
    struct link_key key;
    char why[128];
};

static void tell_link_failure(void *context, void *note)
{
    const struct engine_owner *owner = context;
    const struct link_failure *failure = note;
    owner->link_failed(owner->context, failure->key.node, failure->key.incarnation, failure->why);
}

void report_link_failure(void *engine, const struct link *link, const char *why)
{
    struct link_failure failure = {.key = link->key};
    snprintf(failure.why, sizeof(failure.why), "%s", why);
    mailbox_post(((struct engine *)engine)->outbox, tell_link_failure, &failure, sizeof(failure));
}

static void stir(struct wire *wire)
{
    engine_wake(CONTAINER_OF(wire, struct runner, wire));
}

static void add(void *context, void *note)
{
    struct engine *engine = context;
    struct runner *runner = *(struct runner **)note;

    runner->engine = engine;
    runner->pool = &engine->pool;
    runner->wire.links = engine->links;
    runner->wire.stir = stir;
    /* As with the errand itself, the main thread counts on this being done. */
    while (!runner->by_handle.tbl)
        HASH_ADD(by_handle, engine->by_handle, handle, sizeof(runner->handle), runner);
    while (!runner->by_generation.tbl)
        HASH_ADD(by_generation, engine->by_generation, wire.generation, sizeof(uint64_t), runner);
    mailbox_post(engine->outbox, report_added, &runner->handle, sizeof(runner->handle));
}

void engine_add(struct engine *engine, uint32_t handle, struct runner *runner)
{
    runner->handle = handle;
    mailbox_post(engine->inbox, add, &runner, sizeof(runner));
}

struct break_order {
    uint32_t handle;
    uint64_t first_call;
    Pb__Status status;
    char cause[CAUSE_BYTES];
};

/* A break may cross with the news that the runner was removed. */
static void break_runner(void *engine, void *note)
{
    const struct break_order *order = note;
    struct runner *runner = engine_find(engine, order->handle);
    if (runner) {
        runner_break(runner, order->first_call, order->status, order->cause);
        engine_wake(runner);
    }
}

void engine_break(struct engine *engine, uint32_t handle, uint64_t first_call, Pb__Status status,
                  const char *cause)
{
    struct break_order order = {.handle = handle, .first_call = first_call, .status = status};
    snprintf(order.cause, sizeof(order.cause), "%s", cause);
    mailbox_post(engine->inbox, break_runner, &order, sizeof(order));
}

struct seat_name {
    uint32_t handle, member;
};

static void drop_member(void *engine, void *note)
{
    const struct seat_name *name = note;
    members_drop(&engine_find(engine, name->handle)->members, name->member);
}

void engine_drop_member(struct engine *engine, uint32_t handle, uint32_t member)
{
    mailbox_post(engine->inbox, drop_member, &(struct seat_name){handle, member}, sizeof(struct seat_name));
}

static void remove_runner(void *engine, void *handle)
{
    struct runner *runner = engine_find(engine, *(uint32_t *)handle);
    runner->unwanted = true;
    engine_wake(runner);
}

void engine_remove(struct engine *engine, uint32_t handle)
{
    mailbox_post(engine->inbox, remove_runner, &handle, sizeof(handle));
}

static void drop_node(void *engine, void *node)
{
    links_drop(((struct engine *)engine)->links, *(uint32_t *)node);
}

void engine_drop_node(struct engine *engine, uint32_t node)
{
    if (engine->links)
        mailbox_post(engine->inbox, drop_node, &node, sizeof(node));
}

static void discard_passed(UNUSED void *context, int fd)
{
    discard(fd);
}

/* A client can name any group here, but all that it gains is one look at a board. */
static void on_ring(int fd, UNUSED short what, void *context)
{
    const struct doorbell *doorbell = context;
    uint32_t handles[64];

    const ssize_t got = socket_receive(fd, handles, sizeof(handles), discard_passed, NULL);
    if (got == 0 || (got < 0 && got != -EAGAIN))
        event_del(doorbell->event);
    for (ssize_t i = 0; i < got / (ssize_t)sizeof(*handles); i++) {
        struct runner *runner = engine_find(doorbell->engine, handles[i]);
        if (runner)
            engine_wake(runner);
    }
}

void doorbell_free(struct engine *engine, struct doorbell *doorbell)
{
    DL_DELETE(engine->doorbells, doorbell);
    if (doorbell->event)
        event_free(doorbell->event);
    shutdown(doorbell->fd, SHUT_RDWR);
    discard(doorbell->fd);
    free(doorbell);
}

static void open_doorbell(void *context, void *note)
{
    struct engine *engine = context;
    struct doorbell *doorbell = *(struct doorbell **)note;

    DL_APPEND(engine->doorbells, doorbell);
    doorbell->event = event_new(engine->base, doorbell->fd, EV_READ | EV_PERSIST, on_ring, doorbell);
    /* A client that cannot be heard had better believe that the daemon has gone. */
    if (!doorbell->event || event_add(doorbell->event, NULL) < 0)
        shutdown(doorbell->fd, SHUT_RDWR);
}

struct doorbell *engine_open_doorbell(struct engine *engine, int fd)
{
    struct doorbell *doorbell = malloc(sizeof(*doorbell));
    if (!doorbell) {
        close(fd);
        return NULL;
    }
    *doorbell = (struct doorbell){.engine = engine, .fd = fd};
    mailbox_post(engine->inbox, open_doorbell, &doorbell, sizeof(doorbell));
    return doorbell;
}

static void close_doorbell(void *engine, void *note)
{
    doorbell_free(engine, *(struct doorbell **)note);
}

void engine_close_doorbell(struct engine *engine, struct doorbell *doorbell)
{
    mailbox_post(engine->inbox, close_doorbell, &doorbell, sizeof(doorbell));
}
