/* What one daemon holds for a group in a cluster of any size. */
#include "tests/simulation/replica.h"

#include <malloc.h>

#include "daemon/config/file/load.h"
#include "daemon/join/gathering.h"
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

/* As its receiver has it. */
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
    CLEANUP(free) Pb__Joiner *joiners = calloc(layout.members, sizeof(*joiners));
    CLEANUP(free) Pb__Joiner **list = calloc(layout.members, sizeof(*list));
    for (uint32_t i = 0; i < layout.members; i++) {
        pb__joiner__init(list[i] = &joiners[i]);
        joiners[i].ticket = 100000 + i;
        joiners[i].rank = node * layout.members + i;
        joiners[i].size = layout.nodes * layout.members;
        joiners[i].pid = 1000000 + i;
    }

    char host[32];
    snprintf(host, sizeof(host), "node%04u", node);
    Pb__Address *rail =
        &(Pb__Address){PROTOBUF_C_MESSAGE_INIT(&pb__address__descriptor), "10.100.100.100", 7411};
    Pb__Worker worker = {PROTOBUF_C_MESSAGE_INIT(&pb__worker__descriptor), .n_rails = 1, .rails = &rail};
    Pb__Party party = {PROTOBUF_C_MESSAGE_INIT(&pb__party__descriptor), host, UINT64_MAX, .worker = &worker};
    Pb__Offer offer = group_name_offer(name, &party);
    offer.joiners = list;
    offer.n_joiners = layout.members;

    Pb__Notice notice = PB__NOTICE__INIT;
    notice.kind_case = PB__NOTICE__KIND_OFFER;
    notice.offer = &offer;
    return transmit(&notice.base, bytes);
}

/* The home's part. */
static void form(struct replica *replica, struct layout layout)
{
    struct rendezvous *rendezvous = &replica->rendezvous;
    const size_t before = heap_bytes();
    struct gathering gathering = {.name = group_name_of(1000, "simulated", 0)};
    CLEANUP(free) struct entry *entries = calloc(layout.nodes, sizeof(*entries));

    for (uint32_t node = 0; node < layout.nodes; node++) {
        struct entry *entry = &entries[node];
        entry->node = node;
        HASH_ADD(hh, gathering.entries, node, sizeof(node), entry);
        gathering_replace(&gathering, entry,
                          make_offer(&gathering.name, layout, node, &rendezvous->offer_bytes));
        for (uint32_t i = 0; i < layout.members; i++)
            assert_int_equal(gathering_seat(&gathering, entry, i), 0);
    }

    CLEANUP(draft) struct draft draft = {0};
    assert_int_equal(draft_write(&draft, &gathering), 0);
    rendezvous->home_memory = heap_bytes() - before;
    draft.formation.tuning = &replica->config->tuning;
    replica->formation = transmit(&draft.formation.base, &rendezvous->formation_bytes);

    for (uint32_t node = 0; node < layout.nodes; node++)
        gathering_replace(&gathering, &entries[node], NULL);
    gathering_clear(&gathering, 0);
    HASH_CLEAR(hh, gathering.entries);
}

static void measure_tree(struct rendezvous *rendezvous, uint32_t nodes, uint32_t radix)
{
    CLEANUP(free) uint32_t *hops = calloc(nodes, sizeof(*hops)), *copies = calloc(nodes, sizeof(*copies));

    for (uint32_t node = 0; node < nodes; node++) {
        const struct knomial knomial = knomial_of(nodes, radix, node);
        const uint32_t parent = knomial_parent(nodes, radix, node);
        uint32_t neighbours[NEIGHBOURS_MAX];
        const uint32_t count = knomial_neighbours(&knomial, neighbours);

        rendezvous->neighbours = MAX(rendezvous->neighbours, count);
        if (node == 0)
            continue;
        assert_in_range(parent, 0, node - 1);
        hops[node] = hops[parent] + 1;
        copies[parent]++;
        rendezvous->hops = MAX(rendezvous->hops, hops[node]);
        rendezvous->copies = MAX(rendezvous->copies, copies[parent]);
    }
}

static void make_board(struct replica *replica)
{
    const Pb__Formation *formation = replica->formation;
    const uint32_t count = (uint32_t)formation->parties[0]->n_ranks;
    CLEANUP(free) struct member_facts *members = calloc(count, sizeof(*members));
    CLEANUP(free) const char **names = calloc(formation->n_parties, sizeof(*names));
    for (uint32_t i = 0; i < count; i++)
        members[i].rank = formation->parties[0]->ranks[i];
    for (size_t i = 0; i < formation->n_parties; i++)
        names[i] = formation->parties[i]->node;

    const struct board_facts facts = {
        .size = formation->size, .members = count, .nodes = (uint32_t)formation->n_parties, .cpus = count};
    CLEANUP(close) const int fd = board_create(&replica->board, &facts, members, names);
    assert_true(fd >= 0);
}

