/* Ranks that check results, for tests on any kind of host. */
#include "tests/harness/results.h"

#include "tests/harness/reference.h"

#define GUARD_BYTES ((size_t)64)
#define GUARD 0xa5

/* How one rank makes one call. */
struct rank_style {
    bool shared_input, shared_output, blocking, in_place;
};

/* A rank's memory for all its calls: [shared][output]. */
struct buffers {
    uint8_t *of[2][2];
};

static struct buffers buffers_new(size_t bytes)
{
    struct buffers buffers;
    for (int i = 0; i < 4; i++)
        buffers.of[i / 2][i % 2] = buffer_new(bytes + 2 * GUARD_BYTES, i / 2);
    return buffers;
}

static void buffers_free(const struct buffers *buffers)
{
    for (int i = 0; i < 4; i++)
        buffer_free(buffers->of[i / 2][i % 2], i / 2);
}

static void *output_of(const struct buffers *buffers, struct rank_style style, size_t bytes)
{
    uint8_t *output = buffers->of[style.shared_output][1] + GUARD_BYTES;
    memset(output - GUARD_BYTES, GUARD, bytes + 2 * GUARD_BYTES);
    return output;
}

static void *input_of(const struct buffers *buffers, struct rank_style style, void *output)
{
    return style.in_place ? output : buffers->of[style.shared_input][0];
}

static void complete(colld_status posted, colld_request *request, const uint8_t *output, size_t bytes)
{
    CHECK_OK(posted);
    if (request)
        CHECK_OK(colld_wait(request, -1));
    for (size_t i = 0; i < GUARD_BYTES; i++)
        CHECK(output[bytes + i] == GUARD && *(output - 1 - i) == GUARD);
}

enum mix {
    ALL_HEAP,
    ALL_SHARED,
    BLOCKING_MIX,
    ANY_MIX,
    MIXES
};

static struct rank_style choose_style(enum mix mix, int rank, uint64_t seed)
{
    uint64_t state = seed * JOB_RANKS_MAX + (uint64_t)rank;
    const uint64_t bits = random_next(&state);
    const bool mixed = mix >= BLOCKING_MIX;
    return (struct rank_style){
        .shared_input = mixed ? bits & 1 : mix == ALL_SHARED,
        .shared_output = mixed ? ((uint64_t)rank + seed) & 1 : mix == ALL_SHARED,
        .blocking = mix != ANY_MIX || bits & 4,
        .in_place = bits & 8,
    };
}

static void check_size(const struct rank *rank, const struct buffers *buffers, size_t count, enum mix mix)
{
    static uint32_t salt;
    const struct rank_style style = choose_style(mix, rank->rank, ++salt);
    const size_t bytes = count * sizeof(uint32_t);
    colld_request *request = NULL, **wanted = style.blocking ? NULL : &request;

    void *output = output_of(buffers, style, bytes), *input = input_of(buffers, style, output);
    pattern_fill(input, count, rank->rank, salt);
    colld_status status = colld_allreduce(rank->group, input, output, count, COLLD_UINT32, COLLD_SUM, wanted);
    complete(status, request, output, bytes);
    CHECK(pattern_is_summed(output, count, rank->size, salt));

    /* Rank 0's pattern is the sum for a group of one. */
    const int root = (int)(salt % (uint32_t)rank->size);
    if (rank->rank == root)
        pattern_fill(output, count, 0, ~salt);
    status = colld_bcast(rank->group, output, count, COLLD_UINT32, root, wanted);
    complete(status, request, output, bytes);
    CHECK(pattern_is_summed(output, count, 1, ~salt));
}

void check_sizes(struct rank *rank)
{
    const size_t largest = *(const size_t *)rank->argument;
    const size_t edges[] = {4, 80, 4 * KIB, 16 * KIB, 64 * KIB, 320 * KIB, 512 * KIB};
    const struct buffers buffers = buffers_new(largest);

    for (size_t i = 0; i < LENGTH(edges); i++)
        for (size_t count = edges[i] / 4 - 1; count <= edges[i] / 4 + 1; count++)
            for (enum mix mix = 0; mix < MIXES; mix++)
                check_size(rank, &buffers, count, mix);
    check_size(rank, &buffers, largest / 4, BLOCKING_MIX);
    check_size(rank, &buffers, largest / 4 - 1, ANY_MIX);
    buffers_free(&buffers);
}

void check_loss(const struct rank *rank, const struct loss_case *loss_case, colld_status status)
{
    const struct job *job = rank->job;
    const int node = job->nodes[loss_case->victim];
    if (loss_case->with_its_daemon && job->nodes[rank->rank] == node)
        CHECK(status == COLLD_ERR_NO_DAEMON && last_error_has("on %s) has gone", cluster.nodes[node].name));
    else
        CHECK(status == COLLD_ERR_RANK_LOST && last_error_names(job, loss_case->victim));
}

void check_until_loss(struct rank *rank)
{
    const struct loss_case *loss_case = rank->argument;
    uint32_t *data = buffer_new(loss_case->count * sizeof(*data), loss_case->shared);
    colld_status status;

    for (uint32_t salt = 0;
         !(status = pattern_allreduce(rank->group, data, loss_case->count, salt, loss_case->blocking));
         salt++)
        rank->job->count += salt == 0;
    pattern_fill(data, loss_case->count, 0, 1);

    check_loss(rank, loss_case, status);
    CHECK(colld_barrier(rank->group, NULL) == status);

    usleep(20000);
    CHECK(pattern_is_summed(data, loss_case->count, 1, 1));
    buffer_free(data, loss_case->shared);
}
