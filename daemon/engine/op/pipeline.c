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

void pipeline_open(struct pipeline *pipeline, struct group_net *net, struct members *members)
{
    *pipeline = (struct pipeline){.net = net, .members = members};
}

void pipeline_close(struct pipeline *pipeline)
{
    for (size_t i = 0; i < LENGTH(pipeline->slots); i++)
        pipeline_slot_free(pipeline->slots[i]);
}

/* A group on one node has no peer that could be ahead, so one slot is enough. */
static uint32_t pipeline_slot_count(const struct pipeline *pipeline)
{
    const uint32_t count = pipeline->net->size == 1 ? 1 : 2 * pipeline->plan->choice.depth;
    assert(count > 0);
    return count;
}

static struct pipeline_slot *pipeline_slot_of(const struct pipeline *pipeline, uint64_t segment)
{
    return pipeline->slots[segment % pipeline_slot_count(pipeline)];
}

static uint64_t segment_of(const struct pipeline *pipeline, uint64_t fragment)
{
    return fragment / pipeline->plan->segment_fragments;
}

static void load(struct pipeline *pipeline, uint64_t segment)
{
    struct pipeline_slot **slot = &pipeline->slots[segment % pipeline_slot_count(pipeline)];
    if (segment >= pipeline->plan->segments || pipeline->net->out_of_memory)
        return;

    if (!*slot)
        *slot = pipeline_slot_new(pipeline->net, pipeline->members);
    if (!*slot || pipeline_slot_load(*slot, pipeline->members, pipeline->plan, pipeline->exchange,
                                     (uint32_t)segment, pipeline->pool) < 0)
        pipeline->net->out_of_memory = true;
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

/* A window must hold two segments, or its member could not fill one while the other is exchanged. */
void pipeline_begin(struct pipeline *pipeline, const struct plan *plan, uint64_t exchange)
{
    struct members *members = pipeline->members;

    pipeline->plan = plan;
    pipeline->exchange = exchange;
    pipeline->collected = pipeline->delivered = 0;
    members->maps_regions = plan->maps_regions;
    members->maps_windows =
        MIN(2 * plan->segment_fragments, members->call.fragments) <= local_cells(&members->call);
    for (uint32_t segment = 0; segment < pipeline_slot_count(pipeline); segment++)
        load(pipeline, segment);

    for (const struct early_packet *early = pipeline->early; early; early = early->next)
        if (early->header.exchange == exchange)
            pipeline_receive(pipeline, early->from, &early->header,
                             &(struct packet){.payload = early->payload, .payload_bytes = early->bytes});
    pipeline_drop_early(pipeline, exchange + 1);
}

/* Blocks never grow from one segment to the next, so the first segment's schedule names every peer. */
void pipeline_open_routes(const struct pipeline *pipeline)
{
    if (pipeline->net->out_of_memory)
        return;
    const struct schedule *schedule = &pipeline->slots[0]->schedule;
    for (uint32_t i = 0; i < schedule->contact_count; i++)
        net_route(pipeline->net, schedule->contacts[i].peer);
}

void pipeline_end(struct pipeline *pipeline)
{
    /* Unload in reverse order, so that each slot gets the same staging buffer in the next call. */
    for (size_t i = pipeline->plan ? pipeline_slot_count(pipeline) : 0; i-- > 0;)
        if (pipeline->slots[i])
            pipeline_slot_unload(pipeline->slots[i], pipeline->pool);
    pipeline->plan = NULL;
}

static void keep(struct pipeline *pipeline, struct link *from, const struct packet_header *header,
                 const struct packet *packet)
{
    struct group_net *net = pipeline->net;
    struct charge charge = {0};

    net->over_limit = account_charge(net->account, RESOURCE_MEMORY, packet->payload_bytes, &charge) < 0;
    struct early_packet *early = net->over_limit ? NULL : malloc(sizeof(*early) + packet->payload_bytes);
    if (!early) {
        charge_release(&charge);
        net->out_of_memory = true;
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
    if (pipeline->net->out_of_memory)
        return;
    if (!pipeline->plan || header->exchange != pipeline->exchange) {
        if (header->segment < DEPTH_MAX && !packet->rndv_desc)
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

/* Stops at the end of a segment, so that the segment is sent while it is still in the cache. */
static bool collect(struct pipeline *pipeline)
{
    struct members *members = pipeline->members;
    const uint64_t before = pipeline->collected, segment = segment_of(pipeline, before);
    if (before == members->call.fragments || pipeline->net->out_of_memory ||
        segment >= segment_of(pipeline, pipeline->delivered) + pipeline->plan->choice.depth)
        return false;

    struct pipeline_slot *slot = pipeline_slot_of(pipeline, segment);
    while (pipeline->collected < end_of(slot) &&
           layout_ops_of(members)->collect(members, &slot->segment, pipeline->collected))
        pipeline->collected++;
    slot->exec.collected = pipeline->collected == end_of(slot);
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
    if (!pipeline->plan || pipeline->net->out_of_memory)
        return false;

    struct pipeline_slot *first = pipeline->slots[0];
    const bool may_send = pipeline->plan->eager && first->exec.collected && first->exec.ready &&
                          routes_are_open(pipeline, &first->schedule);
    return may_send ? exec_progress(&first->exec) : collect(pipeline);
}

static bool deliver(struct pipeline *pipeline, const struct pipeline_slot *slot)
{
    struct members *members = pipeline->members;
    const uint64_t before = pipeline->delivered;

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
                                ? pipeline->plan->segments
                                : segment_of(pipeline, pipeline->collected);
    bool moved = false;

    for (uint64_t segment = oldest; segment < filled; segment++)
        moved |= exec_progress(&pipeline_slot_of(pipeline, segment)->exec);
    if (oldest < filled && exec_is_done(&pipeline_slot_of(pipeline, oldest)->exec))
        moved |= deliver(pipeline, pipeline_slot_of(pipeline, oldest));
    return moved || collect(pipeline);
}
