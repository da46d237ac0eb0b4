/* Calls, faults and memory over Soft-RoCE. This runs inside the machine of ./vm. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "tests/harness/background_job.h"
#include "tests/harness/forcing.h"
#include "tests/harness/results.h"
#include "tests/harness/sample.h"
#include "tests/harness/shell.h"
#include "tests/rdma/copy_counter.h"

#define ROCE_PACKET_BYTES 4096
#define UCX_SEGMENT_BYTES ((size_t)8256)
#define ONE_SIDED_RULE "[rule one_sided]\ncollective = allreduce\nalgorithm = sliding_window\n"

/* Returns the number that follows `label` at the start of a line. */
static uint64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    assert_non_null(found);
    return strtoull(found + strlen(label), NULL, 10);
}

static uint64_t number_in_file(const char *path, const char *label)
{
    char text[4096] = "\n";
    CLEANUP(close) const int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_true(read(fd, text + 1, sizeof(text) - 2) > 0);
    return number_after(text, label);
}

/* Adds up a counter of both adapters. */
static uint64_t device_counter(const char *name)
{
    uint64_t sum = 0;
    for (int device = 0; device < 2; device++) {
        char path[128];
        snprintf(path, sizeof(path), "/sys/class/infiniband/rxe%d/ports/1/hw_counters/%s", device, name);
        sum += number_in_file(path, "\n");
    }
    return sum;
}

static uint64_t metric(int node, const char *name)
{
    char label[96];
    CLEANUP(message_free) Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_METRICS);
    snprintf(label, sizeof(label), "\n%s ", name);
    return number_after(reply->metrics->text, label);
}

/* As the kernel counts it, UCX's pools included. */
static uint64_t pinned_bytes(int node)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/status", node_daemon(node));
    return number_in_file(path, "\nVmPin:") * KIB;
}

static bool uses(int node, const char *data)
{
    CLEANUP(message_free) Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_PEERS);
    return strcmp(reply->peers->peers[0]->data, data) == 0;
}

/* What node 0 has sent over a device. */
static uint64_t sent_over(const char *device)
{
    CLEANUP(message_free) Pb__Reply *reply = node_ask(0, PB__REQUEST__KIND_PEERS);
    const Pb__PeerInfo *peer = reply->peers->peers[0];
    for (size_t i = 0; i < peer->n_links; i++)
        if (strcmp(peer->links[i]->device, device) == 0)
            return peer->links[i]->sent_bytes;
    return 0;
}

/* With preconnect, the links are up before the first job. */
static void start_on_rdma(struct cluster_options options)
{
    options.nodes = options.nodes ?: 2;
    options.config = options.config ?: "preconnect = yes\n";
    cluster_start(options);
    EVENTUALLY(uses(0, "rdma") && uses(1, "rdma"));
}

/* Starting a daemon takes an emulated CPU many seconds, so the tests change the rules of running ones. */
static void set_rules(const char *rules)
{
    CLEANUP(free) char *config = NULL;
    assert_true(asprintf(&config, "preconnect = yes\n%s", rules) > 0);
    for (int node = 0; node < cluster.size; node++) {
        node_configure(node, (struct cluster_options){.config = config});
        CLEANUP(message_free) Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_RELOAD);
        assert_int_equal(reply->result, PB__STATUS__OK);
    }
}

#define BLOCK_COUNT 20000

static void run_every_collective(struct rank *rank)
{
    const unsigned turn = *(const unsigned *)rank->argument;

    for (enum function function = 0; function < FUNCTIONS; function++)
        CHECK_OK(sample_run(rank,
                            (struct call_spec){function, BLOCK_COUNT, (int)turn % rank->size, turn, false},
                            call_mode_of(turn + function, rank->rank)));
}

