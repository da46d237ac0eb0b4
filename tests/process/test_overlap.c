/* Inputs and outputs that share memory, where that is no error. */
#include <sys/mman.h>

#include "tests/harness/sample.h"

static const size_t counts[] = {2, 1000, 80000};

static size_t bytes_of(const struct sample *sample, enum end end)
{
    return sample->ends[end].reach * sizeof(uint32_t);
}

/* Makes the call with both ends in one array, at these offsets. */
static void check_overlaid(const struct rank *rank, struct sample *sample, const size_t at[ENDS],
                           bool blocking)
{
    const size_t length = MAX(at[SRC] + sample->ends[SRC].reach, at[DST] + sample->ends[DST].reach);
    uint32_t *array = memset(buffer_new(length * sizeof(*array), sample->shared), 0, length * sizeof(*array));

    sample->arguments.buffers[SRC] = memcpy(array + at[SRC], sample->ends[SRC].data, bytes_of(sample, SRC));
    sample->arguments.buffers[DST] = array + at[DST];
    CHECK_OK(call_and_wait(rank->group, &sample->arguments, blocking));
    memcpy(sample->ends[DST].data, array + at[DST], bytes_of(sample, DST));
    CHECK(sample_is_right(sample));
    buffer_free(array, sample->shared);
}

typedef void placement_fn(const struct sample *sample, unsigned turn, size_t at[ENDS]);

static void check_each(const struct rank *rank, enum function function, placement_fn *place)
{
    for (unsigned turn = 0; turn < CALL_MODES * LENGTH(counts); turn++) {
        const struct call_mode mode = call_mode_of(turn, rank->rank);
        const struct call_spec spec = {function, counts[turn / CALL_MODES], (int)turn % rank->size,
                                       .salt = turn};
        CLEANUP(sample_free)
        struct sample *sample = sample_new(spec, rank->rank, rank->size, mode.shared);
        size_t at[ENDS] = {0};
        place(sample, turn, at);
        check_overlaid(rank, sample, at, mode.blocking);
    }
}

static void on_own_block(const struct sample *sample, UNUSED unsigned turn, size_t at[ENDS])
{
    for (enum end end = SRC; end < ENDS; end++)
        if (sample->ends[end].holding == ALL_BLOCKS)
            at[ENDS - 1 - end] = sample->ends[end].offsets[sample->rank];
}

static void use_own_blocks(struct rank *rank)
{
    for (enum function function = 0; function < FUNCTIONS; function++)
        if (functions[function].at_root[SRC] != functions[function].at_root[DST])
            check_each(rank, function, on_own_block);
}

TEST(a_buffer_that_is_the_ranks_own_block_of_the_other_is_in_place)
{
    run_jobs("000 0120", use_own_blocks, NULL);
}

static void at_shifted_offsets(const struct sample *sample, unsigned turn, size_t at[ENDS])
{
    const size_t shifts[] = {0, 1, sample->spec.count / 2, sample->spec.count + 1, 3};
    const size_t choice = turn + (size_t)sample->rank;
    at[choice / LENGTH(shifts) % ENDS] = shifts[choice % LENGTH(shifts)];
}

static void overlap_anyhow(struct rank *rank)
{
    for (enum function function = 0; function < FUNCTIONS; function++)
        if (functions[function].varies)
            check_each(rank, function, at_shifted_offsets);
}

TEST(the_input_and_output_of_a_v_form_may_overlap_in_any_way)
{
    run_jobs("000 0120", overlap_anyhow, NULL);
}

static void check_read_only(const struct rank *rank, struct sample *sample, bool by_pointer, bool blocking)
{
    const struct sample_end *src = &sample->ends[SRC];
    if (!src->blocks) {
        CHECK_OK(call_and_wait(rank->group, &sample->arguments, blocking));
        CHECK(sample_is_right(sample));
        return;
    }

    const size_t bytes = bytes_of(sample, SRC);
    uint32_t *constant = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(constant != MAP_FAILED && mprotect(memcpy(constant, src->data, bytes), bytes, PROT_READ) == 0);
    sample->arguments.buffers[SRC] = constant;
    sample->arguments.buffers[DST] = by_pointer ? constant + src->offsets[rank->rank] : COLLD_IN_PLACE;
    CHECK_OK(call_and_wait(rank->group, &sample->arguments, blocking));
    munmap(constant, bytes);
}

static void scatter_constants(struct rank *rank)
{
    for (unsigned turn = 0; turn < LENGTH(counts) * CALL_MODES * 4; turn++) {
        const struct call_mode mode = call_mode_of(turn / 4, rank->rank);
        const struct call_spec spec = {turn % 2 ? SCATTER : SCATTERV, counts[turn / 4 / CALL_MODES],
                                       (int)turn / 3 % rank->size, .salt = turn};
        CLEANUP(sample_free)
        struct sample *sample = sample_new(spec, rank->rank, rank->size, mode.shared);
        check_read_only(rank, sample, turn / 2 % 2, mode.blocking);
    }
}

TEST(a_scatter_in_place_does_not_write_to_its_source)
{
    run_jobs("0 000 010", scatter_constants, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_buffer_that_is_the_ranks_own_block_of_the_other_is_in_place),
        CLUSTER_TEST(the_input_and_output_of_a_v_form_may_overlap_in_any_way),
        CLUSTER_TEST(a_scatter_in_place_does_not_write_to_its_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
