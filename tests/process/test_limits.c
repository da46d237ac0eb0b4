/* What one user may hold, and what happens past that. With "users", the tests that need a second user. */
#include "tests/harness/results.h"
#include "tests/harness/survival.h"
#include "tests/harness/users.h"

#define ROOM 3

#define HELD_BYTES (64 * MIB)

/* Each lets a user have ROOM holders. */
static const struct limit {
    const char *key, *own_key, *value;
} limits[] = {
    {"groups_per_user", "groups", "3"},
    {"connections_per_user", "connections", "3"},
    {"regions_per_user", "regions", "3"},
    {"memory_per_user", "memory", "240M"},
};

/* Takes a connection, a group and a region. */
static colld_status hold(struct rank *process, uint32_t *data)
{
    colld_leave(TAKE(process->group));
    const colld_status status = colld_join(process->job->name, 0, 1, &process->group);
    return status == COLLD_OK ? pattern_allreduce(process->group, data, KIB, 1, false) : status;
}

static void hold_for_good(struct rank *process)
{
    CHECK_OK(hold(process, buffer_new(HELD_BYTES, true)));
    process->job->count++;
    pause();
}

/* After the test has made room and signalled it, the daemon may take a moment to notice. */
static void be_refused_until_there_is_room(struct rank *process)
{
    uint32_t *data = buffer_new(HELD_BYTES, true);
    CHECK_FAILS(hold(process, data), COLLD_ERR_LIMIT, "%s", (const char *)process->argument);
    process->job->count++;
    job_await(process->job, 2);
    EVENTUALLY(hold(process, data) == COLLD_OK);
}

static struct job *start_holder(enum user user)
{
    struct job *job = job_start_unjoined_as(user, "0", hold_for_good, NULL);
    job_await(job, 1);
    return job;
}

static void end_holder(struct job *job)
{
    job_kill_rank(job, 0);
    job_finish(job);
}

/* `others` processes of the second user come while the first is at its limit. */
static void reach_limit(const char *config, const char *key, int others)
{
    struct job *holders[2 * ROOM + 1];
    fprintf(stderr, "%s", config);
    cluster_start((struct cluster_options){.nodes = 1, .config = config});
    for (int i = 0; i < ROOM; i++)
        holders[i] = start_holder(FIRST_USER);
    struct job *refused = job_start_unjoined_as(FIRST_USER, "0", be_refused_until_there_is_room, key);
    job_await(refused, 1);
    for (int i = 0; i < others; i++)
        holders[ROOM + i] = start_holder(SECOND_USER);

    end_holder(holders[0]);
    refused->count++;
    job_finish(refused);
    for (int i = 1; i < ROOM + others; i++)
        end_holder(holders[i]);
    cluster_stop();
}

static void reach_each_limit(int others)
{
    for (const struct limit *limit = limits; limit < limits + LENGTH(limits); limit++) {
        char config[128];
        snprintf(config, sizeof(config), "[limits]\n%s = %s\n", limit->key, limit->value);
        reach_limit(config, limit->key, others);
    }
}

TEST(each_limit_is_refused_by_name_until_something_is_released)
{
    reach_each_limit(0);
}

TEST(a_user_at_a_limit_takes_nothing_from_another)
{
    reach_each_limit(ROOM);
}

TEST(a_users_own_section_limits_only_that_user)
{
    for (const struct limit *limit = limits; limit < limits + LENGTH(limits); limit++) {
        char config[128];
        snprintf(config, sizeof(config), "[user %u]\n%s = %s\n", user_id(FIRST_USER), limit->own_key,
                 limit->value);
        reach_limit(config, limit->own_key, ROOM + 1);
    }
}

static void pass_too_much_memory(struct rank *rank)
{
    uint32_t *data = buffer_new(rank->rank == 1 ? 256 * MIB : 4 * KIB, true);
    const colld_status status = pattern_allreduce(rank->group, data, KIB, 1, false);
    if (rank->rank == 1)
        CHECK_FAILS(status, COLLD_ERR_LIMIT, "memory_per_user");
    else
        CHECK(status != COLLD_OK && last_error_names(rank->job, 1));
    rank->job->count++;
    job_await(rank->job, rank->size);
}

