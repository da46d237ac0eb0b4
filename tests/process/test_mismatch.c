/* A call on which ranks disagree fails on all of them, writes nothing, and leaves the group healthy. */
#include "tests/harness/sample.h"

/* Blocks that fit in a slot, that fit in one cell, and that wrap around the windows. Large ones are slow, so
 * they are rarer. */
static size_t count_of_turn(unsigned turn)
{
    const size_t counts[] = {2, 300, 1, 3000, 70000, 3, 30};
    return counts[turn % LENGTH(counts)];
}

/* The call must fail and write nothing, even once the group has gone on to another. */
static void check_refused(const struct rank *rank, const struct sample *sample, unsigned turn)
{
    const struct call_mode mode = call_mode_of(turn, rank->rank);
    const struct call_spec next = {turn % FUNCTIONS, count_of_turn(turn / 2) % 5000, .salt = turn};

    CHECK(call_and_wait(rank->group, &sample->arguments, mode.blocking) == COLLD_ERR_MISMATCH);
    CHECK(last_error_has("%s #", functions[sample->spec.function].name));
    CHECK(last_error_has("in group \"%s\"", rank->job->name));
    CHECK_OK(sample_run(rank, next, mode));
    CHECK(sample_is_untouched(sample));
}

struct mismatch {
    struct call_spec usual, odd;
    colld_type odd_type;
    colld_op odd_op;
    int odd_rank;
    unsigned turn;
};

/* Returns a mismatch in which nothing differs yet. */
static struct mismatch mismatch_new(const struct rank *rank, enum function function)
{
    static unsigned turns;
    const unsigned turn = turns++;
    const struct call_spec spec = {function, count_of_turn(turn), .root = (int)turn / 5 % rank->size};
    return (struct mismatch){spec, spec, COLLD_UINT32, COLLD_SUM, (int)turn / CALL_MODES % rank->size, turn};
}

/* The error must end with "RANK odd_text, where rank N usual_text". */
static void check_mismatch(const struct rank *rank, const struct mismatch *mismatch, const char *odd_text,
                           const char *usual_text)
{
    const bool odd = rank->rank == mismatch->odd_rank;
    CLEANUP(sample_free)
    struct sample *sample = sample_new(odd ? mismatch->odd : mismatch->usual, rank->rank, rank->size,
                                       call_mode_of(mismatch->turn, rank->rank).shared);
    if (odd) {
        sample->arguments.type = mismatch->odd_type;
        sample->arguments.op = mismatch->odd_op;
    }
    check_refused(rank, sample, mismatch->turn);
    CHECK(last_error_has("%s %s, where rank %d %s", job_rank_name(rank->job, mismatch->odd_rank), odd_text,
                         mismatch->odd_rank == 0, usual_text));
}

/* Lasts to the end of the enclosing block. */
#define TEXT(...) print((char[64]){0}, __VA_ARGS__)

PRINTF(2) static const char *print(char *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, 64, format, arguments);
    va_end(arguments);
    return text;
}

static void differ_in_collective(struct rank *rank)
{
    for (unsigned pair = 0; pair < FUNCTIONS * FUNCTIONS; pair++) {
        const enum function usual = pair / FUNCTIONS, odd = pair % FUNCTIONS;
        if (usual == odd)
            continue;
        struct mismatch mismatch = mismatch_new(rank, usual);
        mismatch.odd.function = odd;
        check_mismatch(rank, &mismatch, TEXT("called %s", functions[odd].name),
                       TEXT("called %s", functions[usual].name));
    }
}

TEST(any_collective_is_told_from_any_other)
{
    run_jobs("000 0110", differ_in_collective, NULL);
}

static void differ_in_count(const struct rank *rank, enum function function)
{
    struct mismatch mismatch = mismatch_new(rank, function);
    const size_t usual = mismatch.usual.count, odds[] = {0, usual + 1, count_of_turn(mismatch.turn + 3)};
    mismatch.odd.count = odds[mismatch.turn % LENGTH(odds)];
    check_mismatch(rank, &mismatch, TEXT("passed %zu uint32", mismatch.odd.count), TEXT("passed %zu", usual));
}

