/* Networks that are partitioned, lose a rail, or are only slow. This runs inside a lab of four hosts with two
 * rails. */
#include <sched.h>
#include <signal.h>

#include "tests/harness/background_job.h"
#include "tests/harness/forcing.h"
#include "tests/harness/results.h"
#include "tests/harness/sample.h"
#include "tests/harness/shell.h"
#include "tests/harness/survival.h"

#define PEER_TIMEOUT "2s"
#define DEFAULT_TIMEOUT ""
#define NO_TIMEOUT "1h" /* a test that waits for it fails as a hang */
#define OUTLASTING (5 * SECOND)
#define BOTH "devices = lan0, lan1\n"

static int restore_network(void **state)
{
    cluster_teardown(state);
    run_shell(
        "for n in 1 2 3 4; do ip link set host$n master bridge0 up && ip link set host$n-1 up || exit; "
        "for rail in 0 1; do tc -netns host$n qdisc replace dev lan$rail root noqueue || exit; done; done; "
        "ip -netns host2 address replace 10.77.1.2/24 dev lan1 && "
        "ip -netns host2 route flush type blackhole && ip netns exec host2 nft flush ruleset");
    return 0;
}
#define NETWORK_TEST(name) cmocka_unit_test_teardown(name, restore_network)

/* Hosts 3 and 4 reach only each other. */
static void partition_the_network(void)
{
    run_shell("{ ip link show island >/dev/null 2>&1 || ip link add island up type bridge; } && "
              "ip link set host3 master island && ip link set host4 master island");
}

static void heal_the_network(void)
{
    run_shell("ip link set host3 master bridge0 && ip link set host4 master bridge0");
}

static uint64_t own_side(const struct rank *rank)
{
    const int first = rank->job->nodes[rank->rank] / 2 * 2;
    return job_ranks_on(rank->job, first) | job_ranks_on(rank->job, first + 1);
}

/* If `argument` is set, the partition has healed by the time that the ranks shrink. */
static void shrink_after_the_partition(struct rank *rank)
{
    const uint64_t all = job_ranks(rank->job);
    CHECK_OK(colld_set_timeout(rank->group, ENDLESS_MS));
    CHECK(sum_until_failure(rank->group, 100000, &rank->job->count) == COLLD_ERR_RANK_LOST);
    rank->job->count++;
    if (rank->argument)
        job_await(rank->job, 2 * rank->size + 1);
    check_shrink(rank, all, rank->argument ? all : own_side(rank));
}

TEST(each_side_of_a_partition_shrinks_to_a_group_of_its_own)
{
    const char *const layouts[] = {"0123", "02130", "302", "12"};
    struct job *jobs[LENGTH(layouts)];
    cluster_start((struct cluster_options){
        .nodes = 4, .peer_timeout = PEER_TIMEOUT, .config = "[tuning]\nradix = 2\n"});
    for (size_t i = 0; i < LENGTH(jobs); i++) {
        jobs[i] = job_start(layouts[i], shrink_after_the_partition, NULL);
        job_await(jobs[i], jobs[i]->size);
    }
    partition_the_network();
    for (size_t i = 0; i < LENGTH(jobs); i++)
        job_finish(jobs[i]);

    heal_the_network();
    job_finish(job_start("0123", check_random_calls, &(int){10}));
    cluster_stop();
}

TEST(ranks_that_shrink_after_a_partition_has_healed_get_one_group)
{
    cluster_start((struct cluster_options){.nodes = 4, .peer_timeout = PEER_TIMEOUT});
    struct job *job = job_start("01230", shrink_after_the_partition, "healed");
    job_await(job, job->size);
    partition_the_network();
    job_await(job, 2 * job->size);
    heal_the_network();
    job_finish(job_start("0123", check_random_calls, &(int){10}));
    job->count++;
    job_finish(job);
    cluster_stop();
}

