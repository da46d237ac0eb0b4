/* A trial is one collective with one set of arguments. */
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

/* The block lengths of a v form repeat the ratio 1 : 2 : 3 : 0. */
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

/* Makes the call in place, by MPI's rules for MPI_IN_PLACE. */
static void put_in_place(const struct trial *trial, struct root_call *root_call)
{
    const size_t own_block = trial->offsets[trial->world.rank] * trial->type->bytes;

    if (trial_has(trial, FROM_ROOT) && trial_has(trial, SPLIT_INPUT)) {
        root_call->call.dst = COLLD_IN_PLACE;
        root_call->output = root_call->input + own_block;
    } else {
        const bool gathers = trial_has(trial, SPLIT_OUTPUT) && !trial_has(trial, SPLIT_INPUT);
        root_call->call.src = COLLD_IN_PLACE;
        root_call->input = root_call->output + (gathers ? own_block : 0);
    }
}

static void root_call_open(const struct trial *trial, struct root_call *root_call, int root)
{
    root_call->input = trial->input;
    root_call->output = trial->output;
    root_call->call = (struct call){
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
        put_in_place(trial, root_call);

    if (trial->persistent) {
        struct call preparing = root_call->call;
        preparing.plan = &root_call->plan;
        trial->collective->make(&preparing);
    }
}

void trial_open(struct trial *trial)
{
    trial->counts = array_new(trial->world.size, sizeof(*trial->counts));
    trial->offsets = array_new(trial->world.size, sizeof(*trial->offsets));
    lay_out_blocks(trial);

    const bool rotates = trial->root == ROTATING_ROOT;
    trial->root_count = rotates ? trial->world.size : 1;
    trial->next_root = 0;
    trial->root_calls = array_new(trial->root_count, sizeof(*trial->root_calls));
    for (int i = 0; i < trial->root_count; i++)
        root_call_open(trial, &trial->root_calls[i], rotates ? i : trial->root);
}

void trial_close(struct trial *trial)
{
    for (int i = 0; i < trial->root_count; i++)
        if (trial->root_calls[i].plan)
            backend_plans->free(trial->root_calls[i].plan);
    free(TAKE(trial->root_calls));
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
    const struct root_call *root_call = &trial->root_calls[trial->next_root];
    if (++trial->next_root == trial->root_count)
        trial->next_root = 0;

    /* Out of place means what it does in NCCL: the root's own copy is part of the call. */
    if (trial_has(trial, ONE_BUFFER) && !trial->in_place && root_call->call.root == trial->world.rank)
        memcpy(root_call->output, root_call->input, trial_bytes(trial));

    if (root_call->plan)
        backend_plans->start(root_call->plan, trial->posted);
    else
        trial->collective->make(&root_call->call);

    if (trial->posted) {
        compute_for(trial->work);
        backend_wait();
    }
}
