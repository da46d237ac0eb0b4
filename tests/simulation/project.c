/* project [NODES RANKS]: prints what a group and its calls cost the busiest daemon of a simulated cluster. */
#include <err.h>

#include "proto/base/quantity.h"
#include "tests/simulation/replica.h"

static const struct sample {
    enum collective collective;
    uint64_t block_bytes;
} samples[] = {
    {COLLECTIVE_ALLREDUCE, 8}, {COLLECTIVE_ALLREDUCE, MIB}, {COLLECTIVE_ALLREDUCE, 256 * MIB},
    {COLLECTIVE_BCAST, MIB},   {COLLECTIVE_ALLGATHER, 8},   {COLLECTIVE_REDUCE_SCATTER, KIB},
    {COLLECTIVE_SCAN, 8},      {COLLECTIVE_ALLTOALL, 8},
};

static double megabytes(double bytes)
{
    return bytes / 1e6;
}

static void print_join_cost(struct layout layout)
{
    struct replica replica;
    replica_open(&replica, layout);
    const struct join_cost *found = &replica.join_cost;

    printf("%u nodes x %u ranks\n\n", layout.nodes, layout.members);
    printf("an offer                    %zu bytes\n", found->offer_bytes);
    printf("the coordinator's memory    %.1f MB\n", megabytes((double)found->coordinator_memory));
    printf("the Formation               %.2f MB\n", megabytes((double)found->formation_bytes));
    printf("its hops to the last node   %u\n", found->hops);
    printf("copies passed on by a node  %u\n", found->copies);
    printf("neighbours of a node        %u\n", found->neighbours);
    printf("the group's memory          %.1f MB\n\n", megabytes((double)found->memory));
    replica_close(&replica);
}

static void print_call(struct layout layout, const struct sample *sample)
{
    struct replica replica;
    char size[QUANTITY_BYTES];
    replica_open(&replica, layout);
    const struct call_cost call_cost =
        replica_call(&replica, sample->collective, sample->block_bytes / sizeof(float));

    format_size(sample->block_bytes, size);
    printf("%-15s %5s  %-18s %8ju %7.0f %9.0f %9.3f %6u %10.1f\n", collective_name(sample->collective), size,
           call_cost.algorithm, (uintmax_t)MAX(call_cost.segments, 1), call_cost.rounds, call_cost.messages,
           megabytes(call_cost.bytes), call_cost.peers, megabytes((double)call_cost.memory));
    fflush(stdout);
    replica_close(&replica);
}

int main(int argc, char **argv)
{
    struct layout layout = {4096, 64};
    if (argc == 3)
        layout = (struct layout){(uint32_t)strtoul(argv[1], NULL, 10), (uint32_t)strtoul(argv[2], NULL, 10)};
    if ((argc != 1 && argc != 3) || layout.nodes < 2 || layout.nodes > NODES_MAX || !layout.members ||
        layout.members > MIN(MEMBERS_MAX, GROUP_SIZE_MAX / layout.nodes))
        errx(2, "takes NODES and RANKS on each: 2 to %d nodes, and up to %d ranks in all; by default 4096 64",
             NODES_MAX, GROUP_SIZE_MAX);

    print_join_cost(layout);
    printf("%-15s %5s  %-18s %8s %7s %9s %9s %6s %10s\n", "call", "block", "algorithm", "segments", "rounds",
           "messages", "sent, MB", "peers", "memory, MB");
    for (size_t i = 0; i < LENGTH(samples); i++)
        print_call(layout, &samples[i]);
    return 0;
}
