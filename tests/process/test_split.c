/* Groups from the ranks of another. */
#include <limits.h>

#include "tests/harness/sample.h"

#define RANKS 6

/* `members` has the job's ranks in the group's order, as digits. */
static void check_members(const struct rank *rank, colld_group *group, const char *members)
{
    const char own = (char)('0' + rank->rank);
    char gathered[RANKS + 1] = "";
    CHECK(colld_size(group) == (int)strlen(members) && members[colld_rank(group)] == own);
    CHECK_OK(colld_allgather(group, &own, gathered, 1, COLLD_BYTE, NULL));
    CHECK(strcmp(gathered, members) == 0);
}

static const struct division {
    int colors[RANKS], keys[RANKS];
    const char *members[RANKS]; /* of each rank's group */
} divisions[] = {
    {{0}, {0}, {"012345", "012345", "012345", "012345", "012345", "012345"}},
    {{0, 1, 0, 1, 0, 1}, {5, 4, 3, 2, 1, 0}, {"420", "531", "420", "531", "420", "531"}},
    {{7, 7, 7, 7, 7, INT_MAX}, {1, 0, 1, 0, -1, 0}, {"41302", "41302", "41302", "41302", "41302", "5"}},
    {{3, 3, 3, 2, 2, 2}, {INT_MAX, INT_MIN, 0, 1, 1, -1}, {"120", "120", "120", "534", "534", "534"}},
    {{-1, 0, INT_MIN, 0, -1, 1}, {0, 1, 0, 0, 0, 0}, {NULL, "31", NULL, "31", NULL, "5"}},
    {{-1, -1, -1, -1, -1, -1}, {0}, {NULL}},
    {{5, 4, 3, 2, 1, 0}, {0}, {"0", "1", "2", "3", "4", "5"}},
};

/* The children are kept side by side, and several have the same color. */
static void split_by_each_division(struct rank *rank)
{
    colld_group *children[LENGTH(divisions)];
    for (size_t i = 0; i < LENGTH(divisions); i++) {
        children[i] = rank->group;
        CHECK_OK(colld_split(rank->group, divisions[i].colors[rank->rank], divisions[i].keys[rank->rank],
                             &children[i]));
    }
    for (size_t i = 0; i < LENGTH(divisions); i++) {
        const char *members = divisions[i].members[rank->rank];
        CHECK(!children[i] == !members);
        if (members)
            check_members(rank, children[i], members);
        colld_leave(children[i]);
    }
    check_members(rank, rank->group, "012345");
}

TEST(colors_make_the_groups_and_keys_then_ranks_order_them)
{
    run_jobs("000000 012012 001122", split_by_each_division, NULL);
}

TEST(jobs_that_split_at_once_keep_apart)
{
    cluster_start((struct cluster_options){.nodes = 3});
    jobs_at_once("012012 012012 000000 000000", split_by_each_division, NULL);
    cluster_stop();
}

/* Each parent is left as soon as it has its child. */
static void split_again_and_again(struct rank *rank)
{
    const char *const halves[RANKS] = {"420", "531", "420", "531", "420", "531"};
    const char *const pairs[RANKS] = {"04", "15", "2", "3", "04", "15"};
    colld_group *child;

    CHECK_OK(colld_split(rank->group, rank->rank % 2, -rank->rank, &child));
    colld_leave(TAKE(rank->group));
    check_members(rank, child, halves[rank->rank]);

    /* Both halves use the same colors. The names would exceed their limit if each contained its parent's full
     * name. */
    for (int depth = 0; depth < 20; depth++) {
        CHECK_OK(colld_split(child, rank->rank / 2 == 1, rank->rank, &rank->group));
        colld_leave(child);
        child = TAKE(rank->group);
        check_members(rank, child, pairs[rank->rank]);
    }
    colld_leave(child);
}

TEST(a_child_outlives_its_parent_and_can_be_split_in_turn)
{
    run_job("000000 012210", true, split_again_and_again, NULL);
}

/* Names of 255 bytes, in which characters of 4 bytes start at each offset in turn. */
static void split_long_names(struct rank *rank)
{
    for (size_t lead = 0; lead < 4; lead++) {
        char name[256] = "";
        memset(name, 'x', sizeof(name) - 1);
        for (size_t at = lead; at + 4 < sizeof(name); at += 4)
            memcpy(name + at, (uint8_t[]){0xf0, 0x9f, 0x8c, 0x8d}, 4);

        colld_group *parent, *child;
        CHECK_OK(colld_join(name, rank->rank, rank->size, &parent));
        CHECK_OK(colld_split(parent, INT_MAX - rank->rank % 2, 0, &child));
        check_members(rank, child, rank->rank % 2 ? "13" : "02");
        colld_leave(child);
        colld_leave(parent);
    }
}

