/* Runs a call as a pipeline of segments. */
#include "daemon/engine/op/pipeline.h"

#include <assert.h>
#include <utlist.h>

struct early_packet {
    struct early_packet *prev, *next;
    struct link *from; /* holds a reference */
    struct charge charge;
    struct packet_header header;
    size_t bytes;
    uint8_t payload[];
};

void pipeline_open(struct pipeline *pipeline, struct group_net *net, struct members *members,
                   struct redo_log *log)
{
    *pipeline = (struct pipeline){.net = net, .members = members, .call.log = log};
}

void pipeline_close(struct pipeline *pipeline)
{
    for (size_t i = 0; i < LENGTH(pipeline->slots); i++)
        pipeline_slot_free(pipeline->slots[i]);
}

/* A group on one node has no peer that could be ahead, so one slot is enough. */
static uint32_t pipeline_slot_count(const struct pipeline *pipeline)
{
    const uint32_t count = pipeline->net->size == 1 ? 1 : 2 * pipeline->call.plan->choice.depth;
    assert(count > 0);
    return count;
}

static struct pipeline_slot *pipeline_slot_of(const struct pipeline *pipeline, uint64_t segment)
{
    return pipeline->slots[segment % pipeline_slot_count(pipeline)];
}

static uint64_t segment_of(const struct pipeline *pipeline, uint64_t fragment)
{
    return fragment / pipeline->call.plan->segment_fragments;
}

static void load(struct pipeline *pipeline, uint64_t segment)
{
    struct pipeline_slot **slot = &pipeline->slots[segment % pipeline_slot_count(pipeline)];
    if (segment >= pipeline->call.plan->segments || pipeline->net->halt)
        return;

    if (!*slot && !(*slot = pipeline_slot_new(pipeline->net, pipeline->members))) {
        pipeline->net->halt = HALT_MEMORY;
        return;
    }

    const bool is_logged = segment < pipeline->logged_end;
    (*slot)->logged =
        is_logged ? redo_log_find_segment(pipeline->call.log, pipeline->members->call.number, segment) : NULL;
    if (is_logged && !(*slot)->logged)
        pipeline->net->halt = HALT_NOT_LOGGED;
    else
        net_check(pipeline->net,
                  pipeline_slot_load(*slot, pipeline->members, &pipeline->call, (uint32_t)segment));
}

void pipeline_drop_early(struct pipeline *pipeline, uint64_t exchange)
{
    struct early_packet *all = TAKE(pipeline->early), *early, *next;
    DL_FOREACH_SAFE(all, early, next) {
        if (early->header.exchange >= exchange) {
            DL_APPEND(pipeline->early, early);
            continue;
        }
        link_put(early->from);
        charge_release(&early->charge);
        free(early);
    }
}

/* See plan.h. On one node only a crash needs the log, for the fragment that it leaves half written. */
static bool needs_log(const struct pipeline *pipeline, const struct plan *plan)
{
    const struct members *members = pipeline->members;
    if (pipeline->net->size == 1)
        return members->loses_inputs && members->in_place && pipeline->call.log->fd >= 0;
    return members->loses_inputs || !(plan->always_commits || (plan->maps_regions && members->uses_regions));
}

/* Decides where each segment is collected from. A call that keeps its inputs reads them again, since its log
 * lacks what stays on this node. */
static void find_start(struct pipeline *pipeline, uint64_t fragment)
{
    struct members *members = pipeline->members;
    const struct plan *plan = pipeline->call.plan;
    const uint64_t number = members->call.number, fragments = members->call.fragments;
    const uint64_t first = fragment < fragments ? segment_of(pipeline, fragment) : plan->segments;

    pipeline->call.first = pipeline->delivered_everywhere = first;
    pipeline->call.written = members->is_recalled ? fragments : members_written(members, number);
    pipeline->collected = pipeline->delivered = MIN(first * plan->segment_fragments, fragments);
    pipeline->logs = !members->is_recalled && needs_log(pipeline, plan);
    pipeline->logged_end = members->is_recalled    ? plan->segments
                           : members->loses_inputs ? redo_log_segments_end(pipeline->call.log, number)
                                                   : 0;
    if (!members->is_recalled)
        members_rewind(members, MIN(MAX(first, pipeline->logged_end) * plan->segment_fragments, fragments));
}