static void sum_beyond_the_timeout(struct rank *rank)
{
    uint32_t value;
    CHECK_OK(colld_join("same", rank->rank, rank->size, &rank->group));
    CHECK_OK(pattern_allreduce(rank->group, &value, 1, 1, true));
    usleep(1500 * MILLISECOND / MICROSECOND);
    CHECK_OK(pattern_allreduce(rank->group, &value, 1, 2, true));
}

/* An inquiry has its node dial all the others. */
static pid_t dial_everyone(int node)
{
    const pid_t asker = child_fork();
    struct channel channel;
    if (asker)
        return asker;
    node_connect(node, &channel);
    channel_request(&channel, PB__REQUEST__KIND_INQUIRE, &(Pb__Inquiry)PB__INQUIRY__INIT, -1, NULL);
    _exit(0);
}

/* TCP repeats a dial after 1 s, and then backs off. So a dial that has gone unanswered for longer fails at
 * its deadline, although the network is back. In one of the layouts the third node is the coordinator, and
 * the job forms before that deadline. */
TEST(a_dial_from_before_a_partition_healed_breaks_no_later_job)
{
    const char *const layouts[] = {"01", "02", "12"};
    for (size_t i = 0; i < LENGTH(layouts); i++) {
        char block[256], unblock[64];
        const int blocked_host = layouts[i][1] - '0' + 1;
        snprintf(block, sizeof(block),
                 "ip netns exec host%d nft 'add table inet drops; "
                 "add chain inet drops in { type filter hook input priority 0; policy drop; }'",
                 blocked_host);
        snprintf(unblock, sizeof(unblock), "ip netns exec host%d nft delete table inet drops", blocked_host);

        cluster_start((struct cluster_options){.nodes = 3, .peer_timeout = "2900ms"});
        run_shell(block);
        const pid_t asker = dial_everyone(layouts[i][0] - '0');
        usleep(2200 * MILLISECOND / MICROSECOND);
        run_shell(unblock);
        job_finish(job_start_unjoined(layouts[i], sum_beyond_the_timeout, NULL));
        child_wait(asker);
        cluster_stop();
    }
}

static void meet_all_and_again_when_told(struct rank *rank)
{
    const struct call_spec spec = {ALLTOALL, .count = 100000};
    CHECK_OK(colld_set_timeout(rank->group, ENDLESS_MS));
    CHECK_OK(sample_run(rank, spec, (struct call_mode){.blocking = true}));
    rank->job->count++;
    job_await(rank->job, rank->size + 1);

    CHECK_OK(colld_barrier(rank->group, NULL));
    colld_status status = sample_run(rank, spec, (struct call_mode){.blocking = true});
    CHECK((status ?: colld_barrier(rank->group, NULL)) == COLLD_ERR_RANK_LOST);
    CHECK(last_error_names(rank->job, 0) || last_error_names(rank->job, 3));
}

/* Heartbeats between every two nodes that have ever met would grow with the square of their number. */
TEST(a_link_outside_the_agreement_is_watched_only_while_a_call_waits)
{
    cluster_start((struct cluster_options){
        .nodes = 4,
        .peer_timeout = PEER_TIMEOUT,
        .config = "[tuning]\nradix = 2\n[rule all]\ncollective = alltoall\nalgorithm = pairwise\n"});
    struct job *job = job_start("0123", meet_all_and_again_when_told, NULL);
    job_await(job, job->size);
    /* A rank may finish before its daemon's data has been acknowledged, and that link is then rightly
     * watched. So the cut waits for a second without a packet. */
    run_shell(
        "ip netns exec host1 nft \"add table ip drops; add chain ip drops in { type filter hook input priority 0; }; "
        "add rule ip drops in ip saddr host4 counter\"");
    run_shell(
        "count() { ip netns exec host1 nft list table ip drops; }; "
        "for try in $(seq 60); do before=$(count); sleep 1; [ \"$before\" = \"$(count)\" ] && exit; done; exit 1");
    run_shell("ip netns exec host1 nft add rule ip drops in ip saddr host4 drop");
    usleep(OUTLASTING / MICROSECOND);
    job->count++;
    job_finish(job);
    run_shell("ip netns exec host1 nft delete table ip drops");
    cluster_stop();
}

