/* Ranks that outlive others. */
#include "tests/harness/survival.h"

uint64_t job_ranks(const struct job *job)
{
    return UINT64_MAX >> (JOB_RANKS_MAX - job->size);
}

uint64_t job_ranks_on(const struct job *job, int node)
{
    uint64_t ranks = 0;
    for (int rank = 0; rank < job->size; rank++)
        ranks |= job->nodes[rank] == node ? RANK_BIT(rank) : 0;
    return ranks;
}

colld_status sum_until_failure(colld_group *group, size_t count, _Atomic int *counter)
{
    const bool shared = colld_rank(group) % 2;
    uint32_t *data = buffer_new(count * sizeof(*data), shared);
    colld_status status;
    for (uint32_t salt = 0; !(status = pattern_allreduce(group, data, count, salt, true)); salt++)
        if (counter && salt == 0)
            ++*counter;
    buffer_free(data, shared);
    return status;
}

void check_members(const struct rank *rank, uint64_t members)
{
    int32_t gathered[JOB_RANKS_MAX], *next = gathered;
    CHECK(colld_size(rank->group) == __builtin_popcountll(members));
    CHECK_OK(colld_allgather(rank->group, &rank->rank, gathered, 1, COLLD_INT32, NULL));
    for (int member = 0; member < rank->size; member++)
        if (members & RANK_BIT(member))
            CHECK(*next++ == member);

    CLEANUP(free) uint32_t *data = buffer_new(MIB, false);
    CHECK_OK(pattern_allreduce(rank->group, data, MIB / sizeof(*data), 1, true));
}

void check_shrink(struct rank *rank, uint64_t before, uint64_t after)
{
    colld_group *broken = rank->group;
    CHECK_OK(colld_shrink(broken, &rank->group));

    int lost[JOB_RANKS_MAX], *next = lost;
    CHECK(colld_lost_ranks(broken, lost, JOB_RANKS_MAX) == __builtin_popcountll(before & ~after));
    for (int member = 0; member < rank->size; member++)
        if (before & ~after & RANK_BIT(member))
            CHECK(*next++ == __builtin_popcountll(before & (RANK_BIT(member) - 1)));
    colld_leave(broken);
    check_members(rank, after);
}
