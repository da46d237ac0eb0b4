/* Right results, and the same bits, at every layout. */
#include <fenv.h>
#include <math.h>

#include "tests/harness/reference.h"
#include "tests/harness/results.h"
#include "tests/harness/sample.h"

/* Large enough for outputs to go past the cache, and for a call to have many segments. */
TEST(sizes_are_right_on_one_node)
{
    run_jobs("0 00 00000", check_sizes, &(size_t){9 * MIB});
}

TEST(sizes_are_right_across_nodes)
{
    run_jobs("01 20102", check_sizes, &(size_t){9 * MIB});
}

/* Extras and proxies at 7 nodes, two rounds at 9, and members that sum for the daemon at 8 a node. */
TEST(sizes_are_right_with_more_nodes_and_members)
{
    run_job("01234560 012345678 0100000001", true, check_sizes, &(size_t){MIB});
}

#define TERMS_PERIOD 509

struct sum {
    enum function function;
    colld_type type;
    colld_op op;
    size_t count;
};

/* The default mode's sum of these depends on its order, and any other mode's differs from it. */
static void fill_terms(uint8_t *data, colld_type type, size_t count, int rank)
{
    const size_t period = TERMS_PERIOD * reference_size(type), bytes = count * reference_size(type);
    uint64_t state = (uint64_t)rank;
    for (size_t i = 0; i < MIN(count, TERMS_PERIOD); i++) {
        const uint64_t bits = random_next(&state);
        reference_store(type, data, i, ldexp((double)(bits % 1999) - 999.3, -(int)(bits >> 61)));
    }
    for (size_t at = period; at < bytes; at += period)
        memcpy(data + at, data, MIN(period, bytes - at));
}

static uint64_t hash_of_sum(const struct rank *rank, const struct sum *sum, struct call_mode mode)
{
    const size_t inputs = sum->count * (sum->function == REDUCE_SCATTER ? (size_t)rank->size : 1);
    const size_t words = howmany(sum->count * reference_size(sum->type), sizeof(uint64_t));
    uint8_t *src = buffer_new(inputs * reference_size(sum->type), mode.shared);
    uint64_t *dst = memset(buffer_new(words * sizeof(*dst), mode.shared), 0, words * sizeof(*dst)), hash = 0;
    const struct call_arguments arguments = {sum->function,     {src, dst},    .count = sum->count,
                                             .type = sum->type, .op = sum->op, .root = 2};

    fill_terms(src, sum->type, inputs, rank->rank);
    fesetround(mode.shared ? FE_UPWARD : FE_TONEAREST);
    CHECK_OK(call_and_wait(rank->group, &arguments, mode.blocking));
    fesetround(FE_TONEAREST);

    for (size_t i = 0; i < words; i++) {
        hash ^= dst[i];
        hash = random_next(&hash);
    }
    buffer_free(src, mode.shared);
    buffer_free(dst, mode.shared);
    return hash;
}

static uint64_t hash_in_every_mode(const struct rank *rank, const struct sum *sum)
{
    const uint64_t hash = hash_of_sum(rank, sum, call_mode_of(0, rank->rank));
    for (unsigned turn = 1; turn < CALL_MODES; turn++)
        CHECK(hash == hash_of_sum(rank, sum, call_mode_of(turn, rank->rank)));

    uint64_t first_ranks = hash;
    CHECK_OK(colld_bcast(rank->group, &first_ranks, 1, COLLD_UINT64, 0, NULL));
    CHECK(sum->function != ALLREDUCE || hash == first_ranks);
    return hash;
}

/* `argument` has each rank's hash from the job before, or zeros. */
static void hash_sums(struct rank *rank)
{
    const enum function sums[] = {ALLREDUCE, REDUCE, REDUCE_SCATTER, SCAN, EXSCAN};
    const colld_type types[] = {COLLD_FLOAT32, COLLD_FLOAT16, COLLD_BFLOAT16};
    const size_t counts[] = {7, 1001, 20000, 140001};
    uint64_t *before = (uint64_t *)rank->argument + rank->rank, all = 0;

    /* The lengths have no common factor, so each function meets each type at each count. It does so with one
     * op at the first and third counts, and with the other at the rest. */
    for (size_t i = 0; i < LENGTH(sums) * LENGTH(types) * LENGTH(counts); i++) {
        struct sum sum = {sums[i % LENGTH(sums)], types[i % LENGTH(types)],
                          .count = counts[i % LENGTH(counts)]};
        sum.op = (i + i % LENGTH(types)) % 2 ? COLLD_SUM : COLLD_AVG;
        if (sum.function == REDUCE_SCATTER)
            sum.count = howmany(sum.count, (size_t)rank->size);
        all = all * 31 + hash_in_every_mode(rank, &sum);
    }
    CHECK(*before == 0 || *before == all);
    *before = all;
}

