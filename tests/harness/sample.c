/* A plain call of any collective, on uint32, whose result each rank can check by itself. */
#include "tests/harness/sample.h"

/* Keeps apart the blocks that one rank has for different ranks. */
#define SALT_PER_BLOCK 1000003

static enum holding holding_of(const struct sample *sample, enum end end)
{
    const enum function function = sample->spec.function;
    const bool at_root = sample->rank == sample->spec.root;
    if (end == DST && ((function == BCAST && at_root) || (function == EXSCAN && sample->rank == 0)))
        return NO_BLOCK;
    return (at_root ? functions[function].at_root : functions[function].elsewhere)[end];
}

/* Of the block that a rank has for another, or from another. */
static size_t count_of(const struct sample *sample, enum end end, int other)
{
    const struct function_info *info = &functions[sample->spec.function];
    const int from = end == SRC ? sample->rank : other, to = end == SRC ? other : sample->rank;
    const int sender = info->at_root[DST] == ALL_BLOCKS ? from : 0;
    const int receiver = info->at_root[SRC] == ALL_BLOCKS ? to : 0;

    if (!info->varies)
        return sample->spec.count;
    if (sample->spec.sparse && MAX(sender, receiver) == sample->size - 1)
        return 0;
    return sample->spec.count + (size_t)(sender + 2 * receiver) % 3;
}

static void lay_out(struct sample *sample, enum end end)
{
    const struct function_info *info = &functions[sample->spec.function];
    struct sample_end *own = &sample->ends[end];

    own->holding = holding_of(sample, end);
    own->blocks = own->holding == ALL_BLOCKS ? sample->size : own->holding == ONE_BLOCK;
    own->counts = buffer_new(2 * (size_t)own->blocks * sizeof(size_t), false);
    own->offsets = own->counts + own->blocks;
    for (int block = 0; block < own->blocks; block++) {
        own->counts[block] = count_of(sample, end, block);
        own->offsets[block] = own->reach + (block && info->varies && !info->reduces);
        own->reach = own->offsets[block] + own->counts[block];
    }
    own->data = buffer_new((own->reach + SAMPLE_SLACK) * sizeof(uint32_t), sample->shared);

    if (own->blocks)
        *sample_pointer(sample, end) = own->data;
    if (own->holding == ONE_BLOCK)
        sample->arguments.count = own->counts[0];
    if (own->holding == ALL_BLOCKS && info->varies)
        sample->arguments.counts[end] = own->counts;
    if (own->holding == ALL_BLOCKS && info->varies && !info->reduces)
        sample->arguments.offsets[end] = own->offsets;
}

struct sample *sample_new(struct call_spec spec, int rank, int size, bool shared)
{
    struct sample *sample = buffer_new(sizeof(*sample), false);
    *sample = (struct sample){
        .arguments = {spec.function, .count = spec.count, .type = COLLD_UINT32, .root = spec.root},
        .spec = spec,
        .rank = rank,
        .size = size,
        .shared = shared,
    };
    lay_out(sample, SRC);
    lay_out(sample, DST);
    sample_reset(sample);
    return sample;
}

void sample_free(struct sample *sample)
{
    for (enum end end = SRC; end < ENDS; end++) {
        free(sample->ends[end].counts);
        buffer_free(sample->ends[end].data, sample->shared);
    }
    free(sample);
}

void **sample_pointer(struct sample *sample, enum end end)
{
    return &sample->arguments.buffers[sample->spec.function == BCAST ? DST : end];
}

static uint32_t salt_for(const struct sample *sample, int receiver)
{
    const bool differs = functions[sample->spec.function].at_root[SRC] == ALL_BLOCKS;
    return sample->spec.salt + 1 + (differs ? (uint32_t)receiver * SALT_PER_BLOCK : 0);
}

void sample_reset(struct sample *sample)
{
    const struct sample_end *src = &sample->ends[SRC], *dst = &sample->ends[DST];
    for (int block = 0; block < src->blocks; block++)
        pattern_fill(src->data + src->offsets[block], src->counts[block], sample->rank,
                     salt_for(sample, block));
    memset(dst->data, SAMPLE_FILLER, (dst->reach + SAMPLE_SLACK) * sizeof(uint32_t));
}

bool sample_is_right(const struct sample *sample)
{
    const enum function function = sample->spec.function;
    const struct sample_end *dst = &sample->ends[DST];
    const uint32_t salt = salt_for(sample, sample->rank);

    if (dst->blocks && functions[function].reduces) {
        const bool prefix = function == SCAN || function == EXSCAN;
        const int terms = prefix ? sample->rank + (function == SCAN) : sample->size;
        return pattern_is_summed(dst->data, dst->counts[0], terms, salt);
    }
    for (int block = 0; block < dst->blocks; block++)
        if (!pattern_is_of(dst->data + dst->offsets[block], dst->counts[block],
                           dst->holding == ALL_BLOCKS ? block : sample->spec.root, salt))
            return false;
    return true;
}

bool sample_is_untouched(const struct sample *sample)
{
    const struct sample_end *src = &sample->ends[SRC], *dst = &sample->ends[DST];
    const uint8_t *output = (const uint8_t *)dst->data;

    /* Checks that the input is unchanged, in case a bcast's root was treated as a receiver. */
    if (src->holding == ONE_BLOCK && !pattern_is_of(src->data, src->reach, sample->rank, salt_for(sample, 0)))
        return false;
    return *output == SAMPLE_FILLER &&
           memcmp(output, output + 1, (dst->reach + SAMPLE_SLACK) * sizeof(uint32_t) - 1) == 0;
}

colld_request *sample_post(const struct sample *sample, colld_group *group)
{
    colld_request *request;
    CHECK_OK(call_function(group, &sample->arguments, &request, NULL));
    return request;
}

void sample_finish(struct sample *sample, colld_request *request)
{
    CHECK_OK(colld_wait(request, -1));
    CHECK(sample_is_right(sample));
    sample_free(sample);
}

struct call_mode call_mode_of(unsigned turn, int rank)
{
    const struct call_mode manners[CALL_MODES] = {
        {false, true}, {true, true}, {true, false}, {rank % 2, rank % 3}};
    return manners[turn % CALL_MODES];
}

colld_status sample_run(const struct rank *rank, struct call_spec spec, struct call_mode mode)
{
    CLEANUP(sample_free) struct sample *sample = sample_new(spec, rank->rank, rank->size, mode.shared);
    const colld_status status = call_and_wait(rank->group, &sample->arguments, mode.blocking);
    CHECK(status != COLLD_OK || sample_is_right(sample));
    return status;
}
