/* The simulation's daemons. This takes the place of daemon/group/recovery.c and the data thread's loop. */
#include <setjmp.h>
#include <sys/mman.h>

#include "daemon/algorithms/choice.h"
#include "daemon/transport/links/rails_state.h"
#include "tests/resume/world.h"

static struct rails no_rails;
/* All daemons share it, so a buffer holds another's stale data. */
static struct staging_buffer_pool pool;

static struct {
    uint64_t points_left; /* 0 for none */
    bool is_armed;
    jmp_buf landing;
} crash;

void nodes_crash_within(uint64_t points)
{
    crash.points_left = points;
}

static void pass_crash_point(void)
{
    if (crash.is_armed && crash.points_left && --crash.points_left == 0)
        longjmp(crash.landing, 1);
}

/* The linker redirects the daemon's calls of these functions here. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
#define CRASH_POINT(name, parameters, arguments) \
    void __real_##name parameters; \
    void __wrap_##name parameters; \
    void __wrap_##name parameters \
    { \
        pass_crash_point(); \
        __real_##name arguments; \
        pass_crash_point(); \
    }

CRASH_POINT(shm_wake, (const struct group_shm *shm), (shm))
CRASH_POINT(shm_end_writing, (const struct group_shm *shm), (shm))
CRASH_POINT(members_end_writing, (const struct members *members, uint64_t fragment), (members, fragment))
CRASH_POINT(members_complete,
            (const struct members *members, uint64_t number, const struct sig_check *sig_check,
             int64_t first_post),
            (members, number, sig_check, first_post))
CRASH_POINT(redo_log_put_call,
            (struct redo_log * log, uint64_t number, const struct agreement_msg *msg, size_t capacity),
            (log, number, msg, capacity))
CRASH_POINT(redo_log_put_verdict, (struct redo_log * log, uint64_t number, const struct sig_check *verdict),
            (log, number, verdict))
/* NOLINTEND(bugprone-reserved-identifier) */

static void send_message(void *context, uint32_t to, Pb__Resume *message)
{
    const struct sim_node *node = context;
    network_send_control(node->index, to, message);
}

static void stop(void *context, uint32_t epoch)
{
    struct sim_node *node = context;
    node->stopping_for = epoch;
}

static void start(void *context, const Pb__Resume *message)
{
    struct sim_node *node = context;

    for (size_t i = 0; i < message->n_moves; i++)
        node->known[message->moves[i]->group_node] = message->moves[i]->incarnation;
    runner_start(node->runner, (struct position){message->call, message->fragment});
}

static void ignore_progress(UNUSED struct group_net *net)
{
}

static void ignore_route(UNUSED struct group_net *net, UNUSED uint32_t peer)
{
}

static void start_daemon(struct sim_node *node)
{
    const struct node_table table = {
        .version = &(struct node_table_version){.by_name = &(struct node_entry *){NULL}}};
    struct regions *regions[SIM_RANKS_MAX];

    for (size_t i = 0; i < LENGTH(regions); i++)
        regions[i] = ranks_regions();
    if (runner_new(&table, world.formation, &node->shm, account_get(&world.accounts, 1), regions,
                   node->log_fd, &node->runner) < 0)
        sim_fail("cannot make a runner");

    struct group_net *net = &node->runner->net;
    node->runner->pipeline.call.pool = &pool;
    net->rails = &no_rails;
    net->on_progress = ignore_progress;
    net->on_route_open = ignore_route;
    for (uint32_t peer = 0; peer < world.node_count; peer++) {
        net->peers[peer].node = peer;
        node->known[peer] = 1;
    }
    node->resume = (struct resume){{node, send_message, stop, start},
                                   node->index,
                                   world.node_count,
                                   agreement_radix(world.formation->tuning, world.node_count),
                                   .next_epoch = (uint32_t)sim_draw(&world.chance, UINT32_MAX)};
    node->is_up = true;
    node->incarnation++;
    node->stopping_for = 0;
    node->has_reported_finish = node->has_route_failure = false;
}

static void free_daemon(struct sim_node *node)
{
    if (node->runner)
        runner_detach(node->runner);
    runner_free(TAKE(node->runner));
    resume_cleanup(&node->resume);
}