/* A group uses a rail once its probe there has been acknowledged, a round trip after the link came up. */
static void cut_host2s_second_rail(void)
{
    EVENTUALLY(node_has_link(1, "lan1"));
    usleep(300000);
    run_shell("ip link set host2-1 down");
}

static void sum_without_a_break(struct rank *rank)
{
    CLEANUP(free) uint32_t *data = buffer_new(MIB * sizeof(*data), false);
    for (uint32_t turn = 0; !background_job_is_over(rank); turn++)
        CHECK_OK(pattern_allreduce(rank->group, data, MIB, turn, true));
}

static void lose_the_second_rail_under_a_job(void)
{
    struct job *job = job_start("012", sum_without_a_break, NULL);
    background_job_await(job);
    cut_host2s_second_rail();
    EVENTUALLY(node_logged(1, "groups resumed after"));
    background_job_stop(job);
}

TEST(every_algorithm_goes_on_over_the_rail_that_is_left)
{
    for (unsigned turn = 0; turn < forcing_turns(); turn++) {
        CLEANUP(free) char *rules = forcing_rules(turn, turn), *config = NULL;
        assert_true(asprintf(&config, "devices = %s\n[daemon]\nworkers = %u\n%s",
                             turn % 2 ? "lan1, lan0" : "lan0, lan1", 1 + turn / 2 % 2, rules) > 0);
        fprintf(stderr, "turn %u\n", turn);
        cluster_start((struct cluster_options){.nodes = 3, .peer_timeout = PEER_TIMEOUT, .config = config});
        lose_the_second_rail_under_a_job();
        jobs_at_once("0121 10", check_random_calls, &(int){60});
        cluster_stop();
        run_shell("ip link set host2-1 up");
    }
}

/* What host2 has sent on its second rail. */
static uint64_t second_rail_bytes(void)
{
    char line[512];
    uint64_t bytes = 0;
    FILE *file = fopen("/proc/net/dev", "re");
    while (fgets(line, sizeof(line), file))
        if (strstr(line, "host2-1:"))
            bytes = strtoull(strchr(line, ':') + 1, NULL, 10);
    fclose(file);
    return bytes;
}

static void sum_8_mib(struct rank *rank)
{
    CLEANUP(free) uint32_t *data = buffer_new(8 * MIB, false);
    CHECK_OK(pattern_allreduce(rank->group, data, 2 * MIB, 1, true));
}

static bool a_job_uses_the_second_rail(void)
{
    const uint64_t before = second_rail_bytes();
    job_finish(job_start("01", sum_8_mib, NULL));
    return second_rail_bytes() > before + 256 * KIB;
}

static uint32_t count_dead_rails(int node)
{
    CLEANUP(message_free) Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_STATUS);
    return reply->status->dead_rails;
}

TEST(a_lost_rail_is_reported_and_is_used_again_when_it_returns)
{
    cluster_start((struct cluster_options){.nodes = 2, .config = BOTH});
    struct job *job = job_start("01", background_job, NULL);
    background_job_await(job);
    cut_host2s_second_rail();
    EVENTUALLY(count_dead_rails(0) == 1);
    assert_true(node_logged(0, "rail lan1 does not reach node host2"));
    assert_false(a_job_uses_the_second_rail());

    run_shell("ip link set host2-1 up");
    EVENTUALLY(count_dead_rails(0) == 0);
    const uint64_t before = second_rail_bytes();
    EVENTUALLY(second_rail_bytes() > before + MIB);
    background_job_stop(job);
    cluster_stop();
}

static void wait_over_the_lost_rail(struct rank *rank)
{
    sum_8_mib(rank);
    rank->job->count++;
    if (rank->rank == 0)
        job_await(rank->job, 3);
    CHECK_OK(colld_barrier(rank->group, NULL));
    sum_8_mib(rank);
}

