/* Liveness of a data link. */
#include "daemon/transport/links/lease.h"

#include <assert.h>

#include "daemon/transport/links/rails_state.h"

static void arm_heartbeat(const struct rails *rails)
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
    arm_heartbeat(rails);
}

void lease_release(struct link *link)
{
    assert(link->lease.routes > 0);
    link->lease.routes--;
}

uint64_t lease_claim(struct link *link)
{
    link->lease.has_carried = false;
    rails_send_header(link, PACKET_CLAIM, ++link->lease.claim);
    return link->lease.claim;
}

void lease_restart(struct link *link)
{
    link->lease = (struct lease){.routes = link->lease.routes, .claim = link->lease.claim};
    if (link->lease.routes)
        lease_claim(link);
}

void lease_note_packet(struct rails *rails, struct link *link, const struct header *header)
{
    struct lease *lease = &link->lease;

    lease->silent_beats = 0;
    if (header->kind == PACKET_CLAIM) {
        lease->grant_owed = header->address;
        rails_queue_acks(rails, link);
    } else if (header->kind == PACKET_GRANT && header->address <= lease->claim) {
        lease->granted = MAX(lease->granted, header->address);
    }
}

/* One heartbeat for one link. A dead link is redialled only if there are several rails. With one rail, its
 * groups have already failed, and nothing waits for it. */
static void check_link(const struct rails *rails, struct link *link)
{
    struct lease *lease = &link->lease;

    /* Claim again after sending data, so that this end monitors its delivery. A peer that has not used
     * this rail would not treat the link's failure as lost data. */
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
        rails_send_header(link, PACKET_CLAIM, lease->claim);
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
            /* A link with loans is monitored even without routes. If it is dead, only failing it returns
             * those bytes to their users' windows. */
            if (link->lease.routes || link->loans) {
                arm_heartbeat(rails);
                check_link(rails, link);
            }
        }
    }
}