void node_open(struct sim_node *node, uint32_t index)
{
    const Pb__GroupNode *own = world.formation->group_nodes[index];
    const char *names[SIM_NODES_MAX] = {"a", "b", "c", "d", "e"};
    struct member_info members[SIM_RANKS_MAX] = {0};
    const struct shm_header header = {.size = world.rank_count,
                                      .members = (uint32_t)own->n_ranks,
                                      .nodes = world.node_count,
                                      .node = index,
                                      .cpus = 1,
                                      .lending = world.node_count > 1,
                                      .calls_in_flight = CALLS_IN_FLIGHT};

    *node = (struct sim_node){.index = index, .log_fd = memfd_create("log", 0)};
    for (size_t i = 0; i < own->n_ranks; i++)
        members[i].rank = own->ranks[i];
    CLEANUP(close) const int fd = shm_create(&node->shm, &header, members, names);
    if (fd < 0 || ftruncate(node->log_fd, REDO_LOG_FILE_BYTES) < 0)
        sim_fail("cannot make a node's memory");
    for (uint32_t i = 0; i < own->n_ranks; i++)
        rank_open(&world.ranks[own->ranks[i]], node, own->ranks[i], i);
    start_daemon(node);
}

void node_close(struct sim_node *node)
{
    crash.points_left = 0;
    free_daemon(node);
    shm_detach(&node->shm);
    close(node->log_fd);
}

void node_crash(struct sim_node *node)
{
    if (!node->is_up)
        return;
    node->is_up = false;
    network_lose_daemon(node->index);
    free_daemon(node);
}

void node_restart(struct sim_node *node)
{
    if (node->has_removed) {
        node->is_up = true;
        return;
    }
    start_daemon(node);
    runner_inherit(node->runner);
    node->move = (Pb__Move){PB_BASE(move), .group_node = node->index, .incarnation = node->incarnation};
    node->resume.move = &node->move;
    resume_request(&node->resume);
}

/* The first node whose ranks have made all their calls closes the group for all. */
static bool is_closing(void)
{
    for (uint32_t i = 0; i < world.node_count; i++)
        if (world.nodes[i].has_left)
            return true;
    return false;
}

static bool do_main_threads_work(struct sim_node *node)
{
    struct runner *runner = node->runner;

    if (is_closing() && runner->broken_from == UINT64_MAX) {
        runner_fail(runner, world.call_count + 1, PB__STATUS__RANK_LOST, "a rank has left");
    } else if (runner_has_finished(runner) && !node->has_reported_finish) {
        node->has_reported_finish = true;
        resume_note_finished(&node->resume);
    } else if (node->has_route_failure) {
        node->has_route_failure = false;
        resume_request(&node->resume);
    } else if (node->resume.state == RESUME_ENDED && node->has_left && runner_stop(runner)) {
        free_daemon(node);
        node->has_removed = true;
    } else if (node->stopping_for && runner_stop(runner)) {
        const uint32_t epoch = node->stopping_for;
        node->stopping_for = 0;
        node->has_route_failure = false;
        resume_note_stopped(&node->resume, epoch, runner_reset(runner, epoch));
    } else {
        return false;
    }
    return true;
}

static bool run_runner(struct sim_node *node)
{
    if (setjmp(crash.landing)) {
        crash.is_armed = false;
        node_crash(node);
        return true;
    }
    crash.is_armed = true;
    const bool moved = runner_progress(node->runner);
    if (!moved)
        runner_idle(node->runner);
    crash.is_armed = false;

    if (node->runner->net.halt)
        sim_fail("node %u has halted in call %llu, for reason %d", node->index,
                 (unsigned long long)node->runner->call, node->runner->net.halt);
    return moved;
}

bool node_step(struct sim_node *node)
{
    if (!node->runner)
        return false;
    if (sim_draw(&world.chance, 2))
        return do_main_threads_work(node) || run_runner(node);
    return run_runner(node) || (node->runner && do_main_threads_work(node));
}

void node_take_control(struct sim_node *node, uint32_t from, const Pb__Resume *message)
{
    const bool is_end = message->kind == PB__RESUME__KIND__ENDED;

    if (node->has_removed && !is_end)
        network_send_control(node->index, from,
                             &(Pb__Resume){PB_BASE(resume), .kind = PB__RESUME__KIND__ENDED});
    if (!node->runner)
        return;
    if (is_end && node->runner->completed < world.call_count)
        sim_fail("the group has ended before node %u has finished", node->index);
    if (resume_take(&node->resume, from, message) < 0)
        sim_fail("out of memory");
}

void node_take_packet(struct sim_node *node, uint32_t from, const struct packet_header *header,
                      const struct packet *packet)
{
    static struct link links[SIM_NODES_MAX];
    if (!node->runner)
        return;

    /* The runner takes and drops references to it. */
    links[from].key.node = from;
    links[from].holders = MAX(links[from].holders, 1);
    if (setjmp(crash.landing)) {
        crash.is_armed = false;
        return node_crash(node);
    }
    crash.is_armed = true;
    runner_receive(node->runner, &links[from], header, packet);
    crash.is_armed = false;
}

void node_repeat(struct sim_node *node)
{
    if (node->runner)
        resume_repeat(&node->resume);
}
