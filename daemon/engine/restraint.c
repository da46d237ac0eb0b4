/* Holds and drains runners for a pause. */
#include <utlist.h>

#include "daemon/engine/state.h"

struct restraint_note {
    uint32_t handle;
    struct restraint restraint;
};

void restraint_forget(struct runner *runner)
{
    if (!runner->prev_restrained)
        return;
    DL_DELETE2(runner->engine->restrained, runner, prev_restrained, next_restrained);
    runner->prev_restrained = NULL;
}

/* An order may cross with the news that the runner was removed. */
static void restrain(void *context, void *note)
{
    struct engine *engine = context;
    const struct restraint_note *order = note;
    struct runner *runner = engine_find(engine, order->handle);
    if (!runner)
        return;

    struct restraint *own = &runner->restraint;
    const bool still_draining = runner->prev_restrained && own->kind == RESTRAINT_DRAIN;
    if (order->restraint.kind == RESTRAINT_NONE)
        runner_release(runner);
    else
        runner_hold(runner, order->restraint.last_call);
    if (order->restraint.kind != RESTRAINT_HOLD || !still_draining)
        own->kind = order->restraint.kind;
    own->serial = order->restraint.serial;
    own->exchange = MAX(own->exchange, order->restraint.exchange);

    restraint_forget(runner);
    DL_APPEND2(engine->restrained, runner, prev_restrained, next_restrained);
    engine_wake(runner);
}

void engine_restrain(struct engine *engine, uint32_t handle, const struct restraint *restraint)
{
    const struct restraint_note order = {handle, *restraint};
    mailbox_post(engine->inbox, restrain, &order, sizeof(order));
}

static void tell_restrained(void *context, void *note)
{
    const struct engine_owner *owner = context;
    const struct restraint_note *report = note;
    owner->restrained(owner->context, report->handle, &report->restraint);
}

void restraints_report(struct engine *engine)
{
    struct runner *runner, *next;
    DL_FOREACH_SAFE2(engine->restrained, runner, next, next_restrained) {
        struct restraint_note report = {runner->handle, runner->restraint};
        if (report.restraint.kind == RESTRAINT_DRAIN && !runner_drain(runner, report.restraint.exchange))
            continue;
        report.restraint.last_call = runner->held_after;
        report.restraint.exchange = runner->agreement.exchange;
        restraint_forget(runner);
        mailbox_post(engine->outbox, tell_restrained, &report, sizeof(report));
    }
}
