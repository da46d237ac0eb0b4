/* The exchange by which a group's nodes compare a call's signatures. */
#include "daemon/engine/op/agreement.h"

#include <errno.h>
#include <sys/mman.h>

#include "daemon/algorithms/choice.h"
#include "daemon/resource/ulimits.h"

static size_t payload_bytes(const void *msg)
{
    return MIN(((const struct agreement_msg *)msg)->bytes, PIGGYBACK_BYTES_MAX);
}

static size_t measure_agreement_msg(const struct sched_ops *ops, const void *msg, uint32_t peer)
{
    const struct agreement *agreement = CONTAINER_OF(ops, const struct agreement, ops);
    const struct group_net *net = agreement->execs[0].net;
    const bool wanted =
        agreement->result_node == NODE_NONE ||
        knomial_leads_to(net->size, agreement->radix, net->self, peer, agreement->result_node);
    return sizeof(struct agreement_msg) + (wanted ? payload_bytes(msg) : 0);
}

/* Concatenates the payloads. `merged` is one of the sources, so its own payload is moved into place first. */
static size_t join_payloads(struct agreement_msg *merged, const void **sources, uint32_t count)
{
    size_t total = 0, own_at = 0;
    for (uint32_t i = 0; i < count; i++) {
        own_at = sources[i] == merged ? total : own_at;
        total += payload_bytes(sources[i]);
    }
    if (total > PIGGYBACK_BYTES_MAX)
        return 0;

    memmove(merged->payload + own_at, merged->payload, payload_bytes(merged));
    for (size_t i = 0, at = 0; i < count; at += payload_bytes(sources[i++]))
        if (sources[i] != merged)
            memcpy(merged->payload + at, ((const struct agreement_msg *)sources[i])->payload,
                   payload_bytes(sources[i]));
    return total;
}

/* Skips empty payloads. In a bcast or scatter all the rest come from the root, and the kernel copies the
 * first. */
static size_t reduce_payloads(const struct reduction *reduction, struct agreement_msg *merged,
                              const void **sources, uint32_t count)
{
    size_t bytes = 0, payloads = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct agreement_msg *msg = sources[i];
        bytes = MAX(bytes, payload_bytes(msg));
        if (msg->bytes)
            sources[payloads++] = msg->payload;
    }
    if (payloads)
        reduce(reduction, merged->payload, sources, payloads, bytes / reduction->in_size);
    return bytes;
}

/* The merged check includes this node's signature. So if it agrees, every payload belongs to the call that
 * `merging` was set for. */
static void merge_agreement_msgs(const struct sched_ops *ops, void *out, const void **sources, uint32_t count,
                                 UNUSED size_t bytes)
{
    const struct reduction *merging = &CONTAINER_OF(ops, const struct agreement, ops)->merging;
    struct agreement_msg *merged = out;
    struct sig_check sig_check = {0};
    struct vcoll_totals totals = {0};
    int64_t first_post = NEVER;
    uint64_t contended = false;

    for (uint32_t i = 0; i < count; i++) {
        const struct agreement_msg *msg = sources[i];
        sig_check_merge(&sig_check, &msg->sig_check);
        vcoll_totals_merge(&totals, &msg->totals);
        first_post = MIN(first_post, msg->first_post);
        contended |= msg->contended;
    }
    merged->sig_check = sig_check;
    merged->totals = totals;
    merged->first_post = first_post;
    merged->contended = contended;
    if (!sig_check_agreed(&sig_check))
        merged->bytes = 0;
    else if (merging->kernel)
        merged->bytes = reduce_payloads(merging, merged, sources, count);
    else
        merged->bytes = join_payloads(merged, sources, count);
}

