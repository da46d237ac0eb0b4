/* A deterministic simulation of one group on several nodes, for the resume protocol.
 *
 * Each node has the daemon's real runner, redo log and resume protocol, on a real shared segment. Its ranks
 * do their work with the library's real steps from proto/local. The network, the threads and time are
 * simulated: a seeded generator picks which of them takes the next step, so each seed gives one run. */
#pragma once

#include "daemon/engine/op/runner.h"
#include "daemon/group/resume.h"
#include "proto/local/member.h"

#define SIM_NODES_MAX 5
#define SIM_RANKS_MAX 12
#define SIM_CALLS_MAX 400
/* Each rank has this many sets of buffers, and so may have as many calls under way. */
#define SIM_SETS 2
#define SIM_BUFFER_BYTES (2 * MIB)

/* Prints the seed and the message, and ends the process. */
_Noreturn PRINTF(1) void sim_fail(const char *format, ...);

/* Returns a number below `limit`, and advances the generator. */
uint64_t sim_draw(uint64_t *state, uint64_t limit);

struct sim_call {
    enum collective collective;
    enum type type;
    enum op op;
    uint32_t root;
    uint64_t count; /* the most elements in a block */
    uint64_t seed; /* of its data, of its v form's counts, and of each rank's kind of memory */
    int odd_rank; /* passes a wrong count; -1 for none */
};

/* What a rank has posted and not retired. */
struct sim_request {
    struct signature signature;
    struct blocks blocks[SIDES];
    struct extent extents[SIDES][SIM_RANKS_MAX];
    uint8_t *buffers[SIDES];
    bool in_regions, has_begun;
    struct path path;
};

struct sim_rank {
    struct sim_node *node;
    uint32_t rank;
    struct member_work work;
    uint64_t posted, retired;
    struct sim_request requests[SIM_SETS];
    uint64_t results[SIM_CALLS_MAX]; /* a hash of each call's output or error */
};

struct sim_node {
    uint32_t index;
    struct group_shm shm;
    int log_fd;
    bool has_left; /* its ranks have made all their calls */

    /* The daemon. A crash discards these. */
    bool is_up, has_removed;
    uint64_t incarnation;
    uint64_t known[SIM_NODES_MAX]; /* the incarnations that it dials */
    struct runner *runner;
    struct resume resume;
    Pb__Move move;
    uint32_t stopping_for; /* an epoch, or 0 */
    bool has_reported_finish, has_route_failure;
};

struct world {
    uint64_t seed, chance; /* the second is the generator that schedules the steps */
    uint32_t node_count, rank_count, call_count;
    struct sim_node nodes[SIM_NODES_MAX];
    struct sim_rank ranks[SIM_RANKS_MAX];
    struct sim_call calls[SIM_CALLS_MAX];
    const Pb__Formation *formation;
    struct accounts accounts;
    uint64_t steps; /* the simulation's clock */
};

extern struct world world;

/* ranks.c */

/* Draws the calls. */
void calls_draw(uint64_t *state);
/* Returns the regions in which all ranks have their buffers. They last as long as the process. */
struct regions *ranks_regions(void);
void rank_open(struct sim_rank *rank, struct sim_node *node, uint32_t number, uint32_t member);
void rank_close(struct sim_rank *rank);
/* Posts, works on or retires a call. Returns true if it did anything. */
bool rank_step(struct sim_rank *rank);

/* network.c */

/* Queues a control message. Those between two nodes arrive in order. */
void network_send_control(uint32_t from, uint32_t to, const Pb__Resume *message);
/* Delivers or sends one thing. Returns false if nothing can be. */
bool network_step(void);
/* Loses what is under way between two nodes. With `control`, that is their messages, and otherwise their
 * packets. */
void network_reset(uint32_t a, uint32_t b, bool control);
/* Loses all that a node's daemon has not yet sent, and perhaps the rest. */
void network_lose_daemon(uint32_t node);
/* Holds everything between two nodes until the clock reaches `until`. */
void network_partition(uint32_t a, uint32_t b, uint64_t until);
/* Drops everything. */
void network_clear(void);

/* nodes.c */

void node_open(struct sim_node *node, uint32_t index);
void node_close(struct sim_node *node);
/* Has the daemon do one piece of work. Returns true if it did anything. */
bool node_step(struct sim_node *node);
void node_take_control(struct sim_node *node, uint32_t from, const Pb__Resume *message);
void node_take_packet(struct sim_node *node, uint32_t from, const struct packet_header *header,
                      const struct packet *packet);
/* Repeats the messages that have not been answered. */
void node_repeat(struct sim_node *node);
void node_crash(struct sim_node *node);
void node_restart(struct sim_node *node);
/* Makes a daemon crash in the middle of its work, at the `points`-th place from now where it touches shared
 * memory. */
void nodes_crash_within(uint64_t points);