static void differ_in_type(const struct rank *rank, enum function function)
{
    struct mismatch mismatch = mismatch_new(rank, function);
    mismatch.odd_type = COLLD_FLOAT32;
    if (functions[function].varies)
        check_mismatch(rank, &mismatch, "passed type float32", "passed uint32");
    else
        check_mismatch(rank, &mismatch, TEXT("passed %zu float32", mismatch.odd.count),
                       TEXT("passed %zu uint32", mismatch.usual.count));
}

static void differ_in_op(const struct rank *rank, enum function function)
{
    struct mismatch mismatch = mismatch_new(rank, function);
    mismatch.odd_op = COLLD_MAX;
    check_mismatch(rank, &mismatch, "passed op MAX", "passed SUM");
}

static void differ_in_root(const struct rank *rank, enum function function)
{
    struct mismatch mismatch = mismatch_new(rank, function);
    mismatch.odd.root = (mismatch.usual.root + 1) % rank->size;
    check_mismatch(rank, &mismatch, TEXT("passed root %d", mismatch.odd.root),
                   TEXT("passed root %d", mismatch.usual.root));
}

static void differ_in_arguments(struct rank *rank)
{
    for (enum function function = 0; function < FUNCTIONS; function++) {
        const bool has_count = function_has_data(function) && !functions[function].varies;
        for (int i = 0; i < CALL_MODES && has_count; i++)
            differ_in_count(rank, function);
        for (int i = 0; i < CALL_MODES && function_has_data(function); i++)
            differ_in_type(rank, function);
        for (int i = 0; i < CALL_MODES && functions[function].reduces; i++)
            differ_in_op(rank, function);
        for (int i = 0; i < CALL_MODES && function_has_root(function); i++)
            differ_in_root(rank, function);
    }
}

TEST(ranks_that_disagree_all_hear_who_is_odd)
{
    run_jobs("000 0110 43210 000010000", differ_in_arguments, NULL);
}

/* Ranks for an error in a v form. The root and the other one are not the last, whose blocks are empty. */
enum role {
    ROOT,
    OTHER,
    LAST,
    ROLES
};

/* A change to the size of the block between two ranks. `holder` makes it if its end has a table, and
 * otherwise `partner` does. */
struct count_error {
    enum role holder, partner;
    enum {
        NONE,
        MORE,
        FEWER,
        NOTHING
    } change;
};

static const struct count_error errors[][4] = {
    {{ROOT, OTHER, MORE}},
    {{ROOT, OTHER, FEWER}},
    {{ROOT, OTHER, NOTHING}},
    {{ROOT, LAST, MORE}},
    {{ROOT, ROOT, MORE}},
    {{ROOT, ROOT, NOTHING}},
    /* The first of these leaves its holder's total unchanged, and the second leaves every rank's total
     * unchanged. */
    {{ROOT, ROOT, MORE}, {ROOT, OTHER, FEWER}},
    {{ROOT, ROOT, MORE}, {ROOT, OTHER, FEWER}, {OTHER, ROOT, FEWER}, {OTHER, OTHER, MORE}},
};

static void apply_count_error(struct sample *sample, enum end end, const struct count_error *count_error,
                              const int *ranks)
{
    const struct sample_end *own = &sample->ends[end];
    const bool in_table = functions[sample->spec.function].at_root[end] == ALL_BLOCKS;
    if (!own->blocks || sample->rank != ranks[in_table ? count_error->holder : count_error->partner] ||
        (!in_table && count_error->holder != ROOT))
        return;

    size_t *count = in_table ? &own->counts[ranks[count_error->partner]] : &sample->arguments.count;
    *count = (size_t[]){
        [NONE] = *count, [MORE] = *count + 1, [FEWER] = *count - 1, [NOTHING] = 0}[count_error->change];
}