TEST(bits_are_the_same_on_every_rank_and_in_every_call_mode)
{
    /* The second of a pair has the same ranks together, on other nodes. */
    const char *const layouts[] = {"00000", "20102 01210", "000010000"};
    uint64_t *hashes = colld_alloc(JOB_RANKS_MAX * sizeof(*hashes));
    for (size_t i = 0; i < LENGTH(layouts); i++) {
        memset(hashes, 0, JOB_RANKS_MAX * sizeof(*hashes));
        run_jobs(layouts[i], hash_sums, hashes);
        assert_int_not_equal(*hashes, 0);
    }
    colld_free(hashes);
}

static double reduce_one(const struct rank *rank, colld_type type, colld_op op, double input)
{
    uint64_t element;
    reference_store(type, &element, 0, input);
    CHECK_OK(colld_allreduce(rank->group, &element, &element, 1, type, op, NULL));
    return (double)reference_load(type, &element, 0);
}

static void check_awkward_values(struct rank *rank)
{
    CHECK(reduce_one(rank, COLLD_FLOAT16, COLLD_AVG, 40000) == 40000);
    CHECK(reduce_one(rank, COLLD_BFLOAT16, COLLD_AVG, 0x1p127) == 0x1p127);
    CHECK(reduce_one(rank, COLLD_UINT8, COLLD_SUM, 200) == 200 * rank->size % 256);
    for (int odd = 0; odd < rank->size; odd++) {
        CHECK(isnan(reduce_one(rank, COLLD_FLOAT32, COLLD_MAX, rank->rank == odd ? NAN : rank->rank)));
        CHECK(signbit(reduce_one(rank, COLLD_FLOAT64, COLLD_MIN, rank->rank == odd ? -0.0 : 0.0)));
        CHECK(reduce_one(rank, COLLD_UINT64, COLLD_MIN, rank->rank == odd ? 5 : -0x1p62) == 5);
    }
}

TEST(awkward_values_follow_the_rules)
{
    run_jobs("00 01 0112", check_awkward_values, NULL);
}

/* The late rank comes when all others have been in the call for a while. */
static void check_order(const struct rank *rank, enum function function, int root, int late, bool blocking)
{
    static int rounds;
    const struct call_arguments arguments = {function, .root = root};
    const int all_in = ++rounds * rank->size;

    if (rank->rank == late) {
        job_await(rank->job, all_in - 1);
        usleep(3000);
    }
    rank->job->count++;
    CHECK_OK(call_and_wait(rank->group, &arguments, blocking));
    if (function == BARRIER || root == (function == FANIN ? rank->rank : late))
        CHECK(rank->job->count >= all_in);
    CHECK_OK(colld_barrier(rank->group, NULL));
}

static void come_late_in_turn(struct rank *rank)
{
    for (int late = 0; late < rank->size; late++) {
        for (int blocking = 0; blocking < 2; blocking++) {
            check_order(rank, BARRIER, 0, late, blocking);
            check_order(rank, FANIN, (late + 1 + blocking) % rank->size, late, blocking);
            check_order(rank, FANOUT, late, late, blocking);
        }
    }
}

TEST(nobody_passes_a_barrier_fanin_or_fanout_early)
{
    run_jobs("000 01012", come_late_in_turn, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(sizes_are_right_on_one_node),
        CLUSTER_TEST(sizes_are_right_across_nodes),
        CLUSTER_TEST(sizes_are_right_with_more_nodes_and_members),
        CLUSTER_TEST(bits_are_the_same_on_every_rank_and_in_every_call_mode),
        CLUSTER_TEST(awkward_values_follow_the_rules),
        CLUSTER_TEST(nobody_passes_a_barrier_fanin_or_fanout_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
