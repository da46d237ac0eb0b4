/* What one daemon holds for a group in a cluster of any size. */
#include "tests/simulation/replica.h"

#include <malloc.h>

#include "daemon/config/file/load.h"
#include "daemon/join/join_table.h"
#include "daemon/transport/links/rails_state.h"
#include "proto/base/memfd.h"
#include "proto/socket/channel.h"

/* Never touched, so it costs nothing. */
#define REGION_BYTES (64 * GIB)
#define REGION_ID 1

static size_t heap_bytes(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* Returns the message as its receiver would have it. */
static void *transmit(const ProtobufCMessage *message, size_t *bytes)
{
    *bytes = protobuf_c_message_get_packed_size(message);
    CLEANUP(free) uint8_t *packed = malloc(*bytes);
    protobuf_c_message_pack(message, packed);
    return protobuf_c_message_unpack(message->descriptor, NULL, *bytes, packed);
}

static Pb__Notice *make_offer(const struct group_name *name, struct layout layout, uint32_t node,
                              size_t *bytes)
{
    CLEANUP(free) Pb__JoiningRank *joining_ranks = calloc(layout.members, sizeof(*joining_ranks));
    CLEANUP(free) Pb__JoiningRank **list = calloc(layout.members, sizeof(*list));
    for (uint32_t i = 0; i < layout.members; i++) {
        pb__joining_rank__init(list[i] = &joining_ranks[i]);
        joining_ranks[i].ticket = 100000 + i;
        joining_ranks[i].rank = node * layout.members + i;
        joining_ranks[i].size = layout.nodes * layout.members;
        joining_ranks[i].pid = 1000000 + i;
    }

    char host[32];
    snprintf(host, sizeof(host), "node%04u", node);
    Pb__Address *rail =
        &(Pb__Address){PROTOBUF_C_MESSAGE_INIT(&pb__address__descriptor), "10.100.100.100", 7411};
    Pb__Worker worker = {PROTOBUF_C_MESSAGE_INIT(&pb__worker__descriptor), .n_rails = 1, .rails = &rail};
    Pb__GroupNode group_node = {PROTOBUF_C_MESSAGE_INIT(&pb__group_node__descriptor), host, UINT64_MAX,
                                .worker = &worker};
    Pb__Offer offer = group_name_offer(name, &group_node);
    offer.joining_ranks = list;
    offer.n_joining_ranks = layout.members;

    Pb__Notice notice = PB__NOTICE__INIT;
    notice.kind_case = PB__NOTICE__KIND_OFFER;
    notice.offer = &offer;
    return transmit(&notice.base, bytes);
}

/* The coordinator's part. */
static void form(struct replica *replica, struct layout layout)
{
    struct join_cost *join_cost = &replica->join_cost;
    const size_t before = heap_bytes();
    struct join_table join_table = {.name = group_name_of(1000, "simulated", 0)};
    CLEANUP(free) struct entry *entries = calloc(layout.nodes, sizeof(*entries));

    for (uint32_t node = 0; node < layout.nodes; node++) {
        struct entry *entry = &entries[node];
        entry->node = node;
        HASH_ADD(hh, join_table.entries, node, sizeof(node), entry);
        join_table_replace(&join_table, entry,
                           make_offer(&join_table.name, layout, node, &join_cost->offer_bytes));
        for (uint32_t i = 0; i < layout.members; i++)
            assert_int_equal(join_table_admit(&join_table, entry, i), 0);
    }

    CLEANUP(formation_buffer) struct formation_buffer formation_buffer = {0};
    assert_int_equal(formation_buffer_fill(&formation_buffer, &join_table), 0);
    join_cost->coordinator_memory = heap_bytes() - before;
    formation_buffer.formation.tuning = &replica->config->tuning;
    replica->formation = transmit(&formation_buffer.formation.base, &join_cost->formation_bytes);

    for (uint32_t node = 0; node < layout.nodes; node++)
        join_table_replace(&join_table, &entries[node], NULL);
    join_table_clear(&join_table, 0);
    HASH_CLEAR(hh, join_table.entries);
}

static void measure_tree(struct join_cost *join_cost, uint32_t nodes, uint32_t radix)
{
    CLEANUP(free) uint32_t *hops = calloc(nodes, sizeof(*hops)), *copies = calloc(nodes, sizeof(*copies));

    for (uint32_t node = 0; node < nodes; node++) {
        const struct knomial knomial = knomial_of(nodes, radix, node);
        const uint32_t parent = knomial_parent(nodes, radix, node);
        uint32_t neighbours[NEIGHBOURS_MAX];
        const uint32_t count = knomial_neighbours(&knomial, neighbours);

        join_cost->neighbours = MAX(join_cost->neighbours, count);
        if (node == 0)
            continue;
        assert_in_range(parent, 0, node - 1);
        hops[node] = hops[parent] + 1;
        copies[parent]++;
        join_cost->hops = MAX(join_cost->hops, hops[node]);
        join_cost->copies = MAX(join_cost->copies, copies[parent]);
    }
}

static void make_shm(struct replica *replica)
{
    const Pb__Formation *formation = replica->formation;
    const uint32_t count = (uint32_t)formation->group_nodes[0]->n_ranks;
    CLEANUP(free) struct member_info *members = calloc(count, sizeof(*members));
    CLEANUP(free) const char **names = calloc(formation->n_group_nodes, sizeof(*names));
    for (uint32_t i = 0; i < count; i++)
        members[i].rank = formation->group_nodes[0]->ranks[i];
    for (size_t i = 0; i < formation->n_group_nodes; i++)
        names[i] = formation->group_nodes[i]->node;

    const struct shm_header header = {.size = formation->size,
                                      .members = count,
                                      .nodes = (uint32_t)formation->n_group_nodes,
                                      .cpus = count};
    CLEANUP(close) const int fd = shm_create(&replica->shm, &header, members, names);
    assert_true(fd >= 0);
}

/* One region serves all members, and is charged to another user. */
static void make_runner(struct replica *replica)
{
    const struct node_table node_table = {
        .version = &(struct node_table_version){.by_name = &(struct node_entry *){NULL}}};
    int fd = memfd_sealed("simulated", REGION_BYTES);
    replica->regions = regions_new(account_get(&replica->accounts, 0));
    assert_int_equal(regions_add(replica->regions, REGION_ID, &fd, &(enum resource){0}), 0);

    CLEANUP(free) struct regions **regions = calloc(replica->shm.header.members, sizeof(*regions));
    for (uint32_t i = 0; i < replica->shm.header.members; i++)
        regions[i] = replica->regions;
    assert_int_equal(runner_new(&node_table, replica->formation, &replica->shm,
                                account_get(&replica->accounts, replica->formation->uid), regions, -1,
                                &replica->runner),
                     0);
    replica->runner->pipeline.call.pool = &replica->pool;
}

void replica_open(struct replica *replica, struct layout layout)
{
    char error[CONFIG_ERROR_BYTES];
    *replica = (struct replica){0};
    assert_int_equal(config_load("/dev/null", &replica->config, error), 0);

    const size_t before = heap_bytes();
    form(replica, layout);
    make_shm(replica);
    make_runner(replica);
    replica->join_cost.memory = heap_bytes() - before;
    measure_tree(&replica->join_cost, layout.nodes, replica->runner->agreement.radix);
}

void replica_close(struct replica *replica)
{
    pipeline_end(&replica->runner->pipeline);
    runner_free(replica->runner);
    staging_buffer_pool_forget(&replica->pool);
    regions_put(replica->regions);
    shm_detach(&replica->shm);
    message_free(replica->formation);
    accounts_free(&replica->accounts);
    config_free(replica->config);
}

static void post_everywhere(const struct group_shm *shm, enum collective collective, uint64_t count)
{
    const place start = (place)REGION_ID << PLACE_OFFSET_BITS;
    for (uint32_t member = 0; member < shm->header.members; member++) {
        struct slot *slot = shm_slot(shm, member, 1);
        slot->signature = signature_make(collective, count, TYPE_FLOAT32, OP_SUM, 0, shm->header.size);
        slot->places[INPUT] = slot->places[OUTPUT] = start;
        slot->needs_daemon = true;
        slot->call = 1;
    }
}

static uint32_t most_peers(const struct graph *graph, uint32_t agreement_radix)
{
    const uint32_t nodes = graph->problem->size;
    uint32_t most = 0;

    for (uint32_t node = 0; node < nodes; node++) {
        const struct schedule *schedule = &graph->nodes[node].schedule;
        const struct knomial knomial = knomial_of(nodes, agreement_radix, node);
        CLEANUP(free) bool *met = calloc(nodes, sizeof(*met));
        uint32_t neighbours[NEIGHBOURS_MAX], count = knomial_neighbours(&knomial, neighbours);

        for (uint32_t i = 0; i < count; i++)
            met[neighbours[i]] = true;
        for (uint32_t i = 0; i < schedule->contact_count; i++) {
            count += !met[schedule->contacts[i].peer];
            met[schedule->contacts[i].peer] = true;
        }
        most = MAX(most, count);
    }
    return most;
}

static void add_exchange(struct call_cost *call_cost, const struct problem *problem, double times,
                         uint32_t radix)
{
    struct graph graph;
    graph_open(&graph, problem);
    const struct cost cost = measure(&graph).cost;
    call_cost->rounds += cost.rounds;
    call_cost->messages += times * cost.messages;
    call_cost->bytes += times * cost.bytes;
    call_cost->peers = most_peers(&graph, radix);
    graph_close(&graph);
}

/* The last segment may be smaller. */
static struct problem problem_of(const struct pipeline_slot *pipeline_slot, enum collective collective)
{
    const struct shape *shape = &pipeline_slot->shape;
    return (struct problem){
        pipeline_slot->algorithm,
        collective,
        shape->size,
        .radix = shape->radix,
        .window = shape->window,
        .runs = shape->runs,
        .element_bytes = shape->element_bytes,
        .count = shape->bounds ? shape->bounds[1] / shape->element_bytes : shape->count,
        .padded_count = shape->padded / shape->element_bytes,
    };
}

struct call_cost replica_call(struct replica *replica, enum collective collective, uint64_t count)
{
    struct runner *runner = replica->runner;
    const uint32_t radix = runner->agreement.radix;
    const size_t before = heap_bytes();

    post_everywhere(&replica->shm, collective, count);
    const struct sig_check sig_check = posts_read(&runner->members, 1);
    assert_true(sig_check_agreed(&sig_check));
    runner->plan = plan_make(&runner->planner, &runner->members, NULL);
    if (!runner->plan.piggybacks)
        pipeline_begin(&runner->pipeline, &runner->plan, 0, 0);
    assert_false(runner->net.halt);

    const size_t piggyback_bytes = runner->plan.piggybacks ? runner->planner.last[collective].sizes.total : 0;
    const struct problem agreement = {
        &allreduce_knomial, COLLECTIVE_ALLREDUCE, runner->net.size,
        .radix = radix,     .element_bytes = 1,   .count = sizeof(struct agreement_msg) + piggyback_bytes};
    struct call_cost call_cost = {
        (runner->plan.piggybacks ? &piggyback : runner->plan.choice.algorithm)->name,
        runner->plan.segments,
        .memory = heap_bytes() - before + runner->net.account->used[RESOURCE_MEMORY],
    };
    add_exchange(&call_cost, &agreement, 1, radix);
    if (!runner->plan.piggybacks) {
        const struct problem segment = problem_of(runner->pipeline.slots[0], collective);
        add_exchange(&call_cost, &segment, (double)call_cost.segments, radix);
    }
    return call_cost;
}