TEST(a_group_that_waits_for_a_rank_outlives_a_lost_rail)
{
    cluster_start((struct cluster_options){.nodes = 2, .peer_timeout = PEER_TIMEOUT, .config = BOTH});
    struct job *job = job_start("01", wait_over_the_lost_rail, NULL);
    job_await(job, 2);
    cut_host2s_second_rail();
    usleep(OUTLASTING / MICROSECOND);
    job->count++;
    job_finish(job);
    cluster_stop();
}

TEST(a_group_that_waits_for_a_rank_outlives_a_rail_that_keeps_failing)
{
    cluster_start((struct cluster_options){.nodes = 2, .peer_timeout = PEER_TIMEOUT, .config = BOTH});
    struct job *job = job_start("01", wait_over_the_lost_rail, NULL);
    job_await(job, 2);
    for (const int64_t end = clock_now() + OUTLASTING; clock_now() < end; usleep(200000))
        run_shell("ip netns exec host2 ss --kill --tcp state established dst 10.77.1.1 >/dev/null 2>&1");
    job->count++;
    job_finish(job);
    assert_true(node_logged(0, "groups resumed after"));
    cluster_stop();
}

TEST(a_job_outlives_a_crash_after_a_rail_has_lost_its_address)
{
    cluster_start((struct cluster_options){.nodes = 2, .managed = true, .config = BOTH});
    struct job *job = job_start("01", sum_without_a_break, NULL);
    background_job_await(job);
    run_shell("ip -netns host2 address del 10.77.1.2/24 dev lan1");
    node_restart(1, SIGKILL);
    background_job_stop(job);
    assert_true(node_logged(1, "go on without the rail lan1"));
    cluster_stop();
}

TEST(jobs_go_on_and_form_without_the_rail_that_has_a_nodes_address)
{
    cluster_start((struct cluster_options){.nodes = 3, .managed = true, .config = BOTH});
    struct job *job = job_start("012", sum_without_a_break, NULL);
    background_job_await(job);
    EVENTUALLY(node_has_link(1, "lan1"));
    run_shell("ip link set host2 down");
    background_job_await(job);
    jobs_at_once("0121 10 21", check_random_calls, &(int){30});
    node_restart(1, SIGKILL);
    background_job_await(job);
    /* No new daemon has ever been connected to another. */
    for (int node = 0; node < cluster.size; node++)
        kill(node_daemon(node), SIGKILL);
    background_job_stop(job);
    cluster_stop();
}

static void shrink_when_told(struct rank *rank)
{
    const uint64_t all = job_ranks(rank->job);
    CHECK_OK(colld_set_timeout(rank->group, ENDLESS_MS));
    CHECK(sum_until_failure(rank->group, 1, &rank->job->count) == COLLD_ERR_RANK_LOST);
    rank->job->count++;
    job_await(rank->job, 2 * rank->size);
    check_shrink(rank, all, all >> 1);
}

/* The first survivor query goes out on a link that is not yet known to be dead. The jobs have different
 * coordinators. */
TEST(a_survivor_that_only_another_rail_reaches_is_not_left_out)
{
    struct job *jobs[4];
    cluster_start((struct cluster_options){
        .nodes = 2, .peer_timeout = PEER_TIMEOUT, .config = BOTH "preconnect = yes\n"});
    for (size_t i = 0; i < LENGTH(jobs); i++) {
        jobs[i] = job_start("011", shrink_when_told, NULL);
        job_await(jobs[i], 3);
        job_kill_rank(jobs[i], 2);
        job_await(jobs[i], 5);
    }
    run_shell("ip link set host2 down");
    for (size_t i = 0; i < LENGTH(jobs); i++)
        jobs[i]->count++;
    for (size_t i = 0; i < LENGTH(jobs); i++)
        job_finish(jobs[i]);
    cluster_stop();
}