/* One region serves all members, and is charged to another user. */
static void make_runner(struct replica *replica)
{
    static struct rails no_rails;
    const struct roll roll = {.edition = &(struct edition){.by_name = &(struct enrolled *){NULL}}};
    int fd = memfd_sealed("simulated", REGION_BYTES);
    replica->regions = regions_new(account_get(&replica->accounts, 0));
    assert_int_equal(regions_add(replica->regions, REGION_ID, &fd, &(enum resource){0}), 0);

    CLEANUP(free) struct regions **regions = calloc(replica->board.facts.members, sizeof(*regions));
    for (uint32_t i = 0; i < replica->board.facts.members; i++)
        regions[i] = replica->regions;
    assert_int_equal(runner_new(&roll, replica->formation, &replica->board,
                                account_get(&replica->accounts, replica->formation->uid), regions,
                                &replica->runner),
                     0);
    replica->pool.rails = &no_rails;
    replica->runner->pipeline.pool = &replica->pool;
}

void replica_open(struct replica *replica, struct layout layout)
{
    char error[CONFIG_ERROR_BYTES];
    *replica = (struct replica){0};
    assert_int_equal(config_load("/dev/null", &replica->config, error), 0);

    const size_t before = heap_bytes();
    form(replica, layout);
    make_board(replica);
    make_runner(replica);
    replica->rendezvous.memory = heap_bytes() - before + replica->runner->agreement.memory_bytes;
    measure_tree(&replica->rendezvous, layout.nodes, replica->runner->agreement.radix);
}

void replica_close(struct replica *replica)
{
    pipeline_end(&replica->runner->pipeline);
    runner_free(replica->runner);
    slab_pool_forget(&replica->pool);
    regions_put(replica->regions);
    board_close(&replica->board);
    message_free(replica->formation);
    accounts_free(&replica->accounts);
    config_free(replica->config);
}

static void post_everywhere(const struct board *board, enum collective collective, uint64_t count)
{
    const place start = (place)REGION_ID << PLACE_OFFSET_BITS;
    for (uint32_t member = 0; member < board->facts.members; member++) {
        struct slot *slot = board_slot(board, member, 1);
        slot->signature = signature_make(collective, count, TYPE_FLOAT32, OP_SUM, 0, board->facts.size);
        slot->places[INPUT] = slot->places[OUTPUT] = start;
        slot->summons = true;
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

static void add_exchange(struct expense *expense, const struct problem *problem, double times, uint32_t radix)
{
    struct graph graph;
    graph_open(&graph, problem);
    const struct cost cost = measure(&graph).cost;
    expense->rounds += cost.rounds;
    expense->messages += times * cost.messages;
    expense->bytes += times * cost.bytes;
    expense->peers = most_peers(&graph, radix);
    graph_close(&graph);
}

/* The last segment may be smaller. */
static struct problem problem_of(const struct lane *lane, enum collective collective)
{
    const struct shape *shape = &lane->shape;
    return (struct problem){
        lane->algorithm,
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

struct expense replica_call(struct replica *replica, enum collective collective, uint64_t count)
{
    struct runner *runner = replica->runner;
    const uint32_t radix = runner->agreement.radix;
    const size_t before = heap_bytes();

    post_everywhere(&replica->board, collective, count);
    const struct verdict verdict = posts_read(&runner->members, 1);
    assert_true(verdict_agreed(&verdict));
    runner->plan = plan_make(&runner->planner, &runner->members, NULL);
    if (!runner->plan.rides)
        pipeline_begin(&runner->pipeline, &runner->plan);
    assert_false(runner->wire.out_of_memory);

    const size_t riding_bytes = runner->plan.rides ? runner->planner.last[collective].demand.total : 0;
    const struct problem agreement = {&allreduce_knomial, COLLECTIVE_ALLREDUCE,
                                      runner->wire.size,  .radix = radix,
                                      .element_bytes = 1, .count = sizeof(struct ballot) + riding_bytes};
    struct expense expense = {
        (runner->plan.rides ? &riding : runner->plan.choice.algorithm)->name,
        runner->plan.segments,
        .memory = heap_bytes() - before + runner->wire.account->used[RESOURCE_MEMORY],
    };
    add_exchange(&expense, &agreement, 1, radix);
    if (!runner->plan.rides) {
        const struct problem segment = problem_of(runner->pipeline.lanes[0], collective);
        add_exchange(&expense, &segment, (double)expense.segments, radix);
    }
    return expense;
}