/* A window must hold two segments, or its member could not fill one while the other is exchanged. */
void pipeline_begin(struct pipeline *pipeline, const struct plan *plan, uint64_t exchange, uint64_t fragment)
{
    struct members *members = pipeline->members;

    pipeline->call.plan = plan;
    pipeline->call.exchange = exchange;
    find_start(pipeline, fragment);
    members->maps_regions = plan->maps_regions;
    members->maps_windows =
        MIN(2 * plan->segment_fragments, members->call.fragments) <= local_cells(&members->call);
    for (uint32_t i = 0; i < pipeline_slot_count(pipeline); i++)
        load(pipeline, pipeline->call.first + i);

    for (const struct early_packet *early = pipeline->early; early; early = early->next)
        if (early->header.exchange == exchange)
            pipeline_receive(pipeline, early->from, &early->header,
                             &(struct packet){.payload = early->payload, .payload_bytes = early->bytes});
    pipeline_drop_early(pipeline, exchange + 1);
}

/* Blocks never grow from one segment to the next, so the first segment's schedule names every peer. */
void pipeline_open_routes(const struct pipeline *pipeline)
{
    if (pipeline->net->halt || pipeline_is_done(pipeline))
        return;
    const struct schedule *schedule = &pipeline_slot_of(pipeline, pipeline->call.first)->schedule;
    for (uint32_t i = 0; i < schedule->contact_count; i++)
        net_route(pipeline->net, schedule->contacts[i].peer);
}

void pipeline_end(struct pipeline *pipeline)
{
    /* Unload in reverse order, so that each slot gets the same staging buffer in the next call. */
    for (size_t i = pipeline->call.plan ? pipeline_slot_count(pipeline) : 0; i-- > 0;)
        if (pipeline->slots[i])
            pipeline_slot_unload(pipeline->slots[i], pipeline->call.pool);
    pipeline->call.plan = NULL;
}

void pipeline_suspend(struct pipeline *pipeline)
{
    pipeline->call.plan = NULL;
    pipeline_drop_early(pipeline, UINT64_MAX);
}

void pipeline_release(struct pipeline *pipeline)
{
    for (size_t i = 0; i < LENGTH(pipeline->slots); i++)
        if (pipeline->slots[i])
            pipeline_slot_unload(pipeline->slots[i], pipeline->call.pool);
}

static void keep(struct pipeline *pipeline, struct link *from, const struct packet_header *header,
                 const struct packet *packet)
{
    struct group_net *net = pipeline->net;
    struct charge charge = {0};

    if (!net_check(net, account_charge(net->account, RESOURCE_MEMORY, packet->payload_bytes, &charge)))
        return;
    struct early_packet *early = malloc(sizeof(*early) + packet->payload_bytes);
    if (!early) {
        charge_release(&charge);
        net->halt = HALT_MEMORY;
        return;
    }
    *early = (struct early_packet){
        .from = from, .charge = charge, .header = *header, .bytes = packet->payload_bytes};
    from->holders++;
    if (early->bytes)
        memcpy(early->payload, packet->payload, early->bytes);
    DL_APPEND(pipeline->early, early);
}

void pipeline_receive(struct pipeline *pipeline, struct link *from, const struct packet_header *header,
                      const struct packet *packet)
{
    if (pipeline->net->halt)
        return;
    if (!pipeline->call.plan || header->exchange != pipeline->call.exchange) {
        if (!packet->rndv_desc)
            keep(pipeline, from, header, packet);
        return;
    }

    struct pipeline_slot *slot = pipeline_slot_of(pipeline, header->segment);
    if (slot && slot->buffer && slot->exec.exchange == header->exchange &&
        slot->exec.number == header->segment)
        exec_receive(&slot->exec, from, header, packet);
}

static uint64_t end_of(const struct pipeline_slot *slot)
{
    return slot->segment.first + slot->segment.fragments;
}

static bool log_segment(struct pipeline *pipeline, const struct pipeline_slot *slot)
{
    const struct members *members = pipeline->members;
    struct contribution contribution = layout_ops_of(members)->contribution(members, &slot->segment);
    if (slot->exec.number < redo_log_segments_end(pipeline->call.log, members->call.number))
        return true;

    if (members->loses_inputs)
        contribution.local = (struct byte_range){0};
    return net_check(pipeline->net, redo_log_put_segment(
                                        pipeline->call.log, members->call.number, slot->exec.number,
                                        pipeline->call.plan->logged_segments, &slot->segment, contribution));
}