/* Large calls, for a good deal longer than peer_timeout. */
static void outlast_the_timeout(struct rank *rank)
{
    const size_t count = *(const size_t *)rank->argument;
    uint32_t *data = buffer_new(count * sizeof(*data), true);
    const int64_t end = clock_now() + OUTLASTING;
    for (int32_t over = 0; !over;) {
        CHECK_OK(pattern_allreduce(rank->group, data, count, 1, true));
        over = clock_now() > end;
        CHECK_OK(colld_bcast(rank->group, &over, 1, COLLD_INT32, 0, NULL));
    }
}

/* The first job ends when its control link has been silent for less than peer_timeout. Later groups whose
 * coordinator is the third node form without that link. */
TEST(a_control_link_that_fell_silent_under_one_job_breaks_no_later_one)
{
    cluster_start((struct cluster_options){.nodes = 3, .peer_timeout = "4s", .config = BOTH});
    struct job *job = job_start("01", sum_without_a_break, NULL);
    background_job_await(job);
    EVENTUALLY(node_has_link(1, "lan1"));
    run_shell("ip -netns host2 route add blackhole 10.77.0.1");
    background_job_stop(job);
    jobs_at_once("01 01 01 01 01 01 01 01", outlast_the_timeout, &(size_t){1000});
    cluster_stop();
}

/* One segment takes longer than peer_timeout to cross, so a heartbeat that queues behind it is late. */
TEST(a_peer_behind_a_saturated_slow_link_is_never_lost)
{
    run_shell("for n in 1 2 3 4; do $LAB shape host$n 8mbit && $LAB shape host$n 4mbit lan1 || exit; done");
    const char *rules = "[rule eager]\ncollective = allreduce\nsegment = 8M\nrendezvous = never\n";
    CLEANUP(free) char *both = NULL;
    assert_true(asprintf(&both, BOTH "%s", rules) > 0);
    cluster_start((struct cluster_options){
        .nodes = 4, .peer_timeout = PEER_TIMEOUT, .node_configs = {rules, rules, both, both}});
    jobs_at_once("01 23", outlast_the_timeout, &(size_t){3 * MIB / 2});
    cluster_stop();
}

TEST(a_peer_that_is_long_over_one_rendezvous_is_never_lost)
{
    run_shell("for n in 1 2; do $LAB shape host$n 16mbit lan1 || exit; done");
    cluster_start((struct cluster_options){
        .nodes = 2,
        .peer_timeout = PEER_TIMEOUT,
        .config =
            "devices = lan1\n[rule long]\nalgorithm = knomial\ncollective = allreduce\nsegment = 8M\nrendezvous = always\n"});
    job_finish(job_start("01", outlast_the_timeout, &(size_t){2 * MIB}));
    cluster_stop();
}

/* Everything shares one core with processes that only compute. */
TEST(a_peer_on_a_busy_core_is_never_lost)
{
    cpu_set_t all, one;
    pid_t spinners[4];
    sched_getaffinity(0, sizeof(all), &all);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);

    cluster_start((struct cluster_options){.nodes = 3, .peer_timeout = PEER_TIMEOUT, .config = BOTH});
    for (size_t i = 0; i < LENGTH(spinners); i++)
        for (spinners[i] = child_fork(); spinners[i] == 0;)
            clock_now();
    struct job *job = job_start("012", outlast_the_timeout, &(size_t){MIB});
    sched_setaffinity(0, sizeof(all), &all);
    job_finish(job);
    for (size_t i = 0; i < LENGTH(spinners); i++) {
        kill(spinners[i], SIGKILL);
        child_wait(spinners[i]);
    }
    cluster_stop();
}

static void sum_until_told(struct rank *rank)
{
    CLEANUP(free) uint32_t *data = buffer_new(100000 * sizeof(*data), false);
    CHECK_OK(colld_set_timeout(rank->group, ENDLESS_MS));
    for (int32_t over = 0, turn = 0; !over; turn++) {
        CHECK_OK(pattern_allreduce(rank->group, data, 100000, (uint32_t)turn, true));
        rank->job->count += turn == 0;
        over = rank->job->count > rank->size;
        CHECK_OK(colld_bcast(rank->group, &over, 1, COLLD_INT32, 0, NULL));
    }
}

