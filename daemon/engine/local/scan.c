/* The layout for scan and exscan. BUFFER_DATA has one vector per member: the inclusive prefix within its
 * run of consecutive ranks. The vectors of each run's last member come first, and only they are exchanged. */
#include "daemon/engine/local/layout_ops.h"

/* An iterator over the members that tracks their runs. */
struct place_in_run {
    uint32_t member, run, first; /* `first` is the run's first member */
};

static bool ends_run(const struct members *members, uint32_t member)
{
    const struct member_info *infos = members->shm->members;
    return member + 1 == members->shm->header.members || infos[member + 1].rank != infos[member].rank + 1;
}

static void advance(const struct members *members, struct place_in_run *at)
{
    if (ends_run(members, at->member++)) {
        at->run++;
        at->first = at->member;
    }
}

static struct reduction collecting(const struct members *members)
{
    return local_prefix_reduction(&members->call, STAGE_COLLECT, 1);
}

static void measure(const struct members *members, struct segment *segment)
{
    const struct reduction reduction = collecting(members);
    segment->count =
        view_length(member_view(members, 0, INPUT), segment->first, segment->fragments) / reduction.in_size;
    segment->bytes[BUFFER_DATA] = members->shm->header.members * segment->count * reduction.out_size;
    segment->bytes[BUFFER_RESULT] = members->rank_map.own_runs * segment->count * reduction.out_size;
}

/* Returns the address of one fragment of the nth vector in a buffer. */
static uint8_t *piece_of(const struct members *members, const struct segment *segment, enum buffer buffer,
                         uint32_t n, uint64_t fragment)
{
    const struct reduction reduction = collecting(members);
    const size_t width = member_view(members, 0, INPUT)->width / reduction.in_size;
    return segment->buffers[buffer] +
           (n * segment->count + (fragment - segment->first) * width) * reduction.out_size;
}

static uint8_t *total_up_to(const struct members *members, const struct segment *segment, uint32_t member,
                            uint32_t run, uint64_t fragment)
{
    const uint32_t n = ends_run(members, member) ? run : members->rank_map.own_runs + member - run;
    return piece_of(members, segment, BUFFER_DATA, n, fragment);
}

static size_t count_in(const struct members *members, uint64_t fragment)
{
    return view_length(member_view(members, 0, INPUT), fragment, 1) /
           types[members->call.signature.type].size;
}

/* Each prefix is the previous prefix plus one input, which gives the same bits as reducing all inputs at
 * once. 16-bit floats would be rounded at each step, so their prefixes are computed from the inputs. */
static bool collect(struct members *members, const struct segment *segment, uint64_t fragment)
{
    const struct reduction reduction = collecting(members);
    const enum type type = members->call.signature.type;
    const bool stepwise = type != TYPE_FLOAT16 && type != TYPE_BFLOAT16;
    const void **sources = members->call.sources;
    const size_t count = count_in(members, fragment);
    uint32_t held = 0;
    if (!members_inputs_ready(members, fragment))
        return false;

    for (struct place_in_run at = {0}; count && at.member < members->shm->header.members;
         advance(members, &at)) {
        uint8_t *total = total_up_to(members, segment, at.member, at.run, fragment);
        held = at.member == at.first ? 0 : held;
        sources[held++] = view_at(member_view(members, at.member, INPUT), fragment);
        reduce(&reduction, total, sources, held, count);
        if (stepwise) {
            sources[0] = total;
            held = 1;
        }
    }
    return members_end_reading(members, fragment);
}

static void deliver_to(const struct members *members, const struct segment *segment, uint64_t fragment,
                       const struct place_in_run *at)
{
    const struct member_info *infos = members->shm->members;
    const uint32_t end = at->member + (members->call.signature.collective == COLLECTIVE_SCAN);
    const struct reduction finish =
        local_prefix_reduction(&members->call, STAGE_FINISH, infos[at->member].rank);
    const void *sources[2];
    size_t count = 0;

    if (infos[at->first].rank > 0)
        sources[count++] = piece_of(members, segment, BUFFER_RESULT, at->run, fragment);
    if (end > at->first)
        sources[count++] = total_up_to(members, segment, end - 1, at->run, fragment);
    reduce(&finish, view_at(member_view(members, at->member, OUTPUT), fragment), sources, count,
           count_in(members, fragment));
}

static bool deliver(struct members *members, const struct segment *segment, uint64_t fragment)
{
    uint32_t receiver = 0;
    if (!members_outputs_ready(members, fragment))
        return false;

    members_begin_writing(members);
    for (struct place_in_run at = {0}; count_in(members, fragment) && receiver < members->receiver_count;
         advance(members, &at)) {
        if (members->receivers[receiver] == at.member) {
            receiver++;
            deliver_to(members, segment, fragment, &at);
        }
    }
    members_end_writing(members, fragment);
    return true;
}

const struct layout_ops scan_ops = {measure, NULL, collect, deliver, layout_whole_contribution};