TEST(the_others_hear_of_a_rank_whose_memory_is_refused)
{
    cluster_start((struct cluster_options){.nodes = 2, .config = "[limits]\nmemory_per_user = 200M\n"});
    job_finish(job_start_as(FIRST_USER, "001", pass_too_much_memory, NULL));
    cluster_stop();
}

#define MODEST "[limits]\nmemory_per_user = 100M\n"

static void make_small_calls(struct rank *rank)
{
    for (uint32_t mode = 0; mode < 4; mode++) {
        uint32_t *data = buffer_new(4 * KIB, mode & 1);
        CHECK_OK(pattern_allreduce(rank->group, data, KIB, mode, mode & 2));
        buffer_free(data, mode & 1);
    }
    /* So that all hold their regions at once. */
    CHECK_OK(colld_barrier(rank->group, NULL));
}

TEST(small_calls_work_under_a_modest_limit_on_memory)
{
    run_jobs_with("00 00000000 0011 0000000011111111", MODEST, make_small_calls, NULL);
}

static void keep_a_large_block_aside(struct rank *rank)
{
    void *large = buffer_new(200 * MIB, true);
    make_small_calls(rank);
    colld_free(large);
}

TEST(small_calls_do_not_pay_for_a_large_block_that_no_call_uses)
{
    run_jobs_with("00", MODEST, keep_a_large_block_aside, NULL);
}

static colld_status post_from_heap(const struct rank *rank, size_t bytes)
{
    CLEANUP(free) uint32_t *data = buffer_new(bytes, false);
    return pattern_allreduce(rank->group, data, bytes / sizeof(*data), 1, false);
}

static void go_on_after_a_refusal(struct rank *rank)
{
    CHECK_FAILS(post_from_heap(rank, 101 * MIB), COLLD_ERR_LIMIT, "memory_per_user");
    CHECK_OK(post_from_heap(rank, MIB));
    make_small_calls(rank);
}

TEST(a_call_that_is_refused_its_memory_keeps_no_smaller_one_from_working)
{
    run_jobs_with("0", MODEST, go_on_after_a_refusal, NULL);
}

/* Each size is within the limit, but not together with the ones before. */
static void post_ever_more(struct rank *rank)
{
    for (size_t bytes = 8 * MIB; bytes <= 32 * MIB; bytes += 8 * MIB)
        CHECK_OK(post_from_heap(rank, bytes));
}

TEST(regions_that_hold_nothing_give_way_to_one_that_is_needed)
{
    run_jobs_with("0", "[limits]\nmemory_per_user = 48M\n", post_ever_more, NULL);
}

#define LARGE_SEGMENTS "[rule large]\nsize = 64M-\nsegment = 16M\ndepth = 4\n"

static void need_large_buffers(struct rank *rank)
{
    CLEANUP(free) uint32_t *data = buffer_new(64 * MIB, false);
    CHECK_FAILS(pattern_allreduce(rank->group, data, 16 * MIB, 1, true), COLLD_ERR_LIMIT,
                "on %s (memory_per_user", cluster.nodes[1].name);
}

static void sum_once(struct rank *rank)
{
    check_members(rank, job_ranks(rank->job));
}

TEST(a_call_whose_buffers_would_pass_one_nodes_limit_fails_on_every_node)
{
    cluster_start((struct cluster_options){
        .nodes = 2, .node_configs = {LARGE_SEGMENTS, LARGE_SEGMENTS "[limits]\nmemory_per_user = 48M\n"}});
    job_finish(job_start_as(FIRST_USER, "01", need_large_buffers, NULL));
    job_finish(job_start_as(FIRST_USER, "01", sum_once, NULL));
    cluster_stop();
}