/* Asks what "collctl why" on the first node would ask. The job's last rank is on the second node. */
static void assert_stuck_on_the_second_node(void)
{
    struct channel channel;
    Pb__Inquiry inquiry = PB__INQUIRY__INIT;
    Pb__Request request = PB__REQUEST__INIT;
    inquiry.topic = PB__TOPIC__WHY;
    request.kind_case = PB__REQUEST__KIND_INQUIRE;
    request.inquire = &inquiry;
    node_connect(0, &channel);

    CLEANUP(message_free) Pb__Reply *reply = channel_ask(&channel, &request, -1, NULL);
    channel_close(&channel);
    assert_int_equal(reply->inquire->n_groups, 1);
    assert_string_equal(reply->inquire->groups[0]->state, "stuck");
    assert_non_null(strstr(reply->inquire->groups[0]->summary, "node host2 does not answer"));
}

static void set_cable(bool working)
{
    run_shell(working ? "ip link set host2 up" : "ip link set host2 down");
}

static void set_daemon(bool working)
{
    kill(cluster.nodes[1].pid, working ? SIGCONT : SIGSTOP);
}

static void set_firewall(bool working)
{
    run_shell(working ? "ip netns exec host2 nft delete table inet drops"
                      : "ip netns exec host2 nft 'add table inet drops; "
                        "add chain inet drops in { type filter hook input priority 0; policy drop; }'");
}

TEST(by_default_a_job_survives_eight_seconds_of_silence_and_the_silent_node_is_named)
{
    void (*const switches[])(bool working) = {set_cable, set_daemon};
    cluster_start((struct cluster_options){.nodes = 2, .peer_timeout = DEFAULT_TIMEOUT});
    for (size_t i = 0; i < LENGTH(switches); i++) {
        struct job *job = job_start("01", sum_until_told, NULL);
        job_await(job, job->size);
        switches[i](false);
        sleep(2);
        assert_stuck_on_the_second_node();
        sleep(4);
        switches[i](true);
        job->count++;
        job_finish(job);
    }
    cluster_stop();
}

TEST(a_job_survives_an_outage_of_nearly_peer_timeout)
{
    cluster_start((struct cluster_options){.nodes = 2, .peer_timeout = "5s"});
    struct job *job = job_start("01", sum_without_a_break, NULL);
    background_job_await(job);
    set_firewall(false);
    usleep(4800 * MILLISECOND / MICROSECOND);
    set_firewall(true);
    background_job_stop(job);
    cluster_stop();
}

static void sum_once(struct rank *rank)
{
    CHECK_OK(pattern_allreduce(rank->group, &(uint32_t){0}, 1, 1, true));
}

/* Some of the jobs' names make the silent node their coordinator. It has a link in one pass, and none in the
 * other. */
TEST(a_join_does_not_wait_for_peer_timeout_on_a_silent_node_that_has_none_of_its_ranks)
{
    for (int linked = 0; linked < 2; linked++) {
        cluster_start((struct cluster_options){.nodes = 3, .peer_timeout = NO_TIMEOUT});
        if (linked)
            child_wait(dial_everyone(1));
        set_daemon(false);
        jobs_at_once("02 02 02 02 02 02 02 02 02 02 02 02", sum_once, NULL);
        set_daemon(true);
        jobs_at_once("012 012 012 012 012 012", sum_once, NULL);
        cluster_stop();
    }
}

static void time_out_in_the_join(struct rank *rank)
{
    CHECK_FAILS(colld_join_within(rank->job->name, 0, 2, 6000, &rank->group), COLLD_ERR_TIMEOUT,
                "node host2 is unreachable");
}

TEST(a_join_that_times_out_before_peer_timeout_names_a_silent_node)
{
    cluster_start((struct cluster_options){.nodes = 2, .peer_timeout = NO_TIMEOUT});
    set_daemon(false);
    child_wait(dial_everyone(0));
    job_finish(job_start_unjoined("0", time_out_in_the_join, NULL));
    set_daemon(true);
    cluster_stop();
}

