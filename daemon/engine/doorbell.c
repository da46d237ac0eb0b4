/* The sockets on which clients wake a data thread. */
#include <errno.h>
#include <utlist.h>

#include "daemon/engine/state.h"
#include "daemon/util/discard.h"
#include "proto/socket/channel.h"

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
        if (runner) {
            runner->board->shared->pulse++;
            if (doorbell->engine->awake && !runner->awake)
                doorbell->engine->kept_waiting = clock_now();
            engine_wake(runner);
        }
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

void engine_close_doorbell(struct doorbell *doorbell)
{
    mailbox_post(doorbell->engine->inbox, close_doorbell, &doorbell, sizeof(doorbell));
}
