/* Liveness of a data link. */
#include "daemon/transport/links/probe.h"

#include <assert.h>

#include "daemon/transport/links/rails_state.h"

static void arm_heartbeat(const struct rails *rails)
{
    if (!evtimer_pending(rails->beat, NULL))
        evtimer_add(rails->beat, &rails->timing.beat);
}

void probe_add_route(struct rails *rails, struct link *link)
{
    struct probe_state *probe = &link->probe;

    if (probe->routes++ == 0)
        probe->liveness.silent_beats = 0;
    link_connect(link);
    arm_heartbeat(rails);
}

void probe_remove_route(struct link *link)
{
    assert(link->probe.routes > 0);
    link->probe.routes--;
}

uint64_t probe_send(struct link *link)
{
    link->probe.has_carried = false;
    rails_send_header(link, PACKET_PROBE, ++link->probe.seq);
    return link->probe.seq;
}

void probe_restart(struct link *link)
{
    link->probe = (struct probe_state){.routes = link->probe.routes, .seq = link->probe.seq};
    if (link->probe.routes)
        probe_send(link);
}

void probe_note_packet(struct rails *rails, struct link *link, const struct packet_header *header)
{
    struct probe_state *probe = &link->probe;

    probe->liveness.silent_beats = 0;
    if (header->kind == PACKET_PROBE) {
        probe->ack_owed = header->address;
        rails_queue_acks(rails, link);
    } else if (header->kind == PACKET_PROBE_ACK && header->address <= probe->seq) {
        probe->acked = MAX(probe->acked, header->address);
    }
}

/* One heartbeat for one link. */
static void check_link(const struct rails *rails, struct link *link)
{
    struct probe_state *probe = &link->probe;

    /* Probe again after sending data, so that this end monitors its delivery. A peer that has not used
     * this rail would not treat the link's failure as lost data. */
    if (probe->has_carried && probe->acked == probe->seq)
        probe_send(link);
    if (!liveness_beat(&probe->liveness, probe->acked < probe->seq || link->inflight || !link->up))
        return;
    if (!link->up && probe->liveness.silent_beats % rails->timing.per_suspicion == 0)
        link_connect_afresh(link);
    else if (!link->up)
        link_connect(link);
    else if (liveness_has_expired(&probe->liveness, &rails->timing))
        link_fail(link, SILENT_TOO_LONG);
    else
        rails_send_header(link, PACKET_PROBE, probe->seq);
}

void probe_beat(UNUSED int fd, UNUSED short what, void *context)
{
    struct rails *rails = context;

    rails->owner.beating(rails->owner.context);
    for (const struct rail *rail = rails->each; rail < rails->each + rails->count; rail++) {
        for (struct link *link = links_first(rail->links); link; link = link->hh.next) {
            /* A link with bytes in flight is monitored even without routes. If it is dead, only failing it
             * returns those bytes to their users' windows. */
            if (link->probe.routes || link->inflight) {
                arm_heartbeat(rails);
                if (!link->up)
                    rails_note_link_down(rail, link);
                check_link(rails, link);
            }
        }
    }
}