static void shrink_without_the_second_node(struct rank *rank)
{
    const uint64_t all = job_ranks(rank->job), lost = job_ranks_on(rank->job, 1);
    CHECK_OK(colld_set_timeout(rank->group, ENDLESS_MS));
    CHECK(sum_until_failure(rank->group, 1, &rank->job->count) != COLLD_OK);
    rank->job->count++;
    job_await(rank->job, 2 * rank->size + 1);
    if (!(lost & RANK_BIT(rank->rank)))
        check_shrink(rank, all, all & ~lost);
}

/* The next daemon there is frozen before anyone hears of it, so dials to it neither work nor fail. */
TEST(a_death_is_noticed_and_a_shrink_goes_on_without_waiting_for_peer_timeout)
{
    cluster_start((struct cluster_options){.nodes = 3, .peer_timeout = NO_TIMEOUT});
    struct job *job = job_start("012", shrink_without_the_second_node, NULL);
    job_await(job, job->size);
    node_kill(1);
    job_await(job, 2 * job->size);
    set_firewall(false);
    node_start(1);
    set_daemon(false);
    set_firewall(true);
    job->count++;
    job_finish(job);
    set_daemon(true);
    cluster_stop();
}

TEST(a_running_job_takes_up_a_rail_that_returns_without_waiting_for_peer_timeout)
{
    cluster_start((struct cluster_options){.nodes = 2, .peer_timeout = NO_TIMEOUT, .config = BOTH});
    run_shell("ip link set host2-1 down");
    struct job *job = job_start("01", sum_until_told, NULL);
    job_await(job, job->size);
    /* The first dial over that rail fails meanwhile. */
    sleep(9);
    run_shell("ip link set host2-1 up");
    EVENTUALLY(node_has_link(1, "lan1"));
    job->count++;
    job_finish(job);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NETWORK_TEST(each_side_of_a_partition_shrinks_to_a_group_of_its_own),
        NETWORK_TEST(ranks_that_shrink_after_a_partition_has_healed_get_one_group),
        NETWORK_TEST(a_dial_from_before_a_partition_healed_breaks_no_later_job),
        NETWORK_TEST(a_link_outside_the_agreement_is_watched_only_while_a_call_waits),
        NETWORK_TEST(every_algorithm_goes_on_over_the_rail_that_is_left),
        NETWORK_TEST(a_lost_rail_is_reported_and_is_used_again_when_it_returns),
        NETWORK_TEST(a_group_that_waits_for_a_rank_outlives_a_lost_rail),
        NETWORK_TEST(a_group_that_waits_for_a_rank_outlives_a_rail_that_keeps_failing),
        NETWORK_TEST(a_job_outlives_a_crash_after_a_rail_has_lost_its_address),
        NETWORK_TEST(jobs_go_on_and_form_without_the_rail_that_has_a_nodes_address),
        NETWORK_TEST(a_control_link_that_fell_silent_under_one_job_breaks_no_later_one),
        NETWORK_TEST(a_survivor_that_only_another_rail_reaches_is_not_left_out),
        NETWORK_TEST(a_peer_behind_a_saturated_slow_link_is_never_lost),
        NETWORK_TEST(a_peer_that_is_long_over_one_rendezvous_is_never_lost),
        NETWORK_TEST(a_peer_on_a_busy_core_is_never_lost),
        NETWORK_TEST(by_default_a_job_survives_eight_seconds_of_silence_and_the_silent_node_is_named),
        NETWORK_TEST(a_job_survives_an_outage_of_nearly_peer_timeout),
        NETWORK_TEST(a_join_does_not_wait_for_peer_timeout_on_a_silent_node_that_has_none_of_its_ranks),
        NETWORK_TEST(a_join_that_times_out_before_peer_timeout_names_a_silent_node),
        NETWORK_TEST(a_running_job_takes_up_a_rail_that_returns_without_waiting_for_peer_timeout),
        NETWORK_TEST(a_death_is_noticed_and_a_shrink_goes_on_without_waiting_for_peer_timeout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