/* Whatever a job fails to give back would soon stop the next. */
TEST(jobs_that_end_or_are_killed_give_back_all_that_they_held)
{
    const char *config = "[limits]\nmemory_per_user = 30M\ngroups_per_user = 2\nconnections_per_user = 4\n"
                         "regions_per_user = 4\n";
    cluster_start((struct cluster_options){.nodes = 2, .config = config});
    for (int i = 0; i < 24; i++) {
        const struct loss_case loss_case = {MIB, .shared = true, .blocking = i % 2, .victim = i % 3};
        struct job *job = job_start_as(FIRST_USER, "010", check_until_loss, &loss_case);
        job_await(job, job->size);
        job_kill_rank(job, loss_case.victim);
        job_finish(job);
        EVENTUALLY(node_is_idle(0) && node_is_idle(1));
    }
    cluster_stop();
}

#define IN_FLIGHT 16

/* Rank 1 calls only when rank 0 has posted, and the second time only when that has given up. */
static void post_to_the_limit_and_past(struct rank *rank)
{
    colld_request *requests[IN_FLIGHT], *extra;
    job_await(rank->job, rank->rank);
    for (int i = 0; i < IN_FLIGHT; i++)
        CHECK_OK(colld_barrier(rank->group, &requests[i]));
    rank->job->count++;
    for (int i = 0; i < IN_FLIGHT; i++)
        CHECK_OK(colld_wait(requests[i], -1));

    if (rank->rank == 1) {
        rank->job->count++;
        job_await(rank->job, 4);
        colld_status status;
        while ((status = colld_barrier(rank->group, NULL)) == COLLD_OK)
            continue;
        CHECK(status == COLLD_ERR_LIMIT && last_error_names(rank->job, 0));
        return;
    }
    job_await(rank->job, 3);
    for (int i = 0; i < IN_FLIGHT; i++)
        CHECK_OK(colld_barrier(rank->group, &requests[i]));
    CHECK_FAILS(colld_barrier(rank->group, &extra), COLLD_ERR_LIMIT, "calls_in_flight");
    for (int i = 0; i < IN_FLIGHT; i++)
        CHECK(colld_wait(requests[i], -1) == COLLD_ERR_LIMIT);
    rank->job->count++;
}

TEST(calls_in_flight_are_limited_as_the_file_says)
{
    cluster_start((struct cluster_options){.nodes = 2, .config = "[limits]\ncalls_in_flight = 16\n"});
    job_finish(job_start_as(FIRST_USER, "00", post_to_the_limit_and_past, NULL));
    job_finish(job_start_as(FIRST_USER, "01", post_to_the_limit_and_past, NULL));
    cluster_stop();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(each_limit_is_refused_by_name_until_something_is_released),
        CLUSTER_TEST(the_others_hear_of_a_rank_whose_memory_is_refused),
        CLUSTER_TEST(small_calls_work_under_a_modest_limit_on_memory),
        CLUSTER_TEST(small_calls_do_not_pay_for_a_large_block_that_no_call_uses),
        CLUSTER_TEST(a_call_that_is_refused_its_memory_keeps_no_smaller_one_from_working),
        CLUSTER_TEST(regions_that_hold_nothing_give_way_to_one_that_is_needed),
        CLUSTER_TEST(a_call_whose_buffers_would_pass_one_nodes_limit_fails_on_every_node),
        CLUSTER_TEST(jobs_that_end_or_are_killed_give_back_all_that_they_held),
        CLUSTER_TEST(calls_in_flight_are_limited_as_the_file_says),
    };
    const struct CMUnitTest of_two[] = {
        CLUSTER_TEST(a_user_at_a_limit_takes_nothing_from_another),
        CLUSTER_TEST(a_users_own_section_limits_only_that_user),
    };

    if (argc > 1 && strcmp(argv[1], "users") == 0) {
        require_two_users();
        return cmocka_run_group_tests(of_two, NULL, NULL);
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
