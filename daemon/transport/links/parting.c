/* The end of an idle endpoint. To its peer, one that just closed would look like a lost node.
 *
 * So one end says goodbye, and the other says the same or asks it to stay. Neither sends anything after its
 * goodbye, and an endpoint keeps order, so an end that has both said and heard one may close. */
#include "daemon/transport/links/links_state.h"
#include "proto/base/clock.h"

/* The whole header of a packet. No other has a header of one byte. */
static const char goodbye = 'g', stay = 's';

bool packet_is_parting(const struct packet *packet)
{
    return packet->header_bytes == 1;
}

/* If there is no memory, the deadline ends the link. */
static void say(const struct link *link, const char *word)
{
    struct parcel *parcel = parcel_new(0);
    if (!parcel)
        return;
    parcel->packet.header = word;
    parcel->packet.header_bytes = 1;
    worker_send(link->links->worker, link->up->handle, parcel);
}

static bool is_needed(const struct link *link)
{
    const struct links *links = link->links;
    return links->roll->config->preconnect || links->owner.needs(links->owner.context, link);
}

static void part(struct link *link)
{
    const struct timeval patience = clock_timeval(link->links->roll->config->peer_timeout);
    link->parting = true;
    evtimer_add(link->up->deadline, &patience);
    say(link, &goodbye);
}

void parting_watch(struct links *links)
{
    const struct config *config = links->roll->config;
    const struct timeval interval = clock_timeval(config->idle_timeout);
    if (config->idle_timeout && !config->preconnect && !evtimer_pending(links->sweep, NULL))
        evtimer_add(links->sweep, &interval);
}

void parting_sweep(UNUSED int fd, UNUSED short what, void *context)
{
    struct links *links = context;

    for (struct link *link = links->by_key; link; link = link->hh.next) {
        if (!link->up)
            continue;
        if (!link->used && !link->parting && !is_needed(link))
            part(link);
        link->used = is_needed(link);
        parting_watch(links);
    }
}

void parting_finish(struct link *link)
{
    const struct links_owner *owner = &link->links->owner;
    const bool wanted = link->waiting || is_needed(link);

    link_take_down(link);
    link->holders++;
    if (wanted)
        link_connect(link);
    owner->closed(owner->context, link);
    link_put(link);
}

void parting_take(struct link *link, const struct packet *packet)
{
    const char word = *(const char *)packet->header;

    if (word == stay) {
        link->parting = false;
        evtimer_del(link->up->deadline);
        link_flush(link);
    } else if (link->parting) {
        parting_finish(link);
    } else if (is_needed(link)) {
        say(link, &stay);
    } else {
        part(link);
    }
}