/* Returns the bytes for each RDMA send. A rendezvous has far more than an eager segment. */
static uint64_t check_crossing(const char *layout, unsigned turn)
{
    const uint64_t packets = device_counter("rcvd_pkts"), sends = device_counter("rdma_sends");
    const uint64_t over_tcp = sent_over("roce0"), over_rdma = sent_over("rxe0:1");
    const uint64_t least = 6 * sizeof(uint32_t) * BLOCK_COUNT;

    job_finish(job_start(layout, run_every_collective, &turn));
    EVENTUALLY(sent_over("rxe0:1") >= over_rdma + least);
    const uint64_t bytes = (device_counter("rcvd_pkts") - packets) * ROCE_PACKET_BYTES;
    assert_true(bytes >= sent_over("rxe0:1") - over_rdma);
    /* A job's first message takes whichever link answers first. */
    assert_in_range(sent_over("roce0") - over_tcp, 0, KIB);
    return bytes / (device_counter("rdma_sends") - sends);
}

TEST(every_collective_crosses_verbs_eagerly_and_by_rendezvous)
{
    start_on_rdma((struct cluster_options){0});
    assert_true(check_crossing("01", 0) > 2 * UCX_SEGMENT_BYTES);
    check_crossing("0101", 1);
    job_finish(job_start("011", check_random_calls, &(int){60}));

    set_rules("[rule eager]\nrendezvous = never\n");
    assert_true(check_crossing("01", 2) < 2 * UCX_SEGMENT_BYTES);
    set_rules("[rule fetched]\nrendezvous = always\n");
    job_finish(job_start("01", check_random_calls, &(int){40}));
    cluster_stop();
}

/* The turns include sliding_window, put and get. */
TEST(every_algorithm_crosses_verbs)
{
    start_on_rdma((struct cluster_options){.nodes = 3});
    for (unsigned turn = 0; turn < forcing_turns(); turn++) {
        CLEANUP(free) char *rules = forcing_rules(turn, turn);
        const uint64_t packets = device_counter("rcvd_pkts");
        set_rules(rules);
        job_finish(job_start("012", run_every_collective, &turn));
        assert_true(device_counter("rcvd_pkts") >
                    packets + 6 * sizeof(uint32_t) * BLOCK_COUNT / ROCE_PACKET_BYTES);
    }
    assert_int_equal(metric(0, "colld_resumes_total{cause=\"link\"}"), 0);
    cluster_stop();
}

#define LARGE_BYTES (16 * MIB)

/* Makes one allreduce each time that the test raises notes[0], and adds 1 to the job's count after each. */
static void allreduce_on_request(struct rank *rank)
{
    const size_t count = LARGE_BYTES / sizeof(uint32_t);
    uint32_t *input = buffer_new(LARGE_BYTES, true), *output = buffer_new(LARGE_BYTES, true);

    for (uint32_t call = 0; call <= *(const uint32_t *)rank->argument; call++) {
        while (((volatile uint64_t *)rank->job->notes)[0] <= call)
            usleep(5000);
        if (call == *(const uint32_t *)rank->argument)
            return;
        pattern_fill(input, count, rank->rank, call);
        CHECK_OK(colld_allreduce(rank->group, input, output, count, COLLD_UINT32, COLLD_SUM, NULL));
        CHECK(pattern_is_summed(output, count, rank->size, call));
        rank->job->count++;
    }
}

struct call_cost {
    uint64_t copied_bytes, registrations;
};

static struct call_cost request_allreduce(struct job *job, struct copy_counts *counts)
{
    counts->copied_bytes = counts->registrations = 0;
    job_await(job, job->size * (int)++job->notes[0]);
    return (struct call_cost){counts->copied_bytes, counts->registrations};
}

static struct copy_counts *start_counted_daemons(void)
{
    char path[32];
    const int fd = memfd_create("counts", 0);
    assert_int_equal(ftruncate(fd, sizeof(struct copy_counts)), 0);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