/* A segment must not take the place in the log of one that some node may still need. */
static bool may_collect(const struct pipeline *pipeline, uint64_t segment)
{
    const struct plan *plan = pipeline->call.plan;
    return segment < segment_of(pipeline, pipeline->delivered) + plan->choice.depth &&
           (!pipeline->logs || !plan->progress_interval ||
            segment < pipeline->delivered_everywhere + plan->logged_segments);
}

static bool collect_from_log(struct pipeline *pipeline, struct pipeline_slot *slot)
{
    slot->exec.collected = logged_segment_collect(pipeline->call.log, slot->logged, &slot->segment);
    if (slot->exec.collected)
        pipeline->collected = end_of(slot);
    else
        pipeline->net->halt = HALT_NOT_LOGGED;
    return slot->exec.collected;
}

/* Stops at the end of a segment, so that the segment is sent while it is still in the cache. */
static bool collect(struct pipeline *pipeline)
{
    struct members *members = pipeline->members;
    const uint64_t before = pipeline->collected, segment = segment_of(pipeline, before);
    if (before == members->call.fragments || pipeline->net->halt || !may_collect(pipeline, segment))
        return false;

    struct pipeline_slot *slot = pipeline_slot_of(pipeline, segment);
    if (slot->logged)
        return collect_from_log(pipeline, slot);
    while (pipeline->collected < end_of(slot) &&
           layout_ops_of(members)->collect(members, &slot->segment, pipeline->collected))
        pipeline->collected++;
    slot->exec.collected =
        pipeline->collected == end_of(slot) && (!pipeline->logs || log_segment(pipeline, slot));
    return pipeline->collected > before;
}

/* A call that turns out to mismatch must not connect any nodes. */
static bool routes_are_open(const struct pipeline *pipeline, const struct schedule *schedule)
{
    for (uint32_t i = 0; i < schedule->contact_count; i++)
        if (!pipeline->net->peers[schedule->contacts[i].peer].route.count)
            return false;
    return true;
}

/* A peer may have to queue what is sent here, so it is only one segment, and never a rendezvous. */
bool pipeline_run_ahead(struct pipeline *pipeline)
{
    if (!pipeline->call.plan || pipeline->net->halt || pipeline_is_done(pipeline))
        return false;

    struct pipeline_slot *first = pipeline_slot_of(pipeline, pipeline->call.first);
    const struct plan *plan = pipeline->call.plan;
    const bool may_send = !plan->has_rendezvous && !plan->is_one_sided && first->exec.collected &&
                          first->exec.ready && routes_are_open(pipeline, &first->schedule);
    return may_send ? exec_progress(&first->exec) : collect(pipeline);
}

static bool deliver(struct pipeline *pipeline, const struct pipeline_slot *slot)
{
    struct members *members = pipeline->members;
    const uint64_t before = pipeline->delivered;

    for (; pipeline->delivered < MIN(end_of(slot), pipeline->call.written); pipeline->delivered++)
        members_skip_writing(members, pipeline->delivered);
    while (pipeline->delivered < end_of(slot) &&
           layout_ops_of(members)->deliver(members, &slot->segment, pipeline->delivered))
        pipeline->delivered++;
    if (pipeline->delivered == end_of(slot))
        load(pipeline, (uint64_t)slot->exec.number + pipeline_slot_count(pipeline));
    return pipeline->delivered > before;
}

bool pipeline_progress(struct pipeline *pipeline)
{
    const uint64_t oldest = segment_of(pipeline, pipeline->delivered);
    const uint64_t filled = pipeline->collected == pipeline->members->call.fragments
                                ? pipeline->call.plan->segments
                                : segment_of(pipeline, pipeline->collected);
    bool moved = false;

    for (uint64_t segment = oldest; segment < filled; segment++)
        moved |= exec_progress(&pipeline_slot_of(pipeline, segment)->exec);
    if (oldest < filled && exec_is_done(&pipeline_slot_of(pipeline, oldest)->exec))
        moved |= deliver(pipeline, pipeline_slot_of(pipeline, oldest));
    return moved || collect(pipeline);
}