/* What a rank's arguments say that it sends to another, or expects from it. */
static uint64_t declared_count(const struct sample *sample, enum end end, int other)
{
    const struct call_arguments *arguments = &sample->arguments;
    if (!sample->ends[end].blocks)
        return 0;
    if (arguments->counts[end])
        return arguments->counts[end][other];
    if (arguments->function == REDUCE_SCATTERV)
        return sample->ends[SRC].counts[sample->rank];
    return function_has_root(arguments->function) && other != arguments->root ? 0 : arguments->count;
}

/* Returns the number of the mismatched pair that the error names with both counts, or -1. */
static int32_t find_named_pair(const struct rank *rank, const struct sample *sample)
{
    static uint64_t declared[JOB_RANKS_MAX][ENDS][16];
    CHECK(rank->size <= (int)LENGTH(declared[0][SRC]));
    for (enum end end = SRC; end < ENDS; end++)
        for (int other = 0; other < rank->size; other++)
            declared[rank->rank][end][other] = declared_count(sample, end, other);
    CHECK_OK(colld_allgather(rank->group, COLLD_IN_PLACE, declared, sizeof(*declared), COLLD_BYTE, NULL));

    for (int32_t pair = 0; pair < rank->size * rank->size; pair++) {
        const int from = pair / rank->size, to = pair % rank->size;
        const uintmax_t sent = declared[from][SRC][to], expected = declared[to][DST][from];
        const char *sender = TEXT("%s", job_rank_name(rank->job, from));
        if (sent != expected && last_error_has("%s sends %ju uint32 to %s, %s expects %ju", sender, sent,
                                               from == to ? "itself" : job_rank_name(rank->job, to),
                                               from == to ? "but" : "which", expected))
            return pair;
    }
    return -1;
}

static void check_error(const struct rank *rank, enum function function, enum end end,
                        const struct count_error *slips)
{
    static unsigned turns;
    const unsigned turn = turns++ + (unsigned)rank->job->number;
    const int last = rank->size - 1, root = (int)turn / 3 % last;
    const int ranks[ROLES] = {root, (root + 1 + (int)turn % (last - 1)) % last, last};
    const struct call_spec spec = {function, count_of_turn(turn) / (size_t)rank->size + 1, root,
                                   .sparse = true};

    CLEANUP(sample_free)
    struct sample *sample = sample_new(spec, rank->rank, rank->size, call_mode_of(turn, rank->rank).shared);
    for (size_t i = 0; i < LENGTH(*errors); i++)
        apply_count_error(sample, end, &slips[i], ranks);
    check_refused(rank, sample, turn);

    const int32_t pair = find_named_pair(rank, sample);
    int32_t first_ranks = pair;
    CHECK(pair >= 0);
    CHECK_OK(colld_bcast(rank->group, &first_ranks, 1, COLLD_INT32, 0, NULL));
    CHECK(pair == first_ranks);
}

static void differ_in_blocks(struct rank *rank)
{
    for (enum function function = 0; function < FUNCTIONS; function++)
        for (enum end end = SRC; end < ENDS && functions[function].varies; end++)
            for (size_t i = 0; i < LENGTH(errors) && (function != REDUCE_SCATTERV || end == SRC); i++)
                check_error(rank, function, end, errors[i]);
}

/* Past 8 ranks, the search for the pair takes more than one exchange. */
TEST(a_block_of_the_wrong_size_is_named_by_its_sender_and_receiver)
{
    run_jobs("000 010 2110 43210 0000000000 01201201203", differ_in_blocks, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(any_collective_is_told_from_any_other),
        CLUSTER_TEST(ranks_that_disagree_all_hear_who_is_odd),
        CLUSTER_TEST(a_block_of_the_wrong_size_is_named_by_its_sender_and_receiver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
