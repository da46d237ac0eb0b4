/* Who is named when ranks disagree. */
#include "proto/shm/sig_check.h"
#include "tests/harness/testing.h"

/* A digit is a count and `!` a bad argument; a space starts the next node. */
static struct sig_check check_ranks(const char *ranks)
{
    struct sig_check group = {0}, node = {0};
    uint32_t rank = 0;

    for (; *ranks; ranks++) {
        if (*ranks == ' ') {
            sig_check_merge(&group, &node);
            node = (struct sig_check){0};
            continue;
        }
        const int type = *ranks == '!' ? 99 : TYPE_INT32;
        const struct signature signature =
            signature_make(COLLECTIVE_ALLREDUCE, *ranks - '0', type, OP_SUM, 0, 9);
        sig_check_add(&node, &(struct sig_sample){.signature = signature, .rank = rank++, .votes = 1});
    }
    sig_check_merge(&group, &node);
    return group;
}

TEST(the_minority_is_the_odd_one_out)
{
    const struct {
        const char *ranks;
        uint32_t odd, common;
    } cases[] = {
        {"848", 1, 0}, {"488", 0, 1}, {"4 8 8", 0, 1}, {"48 88", 0, 1}, {"88 84", 3, 0}, {"44 888", 0, 2},
        {"4 8", 1, 0}, {"404", 1, 0}, {"!!8", 0, 2},   {"84!", 2, 0},   {"8 4 !", 2, 0}, {"! 8 4", 0, 1},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const struct sig_check sig_check = check_ranks(cases[i].ranks);
        assert_false(sig_check_agreed(&sig_check));
        if (sig_check.odd.rank != cases[i].odd || sig_check.common.rank != cases[i].common)
            fail_msg("%s: rank %u against rank %u", cases[i].ranks, sig_check.odd.rank,
                     sig_check.common.rank);
    }
}

TEST(only_valid_and_equal_signatures_agree)
{
    const struct sig_check equal = check_ranks("88 8"), invalid = check_ranks("!! !");
    assert_true(sig_check_agreed(&equal));
    assert_false(sig_check_agreed(&invalid));
}

TEST(a_scribbled_signature_is_a_fault_that_can_be_put_in_words)
{
    for (int byte = 1; byte < 256; byte++) {
        struct signature scribbled;
        char text[256] = "";
        memset(&scribbled, byte, sizeof(scribbled));
        signature_describe_mismatch(&scribbled, &(struct sig_sample){.signature = scribbled}, 2, text,
                                    sizeof(text));
        assert_true(*text);
        scribbled.fault = FAULT_NONE;
        assert_int_not_equal(signature_checked(scribbled, 2).fault, FAULT_NONE);
    }
}

/* An exscan's root would give rank 0 an output, with nothing to make it from. */
TEST(only_a_collective_that_has_a_root_keeps_the_one_on_the_shm)
{
    const char *const rooted = " fanin fanout bcast reduce gather gatherv scatter scatterv ";
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        char word[32];
        snprintf(word, sizeof(word), " %s ", collective_name(collective));
        const struct signature read = {.root = 1, .collective = collective, .type = TYPE_INT32, .op = OP_SUM};
        const struct signature checked = signature_checked(read, 2);
        assert_int_equal(checked.fault, FAULT_NONE);
        assert_int_equal(checked.root, strstr(rooted, word) != NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_minority_is_the_odd_one_out),
        cmocka_unit_test(only_valid_and_equal_signatures_agree),
        cmocka_unit_test(a_scribbled_signature_is_a_fault_that_can_be_put_in_words),
        cmocka_unit_test(only_a_collective_that_has_a_root_keeps_the_one_on_the_shm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
