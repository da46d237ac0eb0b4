/* colld_alloc, with no daemon. */
#include <pthread.h>
#include <sys/resource.h>

#include "tests/harness/job.h"
#include "tests/harness/reference.h"

TEST(many_small_allocations_use_a_handful_of_descriptors)
{
    static size_t *blocks[100000];
    const size_t before = count_descriptors(getpid());

    for (size_t i = 0; i < LENGTH(blocks); i++) {
        blocks[i] = colld_alloc(sizeof(size_t) + i % 2000);
        assert_non_null(blocks[i]);
        assert_int_equal((uintptr_t)blocks[i] % 64, 0);
        *blocks[i] = i;
    }
    assert_in_range(count_descriptors(getpid()) - before, 1, 4);
    for (size_t i = 0; i < LENGTH(blocks); i++) {
        assert_int_equal(*blocks[i], i);
        colld_free(blocks[i]);
    }
}

/* Returns NULL if no block was overwritten while it was held. */
static void *churn(void *seed)
{
    struct {
        uint8_t *bytes;
        size_t length;
    } held[64] = {0};

    for (size_t turn = 0; turn < 5000 + LENGTH(held); turn++) {
        const size_t i = turn < 5000 ? random_next(seed) % LENGTH(held) : turn - 5000;
        const uint8_t mark = (uint8_t)((uintptr_t)seed / sizeof(uint64_t) * LENGTH(held) + i);
        for (size_t at = 0; at < held[i].length; at += 61)
            if (held[i].bytes[at] != mark)
                return seed;
        colld_free(held[i].bytes);
        if (turn < 5000) {
            held[i].length = random_next(seed) % (512 * KIB >> random_next(seed) % 16);
            held[i].bytes = memset(colld_alloc(held[i].length), mark, held[i].length);
        }
    }
    return NULL;
}

TEST(blocks_never_overlap_among_threads)
{
    pthread_t threads[3];
    uint64_t seeds[] = {1, 2, 3};
    for (size_t i = 0; i < LENGTH(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, &seeds[i]), 0);
    for (size_t i = 0; i < LENGTH(threads); i++) {
        void *overwritten;
        pthread_join(threads[i], &overwritten);
        assert_null(overwritten);
    }
}

TEST(freed_memory_is_reused_or_given_back)
{
    void *first = colld_alloc(40 * MIB);
    colld_free(first);
    const size_t before = count_descriptors(getpid());
    for (int i = 0; i < 50; i++) {
        void *again = colld_alloc(40 * MIB), *huge = colld_alloc(GIB);
        assert_ptr_equal(again, first);
        assert_non_null(huge);
        colld_free(again);
        colld_free(huge);
    }
    assert_int_equal(count_descriptors(getpid()), before);
}

static long count_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
}

static void fill_and_free(void)
{
    void *blocks[12];
    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = memset(colld_alloc(4 * KIB << i), 1, 4 * KIB << i);
    for (size_t i = 0; i < LENGTH(blocks); i++)
        colld_free(blocks[i]);
}

/* A turn touches 4,095 pages. A sanitizer's allocator faults a few in for the records. */
TEST(a_loop_that_allocates_and_frees_reuses_its_pages)
{
    fill_and_free();
    const long before = count_faults();
    for (int turn = 0; turn < 10; turn++)
        fill_and_free();
    assert_in_range(count_faults() - before, 0, 200);
}

TEST(what_cannot_be_done_is_refused_in_words)
{
    assert_null(colld_alloc(SIZE_MAX));
    assert_contains(colld_last_error(), "cannot allocate 18446744073709551615 bytes");

    char *block = colld_alloc(100), *other = colld_alloc(100), own;
    colld_free(block);
    void *const wrong[] = {block, other + 1, &own};
    for (size_t i = 0; i < LENGTH(wrong); i++) {
        char expected[64];
        snprintf(expected, sizeof(expected), "%p is not a live allocation", wrong[i]);
        colld_free(wrong[i]);
        assert_contains(colld_last_error(), expected);
    }
    colld_free(other);
    colld_free(NULL);
}

TEST(a_forked_child_does_not_hand_out_its_parents_memory)
{
    char *before = colld_alloc(64);
    const pid_t child = child_fork();
    if (child == 0) {
        colld_free(before);
        memset(colld_alloc(64), 1, 64);
        memset(colld_alloc(64), 1, 64);
        _exit(0);
    }
    char *after = colld_alloc(64);
    *before = *after = 7;
    assert_int_equal(child_wait(child), 0);
    assert_true(*before == 7 && *after == 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_that_allocates_and_frees_reuses_its_pages),
        cmocka_unit_test(many_small_allocations_use_a_handful_of_descriptors),
        cmocka_unit_test(blocks_never_overlap_among_threads),
        cmocka_unit_test(freed_memory_is_reused_or_given_back),
        cmocka_unit_test(what_cannot_be_done_is_refused_in_words),
        cmocka_unit_test(a_forked_child_does_not_hand_out_its_parents_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
