/* Sequences of calls, against a plain array of them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "daemon/watch/sequence.h"

#define CALLS (6 * BLOCK_CALLS + 17)
#define BLOCKS (CALLS / BLOCK_CALLS)
#define SEEDS 200

static struct account user;

/* An account with no limits. */
int account_charge(struct account *account, enum resource resource, uint64_t amount, struct charge *out)
{
    *out = (struct charge){&account->used[resource], amount};
    *out->used += amount;
    return 0;
}

void charge_release(struct charge *charge)
{
    if (charge->used)
        *TAKE(charge->used) -= charge->amount;
}

/* Each call is only a count. They come in runs of up to `longest`. */
static void draw_calls(uint64_t counts[CALLS + 1], unsigned *seed)
{
    const int longest = 1 << rand_r(seed) % 11;
    for (int call = 1, left = 0, count = 0; call <= CALLS; call++, left--) {
        if (!left) {
            left = 1 + rand_r(seed) % longest;
            count = rand_r(seed) % 3;
        }
        counts[call] = (uint64_t)count;
    }
}

/* Reports the calls from `first` on, in random pieces. Returns the first that differs, or 0. */
static uint64_t report(struct sequence *sequence, const uint64_t counts[CALLS + 1], uint64_t first,
                       unsigned *seed)
{
    uint64_t differs = 0;
    while (first <= CALLS) {
        struct run run = {.first = first, .last = first, .signature.count = counts[first]}, versions[2];
        while (run.last < CALLS && counts[run.last + 1] == counts[first] && rand_r(seed) % 200)
            run.last++;
        if (!sequence_merge(sequence, &run, versions) && !differs) {
            differs = versions[1].first;
            assert_int_equal(versions[1].signature.count, counts[differs]);
            assert_int_not_equal(versions[0].signature.count, counts[differs]);
        }
        first = rand_r(seed) % 4 ? run.last + 1 : first;
    }
    return differs;
}

/* Reports the calls to a new sequence, and returns that. A block that has no digest gets 0. */
static struct sequence *digest(const uint64_t counts[CALLS + 1], uint64_t first, uint64_t digests[BLOCKS],
                               unsigned *seed)
{
    struct sequence *sequence = sequence_new((struct sequence_key){0}, 2, &user);
    struct run run;

    assert_int_equal(report(sequence, counts, first, seed), 0);
    memset(digests, 0, BLOCKS * sizeof(*digests));
    while (sequence_next_digests(sequence, &run))
        for (uint64_t block = run.first - 1; block < run.last; block++)
            digests[block] = run.signature.count;
    return sequence;
}

static void one_wrong_call_is_found_and_changes_only_its_digest(UNUSED void **state)
{
    for (unsigned round = 0, seed = 1; round < SEEDS; round++) {
        uint64_t counts[CALLS + 1], right[BLOCKS], wrong[BLOCKS];
        draw_calls(counts, &seed);
        struct sequence *sequence = digest(counts, 1, right, &seed);
        assert_int_equal(report(sequence, counts, 1, &seed), 0);

        const uint64_t odd = 1 + (uint64_t)rand_r(&seed) % CALLS;
        counts[odd] = 9;
        assert_int_equal(report(sequence, counts, 1, &seed), odd);
        sequence_free(sequence);
        sequence_free(digest(counts, 1, wrong, &seed));
        for (uint64_t block = 0; block < BLOCKS; block++)
            assert_int_equal(right[block] != wrong[block], block == (odd - 1) / BLOCK_CALLS);
    }
    assert_int_equal(user.used[RESOURCE_MEMORY], 0);
}

static void a_block_with_a_hole_has_no_digest(UNUSED void **state)
{
    for (unsigned round = 0, seed = 2; round < SEEDS; round++) {
        uint64_t counts[CALLS + 1], whole[BLOCKS], partial[BLOCKS];
        const uint64_t first = 1 + (uint64_t)rand_r(&seed) % CALLS;

        draw_calls(counts, &seed);
        sequence_free(digest(counts, 1, whole, &seed));
        sequence_free(digest(counts, first, partial, &seed));
        for (uint64_t block = 0; block < BLOCKS; block++)
            assert_int_equal(partial[block], block * BLOCK_CALLS + 1 >= first ? whole[block] : 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_wrong_call_is_found_and_changes_only_its_digest),
        cmocka_unit_test(a_block_with_a_hole_has_no_digest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
