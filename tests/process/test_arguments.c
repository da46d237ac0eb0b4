/* A bad argument fails the call on every rank, writes nothing, and leaves the group healthy. */
#include "tests/harness/sample.h"

/* The largest count of uint32 in a buffer, and a count whose size in bytes overflows to 4. */
#define COUNT_MAX ((size_t)1 << 38)
#define COUNT_THAT_WRAPS (((size_t)1 << 62) + 1)

#define PAST_THE_LIMIT "past the limit of 1 TiB"

/* One end of the call of the rank that is at fault. */
struct target {
    struct sample *sample;
    struct call_arguments *arguments;
    enum end end;
    struct sample_end *own;
    size_t value;
    void *memory; /* from colld_alloc, to be freed after the call */
};

/* Returns the text that every rank's error must contain, or NULL if the call has no such argument. */
typedef const char *make_mistake_fn(struct target *target);

static const char *set_type(struct target *target)
{
    target->arguments->type = (colld_type)target->value;
    return target->own->blocks ? "passed type 1000, which is no colld_type" : NULL;
}

static const char *set_op(struct target *target)
{
    target->arguments->op = (colld_op)target->value;
    if (target->end == DST || !functions[target->arguments->function].reduces)
        return NULL;
    return target->value == COLLD_AVG ? "passed op AVG, which type uint32 does not have"
                                      : "passed op -1, which is no colld_op";
}

static const char *set_root(struct target *target)
{
    target->arguments->root = target->value ? target->sample->size : -1;
    if (target->end == DST || !function_has_root(target->arguments->function))
        return NULL;
    return target->value ? ", which is not from 0 to" : "passed root -1, which is not from 0 to";
}

static const char *pass_null(struct target *target)
{
    *sample_pointer(target->sample, target->end) = NULL;
    if (!target->own->blocks)
        return NULL;
    return target->end == SRC ? "passed a NULL input" : "passed a NULL output";
}

static bool mpi_takes_in_place(const struct sample *sample, enum end end)
{
    const enum function function = sample->spec.function;
    if (function == BCAST || (function_has_root(function) && sample->rank != sample->spec.root))
        return false;
    return end == (function == SCATTER || function == SCATTERV ? DST : SRC);
}

static const char *pass_in_place(struct target *target)
{
    *sample_pointer(target->sample, target->end) = COLLD_IN_PLACE;
    return target->own->blocks && !mpi_takes_in_place(target->sample, target->end)
               ? "which must be a buffer on this rank"
               : NULL;
}

static const char *pass_in_place_twice(struct target *target)
{
    target->arguments->buffers[SRC] = target->arguments->buffers[DST] = COLLD_IN_PLACE;
    return target->own->blocks ? "which must be a buffer on this rank" : NULL;
}

static const char *pass_null_counts(struct target *target)
{
    return TAKE(target->arguments->counts[target->end]) ? "passed NULL for the counts of its" : NULL;
}

/* Makes the last block, or else the second, overlap the last element of the first. */
static const char *overlap_blocks(struct target *target)
{
    if (target->end == SRC || !target->arguments->offsets[DST])
        return NULL;
    target->own->offsets[target->value ? target->own->blocks - 1 : 1] = target->own->counts[0] - 1;
    return "passed offsets at which blocks of its output overlap";
}

static const char *overlap_buffers(struct target *target)
{
    const struct sample *sample = target->sample;
    const struct sample_end *other = &sample->ends[ENDS - 1 - target->end];
    if (functions[sample->spec.function].varies || !target->own->blocks || !other->blocks)
        return NULL;
    target->arguments->buffers[target->end] = other->data + other->reach - 1;
    /* In colld_alloc memory it may also overrun the other's block, and that would be named first. */
    return sample->shared ? NULL : "passed an input and an output that overlap";
}

static const char *set_count(struct target *target)
{
    const enum function function = target->arguments->function;
    if (!target->own->blocks || (function == REDUCE_SCATTERV && target->end == DST))
        return NULL;
    *(target->arguments->counts[target->end] ? &target->own->counts[1] : &target->arguments->count) =
        target->value;
    return PAST_THE_LIMIT;
}

/* Each count is valid, and only their sum is too large. */
static const char *set_all_counts(struct target *target)
{
    if (target->own->holding != ALL_BLOCKS)
        return NULL;
    for (int block = 0; block < target->own->blocks; block++)
        target->own->counts[block] = block < 2 ? target->value : 0;
    if (!functions[target->arguments->function].varies)
        target->arguments->count = target->value;
    return PAST_THE_LIMIT;
}

static const char *set_offset(struct target *target)
{
    if (!target->arguments->offsets[target->end])
        return NULL;
    target->own->offsets[1] = target->value;
    return PAST_THE_LIMIT;
}

