/* Resolves a node's name on a separate thread. */
#include "daemon/transport/control/lookup.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "daemon/config/identity.h"
#include "daemon/util/timer.h"

struct lookup {
    _Atomic unsigned holders; /* the owner and the thread */
    char host[NODE_NAME_BYTES];
    uint16_t port;
    int finished; /* an eventfd */
    struct event *event;
    lookup_done *done;
    void *context;

    struct sockaddr_storage address;
    _Atomic int result; /* stored after the address */
};

static void lookup_put(struct lookup *lookup)
{
    if (--lookup->holders > 0)
        return;
    close_cleanup(&lookup->finished);
    free(lookup);
}

static void *look_up(void *context)
{
    struct lookup *lookup = context;
    lookup->result =
        node_resolve(&(struct node){.host = lookup->host, .port = lookup->port}, &lookup->address);
    eventfd_write(lookup->finished, 1);
    lookup_put(lookup);
    return NULL;
}

static void on_finished(UNUSED int fd, UNUSED short what, void *context)
{
    const struct lookup *lookup = context;
    if (lookup->result != 0)
        return lookup->done(lookup->context, NULL, gai_strerror(lookup->result));

    const struct address address = address_from_socket(&lookup->address);
    lookup->done(lookup->context, &address, NULL);
}

void lookup_free(struct lookup *lookup)
{
    if (!lookup)
        return;
    event_destroy(lookup->event);
    lookup_put(lookup);
}
DEFINE_CLEANUP(struct lookup *, lookup_free)

int lookup_new(struct event_base *base, const struct node *node, lookup_done *done, void *context,
               struct lookup **out)
{
    CLEANUP(lookup_free) struct lookup *lookup = malloc(sizeof(*lookup));
    if (!lookup)
        return -ENOMEM;
    *lookup = (struct lookup){
        .holders = 1,
        .port = node->port,
        .finished = eventfd(0, EFD_CLOEXEC),
        .done = done,
        .context = context,
    };
    if (lookup->finished < 0)
        return -errno;
    snprintf(lookup->host, sizeof(lookup->host), "%s", node->host);
    lookup->event = event_new(base, lookup->finished, EV_READ, on_finished, lookup);
    if (!lookup->event || event_add(lookup->event, NULL) < 0)
        return -ENOMEM;

    pthread_t thread;
    lookup->holders++;
    /* If no thread can be created, resolve here. Blocking on a slow name server is better than never
     * connecting. */
    if (pthread_create(&thread, NULL, look_up, lookup) == 0)
        pthread_detach(thread);
    else
        look_up(lookup);
    *out = TAKE(lookup);
    return 0;
}
