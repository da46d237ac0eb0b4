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
    if (rail_is_rdma(link->rail) && !link->is_on_trial) {
        link->is_on_trial = true;
        link->holders++;
    }
    if (!rail_is_rdma(link->rail) || !link->down_beats)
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
    if (link->probe.routes || link->is_on_trial)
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
        if (link->is_bypassed)
            rails_queue_acks(rails, link);
    }
}

/* Returns true if a TCP link to the same thread has answered its latest probe. Sends that link another. */
static bool tcp_answers(const struct rails *rails, const struct link *link)
{
    for (uint32_t rail = 0; rail < rails->message.n_rails; rail++) {
        struct link *tcp = link_find(rails->each[rail].links, link->key);
        if (tcp && tcp->up && tcp->probe.acked == tcp->probe.seq) {
            probe_send(tcp);
            return true;
        }
    }
    return false;
}

/* The first silent beat only sends the probe. */
static bool rdma_has_failed(const struct rails *rails, struct link *link)
{
    struct probe_state *probe = &link->probe;

    if (probe->liveness.silent_beats <= 1)
        probe->outrun_beats = 0;
    else if (probe->fetches || tcp_answers(rails, link))
        probe->outrun_beats++;
    return probe->outrun_beats > rails->timing.per_reconnect;
}

/* Each dial takes a queue pair and milliseconds of this thread, and jobs go on meanwhile. So the interval
 * doubles, from SUSPECT_AFTER to eight times that. */
static void redial_rdma(const struct rails *rails, struct link *link)
{
    const unsigned intervals = link->down_beats / rails->timing.per_suspicion;

    if (link->down_beats == 1)
        link_connect(link);
    else if (link->down_beats % rails->timing.per_suspicion == 0 &&
             (powerof2(intervals) || intervals % 8 == 0))
        link_connect_afresh(link);
}

/* One heartbeat for one link. */
static void check_link(const struct rails *rails, struct link *link)
{
    struct probe_state *probe = &link->probe;

    /* Probe again after sending data, so that this end monitors its delivery. A peer that has not used
     * this rail would not treat the link's failure as lost data. */
    if (probe->has_carried && probe->acked == probe->seq)
        probe_send(link);
    if (!liveness_beat(&probe->liveness,
                       probe->acked < probe->seq || link->inflight || probe->fetches || !link->up))
        return;
    if (!link->up && rail_is_rdma(link->rail))
        redial_rdma(rails, link);
    else if (!link->up && probe->liveness.silent_beats % rails->timing.per_suspicion == 0)
        link_connect_afresh(link);
    else if (!link->up)
        link_connect(link);
    else if (liveness_has_expired(&probe->liveness, &rails->timing))
        link_fail(link, SILENT_TOO_LONG);
    else if (rail_is_rdma(link->rail) && rdma_has_failed(rails, link))
        link_fail(link, RDMA_IS_SILENT);
    else
        rails_send_header(link, PACKET_PROBE, probe->seq);
}

/* A link with bytes in flight is monitored even without routes. If it is dead, only failing it returns those
 * bytes to their users' windows. This may free the link. */
static void beat_link(const struct rails *rails, struct link *link)
{
    const struct probe_state *probe = &link->probe;
    if (!probe->routes && !probe->fetches && !link->inflight && !link->is_on_trial)
        return;

    arm_heartbeat(rails);
    const bool has_verdict = link->up ? probe->acked == probe->seq : rails_note_link_down(rails, link);
    const bool ends_trial = link->is_on_trial && has_verdict;
    check_link(rails, link);
    if (ends_trial) {
        link->is_on_trial = false;
        link_put(link);
    }
}

void probe_beat(UNUSED int fd, UNUSED short what, void *context)
{
    struct rails *rails = context;

    rails->owner.beating(rails->owner.context);
    for (const struct rail *rail = rails->each; rail < rails->each + rails->count; rail++) {
        for (struct link *link = links_first(rail->links), *next; link; link = next) {
            next = link->hh.next;
            beat_link(rails, link);
        }
    }
}
