/* Whether a data link is in use, and whether it works. */
#include "daemon/transport/lease.h"

#include "daemon/transport/rails_state.h"

static void keep_beating(const struct rails *rails)
{
    if (!evtimer_pending(rails->beat, NULL))
        evtimer_add(rails->beat, &rails->pace.beat);
}

static bool is_watched(const struct lease *lease)
{
    return lease->routes || lease->claimed_by_peer;
}

void lease_take(struct rails *rails, struct link *link)
{
    struct lease *lease = &link->lease;
    if (!is_watched(lease))
        lease->silent_beats = 0;
    if (lease->routes++ == 0)
        rails_say(link, PACKET_CLAIM, ++lease->claim);
    if (lease->retrying)
        link_connect_afresh(link);
    else
        link_connect(link);
    lease->retrying = false;
    keep_beating(rails);
}

void lease_give_back(struct link *link)
{
    if (--link->lease.routes > 0)
        return;
    link->lease.granted = false;
    rails_say(link, PACKET_RELEASE, 0);
}

void lease_restart(struct link *link)
{
    struct lease *lease = &link->lease;
    *lease = (struct lease){.routes = lease->routes, .claim = lease->claim + 1};
    if (lease->routes)
        rails_say(link, PACKET_CLAIM, lease->claim);
}

void lease_hear(struct rails *rails, struct link *link, const struct header *header)
{
    struct lease *lease = &link->lease;

    lease->silent_beats = 0;
    if (header->kind == PACKET_CLAIM) {
        lease->claimed_by_peer = true;
        lease->grant_owed = header->address;
        rails_owe(rails, link);
        keep_beating(rails);
    } else if (header->kind == PACKET_GRANT) {
        lease->granted |= lease->routes && header->address == lease->claim;
    } else if (header->kind == PACKET_RELEASE) {
        lease->claimed_by_peer = false;
    }
}

/* May free the link. Where it is the only rail, its groups broke with it and nothing waits for its return. */
static void look_at(const struct rails *rails, struct link *link)
{
    struct lease *lease = &link->lease;

    lease->silent_beats++;
    if (link->up && lease->silent_beats > rails->pace.per_timeout) {
        link_fail(link, SILENT_TOO_LONG);
    } else if (link->up && lease->routes && rails->beats % rails->pace.per_ping == 0) {
        rails_say(link, PACKET_CLAIM, lease->claim);
    } else if (!link->up && !link->dialled && rails->count > 1 &&
               lease->silent_beats >= rails->pace.per_timeout) {
        lease->retrying = true;
        link_connect(link);
    }
}

void lease_beat(UNUSED int fd, UNUSED short what, void *context)
{
    struct rails *rails = context;

    rails->beats++;
    for (const struct rail *rail = rails->each; rail < rails->each + rails->count; rail++) {
        for (struct link *link = links_first(rail->links), *next; link; link = next) {
            next = link->hh.next;
            if (is_watched(&link->lease)) {
                keep_beating(rails);
                look_at(rails, link);
            }
        }
    }
}