int agreement_open(struct agreement *agreement, struct group_net *net, const Pb__Tuning *tuning)
{
    agreement->ops = (struct sched_ops){merge_agreement_msgs, measure_agreement_msg};
    agreement->radix = agreement_radix(tuning, net->size);

    const struct shape shape = {
        .size = net->size,
        .self = net->self,
        .radix = agreement->radix,
        .count = 1,
        .element_bytes = sizeof(struct agreement_msg) + PIGGYBACK_BYTES_MAX,
    };
    int r = schedule_build(&agreement->schedule, allreduce_knomial.build, &shape);
    if (r < 0)
        return r;

    /* Use mmap, so that a group with only small calls uses memory only for the pages that it touches. */
    const size_t exec_bytes = shape.element_bytes + agreement->schedule.scratch_bytes;
    r = ulimits_check_room(MAPPING_PRIVATE, 2 * exec_bytes);
    if (r < 0)
        return r;
    uint8_t *memory = mmap(NULL, 2 * exec_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return -errno;
    agreement->memory = memory;
    agreement->memory_bytes = 2 * exec_bytes;

    for (size_t i = 0; i < 2 && r == 0; i++, memory += exec_bytes) {
        agreement->execs[i] = (struct sched_exec){
            net, &agreement->ops, RENDEZVOUS_NEVER,
            .buffers = {[BUFFER_DATA] = memory, [BUFFER_SCRATCH] = memory + shape.element_bytes}};
        r = exec_reserve(&agreement->execs[i], &agreement->schedule);
    }
    return r;
}

void agreement_close(struct agreement *agreement)
{
    exec_clear(&agreement->execs[0]);
    exec_clear(&agreement->execs[1]);
    schedule_clear(&agreement->schedule);
    if (agreement->memory)
        munmap(agreement->memory, agreement->memory_bytes);
}

static struct sched_exec *exec_of(struct agreement *agreement, uint64_t call, uint32_t exchange)
{
    struct sched_exec *exec = &agreement->execs[exchange % 2];
    exec_open(exec, &agreement->schedule, call, exchange | SEGMENT_AGREEMENT);
    return exec;
}

struct agreement_msg *agreement_own_msg(struct agreement *agreement)
{
    return (struct agreement_msg *)agreement->execs[agreement->exchange % 2].buffers[BUFFER_DATA];
}

struct agreement_msg *agreement_progress(struct agreement *agreement, uint64_t call, bool *moved)
{
    struct sched_exec *exec = exec_of(agreement, call, (uint32_t)agreement->exchange);
    struct agreement_msg *msg = agreement_own_msg(agreement);

    *moved = exec_progress(exec);
    if (!exec_is_done(exec))
        return NULL;
    agreement->exchange++;
    return msg;
}

void agreement_receive(struct agreement *agreement, struct link *from, const struct packet_header *header,
                       const struct packet *packet)
{
    if (((header->segment - (uint32_t)agreement->exchange) & ~SEGMENT_AGREEMENT) <= 1)
        exec_receive(exec_of(agreement, header->call, header->segment), from, header, packet);
}

bool piggyback_pack(struct members *members, struct segment *segment, struct agreement *agreement)
{
    const struct local_call *call = &members->call;
    const struct collective_info *info = signature_info(&call->signature);
    const uint32_t self = members->rank_map.self;
    struct agreement_msg *msg = agreement_own_msg(agreement);

    segment->first = 0;
    segment->fragments = 1;
    segment->buffers[BUFFER_DATA] = msg->payload;
    layout_ops_of(members)->measure(members, segment);
    if (!layout_ops_of(members)->collect(members, segment, 0))
        return false;

    if (info->sides[OUTPUT].who == WHO_ROOT)
        agreement->result_node = members->rank_map.node_of[call->signature.root];
    msg->bytes = call->source_count ? segment->bytes[BUFFER_DATA] : 0;
    if (!info->sides[OUTPUT].per_rank) {
        agreement->merging = members->combine.kernel ? members->combine : call->reduction;
    } else if (info->family == FAMILY_GATHER) {
        msg->bytes = segment->bounds[self + 1] - segment->bounds[self];
        memmove(msg->payload, msg->payload + segment->bounds[self], msg->bytes);
    }
    return true;
}

/* Locates this node's blocks in a piggybacked alltoall. The payload is every node's BUFFER_DATA in turn.
 * Within each, the block for this node follows the blocks for the earlier nodes. */
static void find_own_blocks(const struct members *members, struct segment *segment)
{
    const struct rank_map *rank_map = &members->rank_map;
    const size_t block = signature_bytes(&members->call.signature), size = members->shm->header.size;

    for (uint32_t node = 0; node < rank_map->nodes; node++)
        segment->result_bounds[node] =
            (rank_map->starts[node] * size +
             (size_t)rank_map_members(rank_map, node) * rank_map->starts[rank_map->self]) *
            block;
    segment->bounds[rank_map->self] = segment->result_bounds[rank_map->self];
}

void piggyback_unpack(struct members *members, struct segment *segment, struct agreement_msg *msg)
{
    segment->buffers[BUFFER_DATA] = segment->buffers[BUFFER_RESULT] = msg->payload;
    if (signature_info(&members->call.signature)->family == FAMILY_ALLTOALL)
        find_own_blocks(members, segment);
    layout_ops_of(members)->deliver(members, segment, 0);
}