TEST(a_parent_may_have_the_longest_name)
{
    run_job("0011", true, split_long_names, NULL);
}

static void split_to_nowhere(struct rank *rank)
{
    colld_group *child = NULL;
    CHECK_OK(colld_set_timeout(rank->group, TEST_TIMEOUT / 8 / MILLISECOND));
    CHECK_FAILS(colld_split(rank->group, 0, 0, rank->rank == 1 ? NULL : &child), COLLD_ERR_ARGUMENT,
                "on its rank 1");
    CHECK(!child);
    check_members(rank, rank->group, "012");
}

TEST(a_split_with_a_bad_argument_fails_on_every_rank)
{
    run_job("000 012", true, split_to_nowhere, NULL);
}

#define VICTIM 2

static void gather_while_others_split(struct rank *rank)
{
    colld_group *child = NULL;
    int32_t own[2] = {0}, all[2 * JOB_RANKS_MAX];

    CHECK_OK(colld_set_timeout(rank->group, 5000));
    CHECK_FAILS(rank->rank == 1 ? colld_allgather(rank->group, own, all, 2, COLLD_INT32, NULL)
                                : colld_split(rank->group, 0, 5, &child),
                COLLD_ERR_MISMATCH, "called allgather, where rank 0 called split");
    CHECK(last_error_has("%s #1 in group", rank->rank == 1 ? "allgather" : "split"));
    CHECK_OK(colld_barrier(rank->group, NULL));
}

TEST(a_split_matches_only_a_split)
{
    run_jobs("000 010", gather_while_others_split, NULL);
}

static void stop_for_good(void *job)
{
    ((struct job *)job)->count++;
    pause();
}

/* The victim has posted its color and key, and stops in its first wait. */
static void split_with_a_victim(struct rank *rank)
{
    colld_group *child = NULL;
    /* A split that waited for this timeout would make the test time out first. */
    CHECK_OK(colld_set_timeout(rank->group, 10 * TEST_TIMEOUT / MILLISECOND));
    if (rank->rank == VICTIM)
        colld_set_idle(stop_for_good, rank->job);
    else
        job_await(rank->job, 1);

    CHECK(colld_split(rank->group, rank->rank % 2, 0, &child) == COLLD_ERR_RANK_LOST);
    CHECK(last_error_names(rank->job, VICTIM) && !child);
}

static bool victims_partners_are_joining(void)
{
    size_t waiting_ranks = 0;
    for (int node = 0; node < cluster.size; node++)
        waiting_ranks += node_waiting_ranks(node);
    return waiting_ranks >= 2;
}

TEST(a_rank_that_dies_in_a_split_is_named_to_all_at_once)
{
    const char *const layouts[] = {"00000", "01012", "01234"};
    cluster_start((struct cluster_options){.nodes = 5});
    for (size_t i = 0; i < LENGTH(layouts); i++) {
        struct job *job = job_start(layouts[i], split_with_a_victim, NULL);
        job_await(job, 1);
        EVENTUALLY(victims_partners_are_joining());
        job_kill_rank(job, VICTIM);
        job_finish(job);
    }
    cluster_stop();
}

static void split_often(struct rank *rank)
{
    for (int turn = 0; turn < 30; turn++) {
        colld_group *child;
        CHECK_OK(colld_split(rank->group, 0, turn % 2 ? rank->rank : -rank->rank, &child));
        colld_leave(child);
    }
}

/* The parent's own join may have been coordinated by one of the other nodes. */
TEST(a_split_involves_no_node_outside_its_group)
{
    int involved = 0;
    cluster_start((struct cluster_options){.nodes = 6});
    job_finish(job_start("01", split_often, NULL));
    for (int node = 2; node < cluster.size; node++)
        involved += node_logged(node, "connected to node");
    assert_in_range(involved, 0, 1);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(colors_make_the_groups_and_keys_then_ranks_order_them),
        CLUSTER_TEST(jobs_that_split_at_once_keep_apart),
        CLUSTER_TEST(a_child_outlives_its_parent_and_can_be_split_in_turn),
        CLUSTER_TEST(a_parent_may_have_the_longest_name),
        CLUSTER_TEST(a_split_with_a_bad_argument_fails_on_every_rank),
        CLUSTER_TEST(a_split_involves_no_node_outside_its_group),
        CLUSTER_TEST(a_split_matches_only_a_split),
        CLUSTER_TEST(a_rank_that_dies_in_a_split_is_named_to_all_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
