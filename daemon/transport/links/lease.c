/* Whether a data link works. */
#include "daemon/transport/links/lease.h"

#include "daemon/transport/links/rails_state.h"

static void keep_beating(const struct rails *rails)
{
    if (!evtimer_pending(rails->beat, NULL))
        evtimer_add(rails->beat, &rails->pace.beat);
}

void lease_take(struct rails *rails, struct link *link)
{
    struct lease *lease = &link->lease;

    if (lease->routes++ == 0)
        lease->silent_beats = 0;
    if (lease->retrying)
        link_connect_afresh(link);
    else
        link_connect(link);
    lease->retrying = false;
    keep_beating(rails);
}

void lease_give_back(struct link *link)
{
    link->lease.routes--;
}

uint64_t lease_claim(struct link *link)
{
    link->lease.has_carried = false;
    rails_say(link, PACKET_CLAIM, ++link->lease.claim);
    return link->lease.claim;
}

void lease_restart(struct link *link)
{
    link->lease = (struct lease){.routes = link->lease.routes, .claim = link->lease.claim};
    if (link->lease.routes)
        lease_claim(link);
}

void lease_hear(struct rails *rails, struct link *link, const struct header *header)
{
    struct lease *lease = &link->lease;

    lease->silent_beats = 0;
    if (header->kind == PACKET_CLAIM) {
        lease->grant_owed = header->address;
        rails_owe(rails, link);
    } else if (header->kind == PACKET_GRANT && header->address <= lease->claim) {
        lease->granted = MAX(lease->granted, header->address);
    }
}

/* Where it is the only rail, its groups broke with it and nothing waits for its return. */
static void look_at(const struct rails *rails, struct link *link)
{
    struct lease *lease = &link->lease;

    /* A peer that has yet to use this rail would not take its loss for a loss of data. */
    if (lease->has_carried && lease->granted == lease->claim)
        lease_claim(link);
    const bool watched = lease->listened_to || lease->granted < lease->claim || link->loans || !link->up;

    lease->listened_to = false;
    lease->silent_beats = pace_count(lease->silent_beats, watched);
    if (!watched)
        return;
    if (link->up && lease->silent_beats > rails->pace.per_timeout) {
        link_fail(link, SILENT_TOO_LONG);
    } else if (link->up && rails->beats % BEATS_PER_PING == 0) {
        rails_say(link, PACKET_CLAIM, lease->claim);
    } else if (!link->up && (!link->dialled || lease->retrying) && rails->count > 1 &&
               lease->silent_beats >= MIN(rails->pace.per_timeout, rails->pace.per_suspicion)) {
        lease->retrying = true;
        lease->silent_beats = 0;
        link_connect_afresh(link);
    }
}

void lease_beat(UNUSED int fd, UNUSED short what, void *context)
{
    struct rails *rails = context;

    rails->beats++;
    rails->owner.beating(rails->owner.context);
    for (const struct rail *rail = rails->each; rail < rails->each + rails->count; rail++) {
        for (struct link *link = links_first(rail->links); link; link = link->hh.next) {
            /* Only its failure frees a user's window of what a dead link has been lent. */
            if (link->lease.routes || link->loans) {
                keep_beating(rails);
                look_at(rails, link);
            }
        }
    }
}