/* Passes a block that is one byte too short, or one that has been freed. */
static const char *pass_short_block(struct target *target)
{
    if (!target->own->blocks)
        return NULL;
    target->memory = buffer_new(target->own->reach * sizeof(uint32_t) - target->value, true);
    *sample_pointer(target->sample, target->end) = target->memory;
    if (!target->value)
        colld_free(TAKE(target->memory));
    return "uint32 and overruns its colld_alloc memory, or was freed";
}

static const char *move_block_out(struct target *target)
{
    if (!target->arguments->offsets[target->end])
        return NULL;
    target->memory = buffer_new(target->own->reach * sizeof(uint32_t), true);
    *sample_pointer(target->sample, target->end) = target->memory;
    target->own->offsets[0] = target->own->reach;
    return "uint32 and overruns its colld_alloc memory";
}

static const struct mistake {
    make_mistake_fn *make;
    size_t value;
    const char *usual_text; /* the text after ", where rank N " in the other ranks' error */
} mistakes[] = {
    {set_type, 1000, NULL},
    {set_op, SIZE_MAX, "passed SUM of uint32"},
    {set_op, COLLD_AVG, "passed SUM of uint32"},
    {set_root, false, "passed root"},
    {set_root, true, "passed root"},
    {.make = pass_null},
    {.make = pass_in_place},
    {.make = pass_in_place_twice},
    {.make = pass_null_counts},
    {overlap_blocks, .value = false},
    {overlap_blocks, .value = true},
    {.make = overlap_buffers},
    {set_count, .value = COUNT_MAX + 1},
    {set_count, .value = COUNT_THAT_WRAPS},
    {set_count, .value = SIZE_MAX},
    {set_all_counts, .value = COUNT_MAX / 2 + 1},
    {set_all_counts, .value = SIZE_MAX / 2 + 1},
    {set_offset, .value = COUNT_MAX - 1},
    {set_offset, .value = COUNT_THAT_WRAPS},
    {set_offset, .value = SIZE_MAX},
    {pass_short_block, .value = 1},
    {pass_short_block, .value = 0},
    {.make = move_block_out},
};

struct trial {
    const struct mistake *mistake;
    enum function function;
    enum end end;
    bool by_root;
};

static void check_trial(const struct rank *rank, const struct trial *trial)
{
    static unsigned turn;
    const size_t counts[] = {2, 300, 3, 30, 20000, 5, 1000};
    const int root = (int)turn / CALL_MODES % rank->size, odd = (root + !trial->by_root) % rank->size;
    const struct call_spec spec = {trial->function, counts[turn % LENGTH(counts)], .root = root};
    const struct call_mode mode = call_mode_of(turn, rank->rank);

    /* Every rank computes the faulty rank's call, to know which error to expect. */
    CLEANUP(sample_free) struct sample *own = sample_new(spec, rank->rank, rank->size, mode.shared);
    CLEANUP(sample_free) struct sample *bad = sample_new(spec, odd, rank->size, mode.shared);
    struct target target = {bad, &bad->arguments, trial->end, &bad->ends[trial->end],
                            .value = trial->mistake->value};
    const char *complaint = trial->mistake->make(&target), *contrast = trial->mistake->usual_text;
    if (!complaint)
        return;

    const bool at_fault = rank->rank == odd;
    const struct sample *sample = at_fault ? bad : own;
    CHECK_FAILS(call_and_wait(rank->group, &sample->arguments, mode.blocking),
                at_fault ? COLLD_ERR_ARGUMENT : COLLD_ERR_MISMATCH, "%s", complaint);
    CHECK(last_error_has("in group \"%s\": %s passed", rank->job->name, job_rank_name(rank->job, odd)));
    CHECK(at_fault || !contrast || last_error_has(", where rank %d %s", odd == 0, contrast));

    CHECK_OK(sample_run(rank, (struct call_spec){trial->function, 5, .salt = turn++}, mode));
    CHECK(sample_is_untouched(sample));
    colld_free(target.memory);
}

static const struct trial in_place_off_the_root = {&(struct mistake){.make = pass_in_place}, REDUCE, SRC,
                                                   false};

static void make_every_mistake(struct rank *rank)
{
    for (const struct mistake *mistake = mistakes; mistake < mistakes + LENGTH(mistakes); mistake++) {
        for (enum function function = 0; function < FUNCTIONS; function++) {
            for (enum end end = SRC; end < ENDS; end++) {
                check_trial(rank, &(struct trial){mistake, function, end, true});
                if (function_has_root(function) && (function != REDUCE || mistake->make != pass_in_place))
                    check_trial(rank, &(struct trial){mistake, function, end, false});
            }
        }
    }
}

