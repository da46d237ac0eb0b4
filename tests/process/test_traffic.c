/* What crosses the network follows the nodes, not the ranks. */
#include "tests/harness/sample.h"

#define NODES 3
/* Of the largest buffer, however many ranks share it. */
#define BYTES (3 * MIB)
/* Longer than a daemon takes to bring its figures up to date. */
#define REPORT_MICROSECONDS 300000

static uint64_t bytes_sent(void)
{
    uint64_t total = 0;
    for (int node = 0; node < cluster.size; node++) {
        CLEANUP(message_free) Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_PEERS);
        for (size_t peer = 0; peer < reply->peers->n_peers; peer++)
            for (size_t link = 0; link < reply->peers->peers[peer]->n_links; link++)
                total += reply->peers->peers[peer]->links[link]->sent_bytes;
    }
    return total;
}

static void make_one_call(struct rank *rank)
{
    const enum function function = *(const enum function *)rank->argument;
    const size_t blocks = function == ALLGATHER || function == REDUCE_SCATTER ? (size_t)rank->size : 1;
    const struct call_spec spec = {function, BYTES / sizeof(uint32_t) / blocks, .root = 1};
    CHECK_OK(sample_run(rank, spec, (struct call_mode){.blocking = true}));
}

/* No algorithm can do with less than one buffer for each node but one. */
static uint64_t cost_of(const char *layout, enum function function)
{
    const uint64_t before = bytes_sent();
    job_finish(job_start(layout, make_one_call, &function));
    EVENTUALLY(bytes_sent() - before >= (NODES - 1) * BYTES);

    uint64_t after;
    do {
        after = bytes_sent();
        usleep(REPORT_MICROSECONDS);
    } while (bytes_sent() != after);
    return after - before;
}

TEST(bytes_sent_do_not_grow_with_the_ranks_on_a_node)
{
    const enum function large[] = {ALLGATHER, BCAST, ALLREDUCE, REDUCE_SCATTER};
    cluster_start((struct cluster_options){.nodes = NODES});
    for (size_t i = 0; i < LENGTH(large); i++) {
        const uint64_t few = cost_of("012", large[i]), many = cost_of("012012012012012012012012", large[i]);
        fprintf(stderr, "%s: %ju bytes for 1 rank a node, %ju for 8\n", functions[large[i]].name,
                (uintmax_t)few, (uintmax_t)many);
        assert_in_range(many, few - few / 20, few + few / 20);
    }
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {CLUSTER_TEST(bytes_sent_do_not_grow_with_the_ranks_on_a_node)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
