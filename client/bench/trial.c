/* A trial's arguments, and the making of one call. */
#include "client/bench/trial.h"

#include <err.h>
#include <errno.h>
#include <string.h>

#include "proto/base/clock.h"
#include "proto/base/limit.h"

static void *array_new(size_t length, size_t entry_bytes)
{
    void *array = calloc(length, entry_bytes);
    if (!array)
        errx(EXIT_FAILURE, "cannot keep the arguments of a call: %s", limit_explain(errno));
    return array;
}

/* Ragged blocks are as 1 : 2 : 3 : 0, over and over. */
static size_t weight_before(size_t block)
{
    static const size_t within_four[] = {0, 1, 3, 6};
    return block / 4 * 6 + within_four[block % 4];
}

static size_t ragged_count(size_t total, size_t block, size_t blocks)
{
    const size_t weight = weight_before(blocks);
    return total * weight_before(block + 1) / weight - total * weight_before(block) / weight;
}

/* In an alltoallv each rank starts the pattern at its own number. Two ranks then trade equal blocks, as they
 * must in place, and every rank's buffers are the same size. */
static void lay_out_blocks(struct trial *trial)
{
    const size_t ranks = trial->world.size;
    const size_t shift =
        trial_has(trial, SPLIT_INPUT) && trial_has(trial, SPLIT_OUTPUT) ? trial->world.rank : 0;

    for (size_t block = 0, offset = 0; block < ranks; offset += trial->counts[block++]) {
        trial->offsets[block] = offset;
        trial->counts[block] = trial_has(trial, RAGGED)
                                   ? ragged_count(trial->count * ranks, (block + shift) % ranks, ranks)
                                   : trial->count;
    }
}

/* By MPI's rules. */
static void put_in_place(const struct trial *trial, struct turn *turn)
{
    const size_t own_block = trial->offsets[trial->world.rank] * trial->type->bytes;

    if (trial_has(trial, FROM_ROOT) && trial_has(trial, SPLIT_INPUT)) {
        turn->call.dst = COLLD_IN_PLACE;
        turn->output = turn->input + own_block;
    } else {
        const bool gathers = trial_has(trial, SPLIT_OUTPUT) && !trial_has(trial, SPLIT_INPUT);
        turn->call.src = COLLD_IN_PLACE;
        turn->input = turn->output + (gathers ? own_block : 0);
    }
}

static void turn_open(const struct trial *trial, struct turn *turn, int root)
{
    turn->input = trial->input;
    turn->output = trial->output;
    turn->call = (struct call){
        .src = trial->input,
        .dst = trial->output,
        .count = trial->counts[trial->world.rank],
        .counts = trial->counts,
        .offsets = trial->offsets,
        .type = trial->type->id,
        .op = trial->op->id,
        .root = root,
        .posted = trial->posted,
    };
    if (trial->in_place && (!trial_has(trial, ROOTED) || root == trial->world.rank))
        put_in_place(trial, turn);

    if (trial->persistent) {
        struct call preparing = turn->call;
        preparing.plan = &turn->plan;
        trial->collective->make(&preparing);
    }
}

void trial_open(struct trial *trial)
{
    trial->counts = array_new(trial->world.size, sizeof(*trial->counts));
    trial->offsets = array_new(trial->world.size, sizeof(*trial->offsets));
    lay_out_blocks(trial);

    const bool rotates = trial->root == ROTATING_ROOT;
    trial->turn_count = rotates ? trial->world.size : 1;
    trial->next_turn = 0;
    trial->turns = array_new(trial->turn_count, sizeof(*trial->turns));
    for (int i = 0; i < trial->turn_count; i++)
        turn_open(trial, &trial->turns[i], rotates ? i : trial->root);
}

void trial_close(struct trial *trial)
{
    for (int i = 0; i < trial->turn_count; i++)
        if (trial->turns[i].plan)
            backend_plans->free(trial->turns[i].plan);
    free(TAKE(trial->turns));
    free(TAKE(trial->offsets));
    free(TAKE(trial->counts));
}

/* CPU time, so that whatever takes this core away lengthens the work. Reading that clock is a system call,
 * and the inner loop keeps most of the time outside the kernel, as a real computation would. */
static void compute_for(int64_t span)
{
    const int64_t end = clock_read(CLOCK_THREAD_CPUTIME_ID) + span;
    while (clock_read(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int step = 0; step < 1000; step++)
            ;
}

void trial_run(struct trial *trial)
{
    const struct turn *turn = &trial->turns[trial->next_turn];
    if (++trial->next_turn == trial->turn_count)
        trial->next_turn = 0;

    /* Out of place means what it does in NCCL: the root's own copy is part of the call. */
    if (trial_has(trial, ONE_BUFFER) && !trial->in_place && turn->call.root == trial->world.rank)
        memcpy(turn->output, turn->input, trial_bytes(trial));

    if (turn->plan)
        backend_plans->start(turn->plan, trial->posted);
    else
        trial->collective->make(&turn->call);

    if (trial->posted) {
        compute_for(trial->work);
        backend_wait();
    }
}