TEST(a_bad_argument_fails_the_call_on_every_rank)
{
    run_jobs("000 0120", make_every_mistake, NULL);
}

static void reduce_in_place_off_the_root(struct rank *rank)
{
    for (int i = 0; i < CALL_MODES; i++)
        check_trial(rank, &in_place_off_the_root);
}

/* Other ranks ignore `dst`, so it may be anything, and cannot hold their input. */
TEST(only_the_root_may_reduce_in_place)
{
    run_jobs("00 01", reduce_in_place_off_the_root, NULL);
}

static void forfeit_in_turn(struct rank *rank)
{
    for (int odd = 0; odd < rank->size; odd++) {
        uint32_t data[100];
        if (rank->rank == odd)
            CHECK_OK(colld_forfeit(rank->group));
        else
            CHECK_FAILS(pattern_allreduce(rank->group, data, LENGTH(data), 0, odd % 2), COLLD_ERR_MISMATCH,
                        "%s could not make the call", job_rank_name(rank->job, odd));
        CHECK_OK(pattern_allreduce(rank->group, data, LENGTH(data), 1, true));
    }
}

TEST(a_forfeit_fails_the_call_on_the_other_ranks_and_the_group_lives_on)
{
    run_jobs("000 0120", forfeit_in_turn, NULL);
}

static void err_and_exit(struct rank *rank)
{
    int value = 0;
    if (rank->rank == 1) {
        CHECK(colld_bcast(rank->group, NULL, 1, COLLD_INT32, 0, NULL) == COLLD_ERR_ARGUMENT);
        colld_leave(TAKE(rank->group));
        rank->job->count++;
        return;
    }
    job_await(rank->job, 1);
    usleep(50000);
    CHECK_FAILS(colld_bcast(rank->group, &value, 1, COLLD_INT32, 0, NULL), COLLD_ERR_MISMATCH,
                "passed a NULL");
    CHECK_FAILS(colld_barrier(rank->group, NULL), COLLD_ERR_RANK_LOST, "has left");
}

TEST(the_others_hear_of_a_bad_argument_even_after_its_rank_has_left)
{
    run_jobs("00 01", err_and_exit, NULL);
}

static void all_err(struct rank *rank)
{
    uint32_t value;
    for (int i = 0; i < 2500; i++)
        CHECK(colld_bcast(rank->group, &value, 1, COLLD_INT32, rank->size, NULL) == COLLD_ERR_ARGUMENT);
    CHECK_OK(pattern_allreduce(rank->group, &value, 1, 1, true));
    CHECK_OK(colld_allreduce(rank->group, NULL, NULL, 0, COLLD_INT32, COLLD_SUM, NULL));
}

TEST(any_number_of_bad_calls_leave_the_group_healthy)
{
    run_jobs("0 00 01", all_err, NULL);
}

static void make_common_mistakes(struct rank *rank)
{
    const size_t twos[] = {2, 2}, in_bytes[] = {0, 16}, negative[] = {0, (size_t)-2};
    double *src = colld_alloc(4 * sizeof(double)), *dst = colld_alloc(4 * sizeof(double));

    CHECK_FAILS(colld_allgatherv(rank->group, src, 2, dst, twos, in_bytes, COLLD_FLOAT64, NULL),
                COLLD_ERR_ARGUMENT, "an output that spans 18 float64 and overruns");
    CHECK_FAILS(colld_allgatherv(rank->group, src, 2, dst, twos, negative, COLLD_FLOAT64, NULL),
                COLLD_ERR_ARGUMENT, "passed an offset");
    CHECK_FAILS(colld_allreduce(rank->group, src, src + 1, 2, COLLD_FLOAT64, COLLD_SUM, NULL),
                COLLD_ERR_ARGUMENT, "an input and an output that overlap");
    CHECK_FAILS(colld_alltoall(rank->group, src, dst, 8, COLLD_FLOAT64, NULL), COLLD_ERR_ARGUMENT,
                "spans 16 float64 and overruns");
}

TEST(offsets_in_bytes_and_counts_of_whole_buffers_are_named_for_what_they_are)
{
    run_job("00", true, make_common_mistakes, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(offsets_in_bytes_and_counts_of_whole_buffers_are_named_for_what_they_are),
        CLUSTER_TEST(a_bad_argument_fails_the_call_on_every_rank),
        CLUSTER_TEST(only_the_root_may_reduce_in_place),
        CLUSTER_TEST(a_forfeit_fails_the_call_on_the_other_ranks_and_the_group_lives_on),
        CLUSTER_TEST(the_others_hear_of_a_bad_argument_even_after_its_rank_has_left),
        CLUSTER_TEST(any_number_of_bad_calls_leave_the_group_healthy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