    setenv("COPY_COUNTS", path, 1);
    /* Otherwise UCX copies with an instruction of its own. */
    setenv("UCX_BUILTIN_MEMCPY_MIN", "1G", 1);
    setenv("LD_PRELOAD", COPY_COUNTER, 1);
    start_on_rdma((struct cluster_options){0});
    unsetenv("LD_PRELOAD");
    return mmap(NULL, sizeof(struct copy_counts), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

static uint64_t charged_memory(void)
{
    CLEANUP(message_free) Pb__Reply *reply = node_ask(0, PB__REQUEST__KIND_HEALTH);
    assert_string_equal(reply->health->uses[0]->resource, "memory");
    return reply->health->uses[0]->used;
}

TEST(a_large_allreduce_copies_nothing_and_its_repeat_registers_nothing)
{
    struct copy_counts *counts = start_counted_daemons();
    const uint64_t idle = pinned_bytes(0);

    struct job *job = job_start("01", allreduce_on_request, &(uint32_t){2});
    const struct call_cost first = request_allreduce(job, counts), repeat = request_allreduce(job, counts);
    const uint64_t registered = metric(0, "colld_rdma_registered_bytes");
    print_message("both daemons: first call %zu bytes copied, %zu registrations; repeat %zu and %zu\n",
                  first.copied_bytes, first.registrations, repeat.copied_bytes, repeat.registrations);
    assert_true(first.registrations >= 4);
    assert_int_equal(repeat.registrations, 0);
    assert_int_equal(repeat.copied_bytes, 0);
    assert_true(registered >= 2 * LARGE_BYTES && charged_memory() >= 2 * LARGE_BYTES);
    assert_true(pinned_bytes(0) >= idle + registered);

    const uint64_t busy = pinned_bytes(0);
    job->notes[0]++;
    job_finish(job);
    EVENTUALLY(metric(0, "colld_rdma_registered_bytes") == 0 && charged_memory() == 0);
    assert_true(pinned_bytes(0) <= busy - registered);

    /* The counter does see copies: an eager byte is copied at both ends. */
    set_rules("[rule eager]\nrendezvous = never\n");
    job = job_start("01", allreduce_on_request, &(uint32_t){1});
    const struct call_cost eager = request_allreduce(job, counts);
    print_message("eagerly, %zu bytes copied\n", eager.copied_bytes);
    assert_true(eager.copied_bytes >= 4 * LARGE_BYTES);
    job->notes[0]++;
    job_finish(job);
    cluster_stop();
}

static void kill_rank_in_mid_call(const char *layout, struct loss_case loss_case)
{
    struct job *job = job_start(layout, check_until_loss, &loss_case);
    job_await(job, job->size);
    const uint64_t packets = device_counter("rcvd_pkts");
    EVENTUALLY(device_counter("rcvd_pkts") > packets + 200);
    job_kill_rank(job, loss_case.victim);
    job_finish(job);
    for (int node = 0; node < 2; node++)
        EVENTUALLY(metric(node, "colld_rdma_registered_bytes") == 0);
}

TEST(a_killed_rank_is_named_and_its_job_leaves_nothing_pinned)
{
    start_on_rdma((struct cluster_options){0});
    kill_rank_in_mid_call("01", (struct loss_case){MIB, .shared = true, .blocking = true, .victim = 1});
    kill_rank_in_mid_call("01", (struct loss_case){MIB, .shared = false, .blocking = true, .victim = 0});
    kill_rank_in_mid_call("011", (struct loss_case){MIB, .shared = true, .victim = 2});

    set_rules(ONE_SIDED_RULE);
    for (int victim = 0; victim < 2; victim++)
        kill_rank_in_mid_call("01", (struct loss_case){MIB, .shared = true, .victim = victim});
    check_crossing("01", 0);
    cluster_stop();
}

/* Out of place, so that the adapter writes the outputs. */
static void sum_until_over(struct rank *rank)
{
    const size_t count = 512 * KIB;
    uint32_t *input = buffer_new(count * sizeof(*input), true),
             *output = buffer_new(count * sizeof(*input), true);

    for (uint32_t salt = 0; !background_job_is_over(rank); salt++) {
        pattern_fill(input, count, rank->rank, salt);
        CHECK_OK(colld_allreduce(rank->group, input, output, count, COLLD_UINT32, COLLD_SUM, NULL));
        CHECK(pattern_is_summed(output, count, rank->size, salt));
        CHECK_OK(pattern_allreduce(rank->group, input, count, salt, true));
    }
}

/* Returns in the middle of a call. */
static void await_data_over_rdma(void)
{
    const uint64_t packets = device_counter("rcvd_pkts");
    EVENTUALLY(device_counter("rcvd_pkts") > packets + 300);
}

TEST(a_job_outlives_killed_and_restarted_daemons)
{
    start_on_rdma((struct cluster_options){.managed = true});
    struct job *job = job_start("01", sum_until_over, NULL);

    for (int turn = 0; turn < 3; turn++) {
        await_data_over_rdma();
        node_restart(turn % 2, turn < 2 ? SIGKILL : SIGTERM);
        background_job_await(job);
    }
    await_data_over_rdma();
    background_job_stop(job);
    cluster_stop();
}

static int unblock(void **state)
{
    run_shell("$VM unblock 2>/dev/null || true");
    return cluster_teardown(state);
}

TEST(a_job_that_loses_rdma_goes_on_over_tcp_and_takes_it_back)
{
    start_on_rdma((struct cluster_options){0});
    struct job *job = job_start("01", sum_until_over, NULL);
    await_data_over_rdma();

    run_shell("$VM block");
    EVENTUALLY(uses(0, "tcp") && uses(1, "tcp"));
    background_job_await(job);
    assert_true(sent_over("roce0") > MIB);
    EVENTUALLY(node_logged(0, "rail rxe0:1 does not reach node"));
    assert_int_equal(metric(0, "colld_dead_rails{device=\"rxe0:1\"}"), 1);

    run_shell("$VM unblock");
    await_data_over_rdma();
    EVENTUALLY(uses(0, "rdma") && metric(0, "colld_dead_rails{device=\"rxe0:1\"}") == 0);
    background_job_stop(job);
    cluster_stop();
}

/* Rank 0 broadcasts, so that all that rank 1's daemon does is to fetch into the output. */
static void receive_until_failure(struct rank *rank)
{
    const size_t count = LARGE_BYTES / sizeof(uint32_t);
    uint32_t *data = buffer_new(LARGE_BYTES, true);

    pattern_fill(data, count, 0, 1);
    while (colld_bcast(rank->group, data, count, COLLD_UINT32, 0, NULL) == COLLD_OK)
        continue;
    memset(data, 0, LARGE_BYTES);
    rank->job->count++;
    while (!((volatile uint64_t *)rank->job->notes)[0])
        usleep(5000);
    CHECK(!data[0] && memcmp(data, data + 1, LARGE_BYTES - sizeof(*data)) == 0);
}

/* The adapter would repeat its read once the fabric is back. */
TEST(no_read_lands_in_an_output_after_its_call_has_failed)
{
    start_on_rdma((struct cluster_options){0});
    struct job *job = job_start("010", receive_until_failure, NULL);
    await_data_over_rdma();

    run_shell("$VM block");
    job_kill_rank(job, 2);
    job_await(job, 2);
    run_shell("$VM unblock");
    /* The link is quiet again only when no read is left. */
    job_finish(job_start("01", run_every_collective, &(unsigned){0}));
    EVENTUALLY(uses(1, "rdma"));
    sleep(2);
    job->notes[0] = true;
    job_finish(job);
    cluster_stop();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest calls[] = {
        CLUSTER_TEST(every_collective_crosses_verbs_eagerly_and_by_rendezvous),
        CLUSTER_TEST(every_algorithm_crosses_verbs),
        CLUSTER_TEST(a_large_allreduce_copies_nothing_and_its_repeat_registers_nothing),
    };
    const struct CMUnitTest faults[] = {
        CLUSTER_TEST(a_killed_rank_is_named_and_its_job_leaves_nothing_pinned),
        CLUSTER_TEST(a_job_outlives_killed_and_restarted_daemons),
        cmocka_unit_test_teardown(a_job_that_loses_rdma_goes_on_over_tcp_and_takes_it_back, unblock),
        cmocka_unit_test_teardown(no_read_lands_in_an_output_after_its_call_has_failed, unblock),
    };
    if (argc == 2 && strcmp(argv[1], "faults") == 0)
        return cmocka_run_group_tests(faults, NULL, NULL);
    return cmocka_run_group_tests(calls, NULL, NULL);
}
