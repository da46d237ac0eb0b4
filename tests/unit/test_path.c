/* The path that each kind of call takes on a node. */
#include "proto/local/path.h"
#include "tests/harness/testing.h"

/* clang-format off */
#define GROUP(nodes_, members_, ...) \
    {.size = (nodes_) * (members_), .nodes = (nodes_), .members = (members_), .cpus = 2, __VA_ARGS__}
static const struct shm_header
    pair = GROUP(1, 2, .lending = true), eight = GROUP(1, 8, .lending = true),
    large = GROUP(1, 64, .lending = true), huge = GROUP(1, 600, .lending = true),
    no_lending = GROUP(1, 2), few_each = GROUP(2, 4, .lending = true), many_each = GROUP(2, 8, .lending = true);

enum { SHARED = 1, ASYNC = 2, SIGNALS = 4, ALIASED = 8, HALF_AVG = 16, INVALID = 32, EARLY = 64, ROOT = 128, IN_PLACE = 256 };

static const struct row {
    const struct shm_header *group;
    enum collective collective;
    size_t block_bytes;
    unsigned flags;
    const char *expected; /* who reduces; the input, output and table; and the flags that are set */
} rows[] = {
    {&pair, COLLECTIVE_BARRIER, 0, 0, "replicated shm shm shm lending fast"},
    {&pair, COLLECTIVE_ALLREDUCE, 8, 0, "replicated shm shm shm lending fast"},
    {&pair, COLLECTIVE_ALLREDUCE, 64 * KIB, 0, "replicated shm shm shm lending fast"},
    {&pair, COLLECTIVE_ALLREDUCE, 64 * KIB + 4, 0, "replicated shm shm shm lending"},
    {&pair, COLLECTIVE_ALLREDUCE, MIB, SHARED, "replicated shm shm shm lending lists_input"},
    {&pair, COLLECTIVE_ALLREDUCE, MIB, SHARED | IN_PLACE, "replicated shm shm shm lending"},
    {&pair, COLLECTIVE_ALLREDUCE, 8 * KIB, SHARED, "replicated shm shm shm lending fast"},
    {&pair, COLLECTIVE_ALLREDUCE, MIB, ASYNC | IN_PLACE, "replicated bounce bounce shm lending needs_daemon lists_input"},
    {&pair, COLLECTIVE_ALLTOALLV, MIB, ASYNC | SHARED, "replicated region region bounce lending needs_daemon"},
    {&pair, COLLECTIVE_BCAST, 64 * KIB, EARLY | ROOT | SHARED, "replicated shm shm shm lending detaches"},
    {&pair, COLLECTIVE_BCAST, 64 * KIB + 4, EARLY | ROOT, "replicated shm shm shm lending"},
    {&pair, COLLECTIVE_BCAST, 8, EARLY, "replicated shm shm shm lending fast"},
    {&pair, COLLECTIVE_BCAST, 8, ROOT, "replicated shm shm shm lending fast"},
    {&pair, COLLECTIVE_BCAST, 8, EARLY | ROOT | ASYNC, "replicated shm shm shm lending"},
    {&pair, COLLECTIVE_ALLREDUCE, 8, EARLY, "replicated shm shm shm lending fast"},
    {&pair, COLLECTIVE_GATHER, 8, EARLY, "replicated shm shm shm lending detaches"},
    {&pair, COLLECTIVE_GATHERV, 8, EARLY, "replicated shm shm shm lending"},
    {&eight, COLLECTIVE_REDUCE, 16 * KIB, EARLY, "sliced shm shm shm lending"},
    {&eight, COLLECTIVE_ALLREDUCE, MIB, SHARED | IN_PLACE, "sliced shm shm shm lending lists_input"},
    {&few_each, COLLECTIVE_SCATTER, KIB, EARLY | ROOT | SHARED, "daemon shm shm shm detaches"},
    {&few_each, COLLECTIVE_REDUCE, 8, EARLY, "daemon shm shm shm detaches"},
    {&pair, COLLECTIVE_ALLREDUCE, 80, ASYNC, "replicated shm shm shm lending"},
    {&pair, COLLECTIVE_ALLREDUCE, 80, ASYNC | SHARED, "replicated shm region shm lending needs_daemon"},
    {&pair, COLLECTIVE_ALLREDUCE, 80, ASYNC | SIGNALS, "replicated shm shm shm lending needs_daemon"},
    {&pair, COLLECTIVE_ALLREDUCE, 84, ASYNC, "replicated bounce bounce shm lending needs_daemon"},
    {&pair, COLLECTIVE_ALLREDUCE, 84, ASYNC | SHARED, "replicated region region shm lending needs_daemon"},
    {&pair, COLLECTIVE_ALLREDUCE, MIB, INVALID, "daemon shm shm shm lending"},
    {&pair, COLLECTIVE_ALLTOALL, 32 * KIB, 0, "replicated shm shm shm lending fast"},
    {&pair, COLLECTIVE_ALLTOALL, 64 * KIB, 0, "replicated shm shm shm lending"},
    {&pair, COLLECTIVE_ALLTOALLV, 8, 0, "replicated shm shm shm lending"},
    {&pair, COLLECTIVE_ALLTOALLV, 8, ALIASED, "replicated bounce shm shm lending needs_daemon"},
    {&pair, COLLECTIVE_ALLTOALLV, 0, ASYNC, "replicated shm shm bounce lending needs_daemon"},
    {&eight, COLLECTIVE_ALLREDUCE, 8 * KIB, 0, "replicated shm shm shm lending fast"},
    {&eight, COLLECTIVE_ALLREDUCE, 8 * KIB + 4, 0, "sliced shm shm shm lending"},
    {&eight, COLLECTIVE_BCAST, MIB, 0, "replicated shm shm shm lending"},
    {&large, COLLECTIVE_ALLREDUCE, 16 * KIB, 0, "daemon shm shm shm needs_daemon fast"},
    {&large, COLLECTIVE_ALLREDUCE, 16 * KIB + 4, 0, "sliced shm shm shm lending"},
    {&large, COLLECTIVE_ALLREDUCE, MIB, INVALID, "daemon shm shm shm needs_daemon"},
    {&large, COLLECTIVE_ALLTOALLV, 8, 0, "replicated shm shm shm lending"},
    {&huge, COLLECTIVE_ALLTOALL, KIB, 0, "replicated bounce bounce shm lending needs_daemon"},
    {&huge, COLLECTIVE_ALLTOALLV, 8, SHARED, "replicated region region bounce lending needs_daemon"},
    {&no_lending, COLLECTIVE_ALLREDUCE, 8, 0, "daemon shm shm shm fast"},
    {&no_lending, COLLECTIVE_ALLREDUCE, MIB, SHARED, "daemon region region shm needs_daemon"},
    {&few_each, COLLECTIVE_ALLREDUCE, 64 * KIB, 0, "daemon shm shm shm fast"},
    {&few_each, COLLECTIVE_ALLREDUCE, 64 * KIB, HALF_AVG, "daemon shm shm shm"},
    {&few_each, COLLECTIVE_ALLREDUCE, MIB, SHARED, "daemon region region shm needs_daemon"},
    {&few_each, COLLECTIVE_ALLGATHER, 8, 0, "daemon shm shm shm"},
    {&many_each, COLLECTIVE_ALLREDUCE, 16 * KIB, 0, "daemon shm shm shm fast"},
    {&many_each, COLLECTIVE_ALLREDUCE, MIB, SHARED, "sliced shm shm shm lending lists_input"},
    {&many_each, COLLECTIVE_BCAST, MIB, SHARED, "daemon shm shm shm lending"},
    {&many_each, COLLECTIVE_ALLTOALL, MIB, SHARED, "daemon region region shm needs_daemon"},
};
/* clang-format on */

static struct signature signature_of(const struct row *row)
{
    const enum type type = row->flags & HALF_AVG ? TYPE_FLOAT16 : TYPE_FLOAT32;
    const size_t count = collectives[row->collective].varied ? 0 : row->block_bytes / types[type].size;
    return signature_make(row->collective, count, type, row->flags & HALF_AVG ? OP_AVG : OP_SUM, 0,
                          row->flags & INVALID ? 0 : row->group->size);
}

static struct call_style style_of(const struct row *row)
{
    const struct collective_info *info = &collectives[row->collective];
    struct call_style style = {.blocking = !(row->flags & ASYNC),
                               .is_root = row->flags & ROOT,
                               .may_return_early = row->flags & EARLY,
                               .in_place = row->flags & IN_PLACE,
                               .signals = row->flags & SIGNALS,
                               .aliased = row->flags & ALIASED,
                               .has_table = info->varied};
    for (enum side side = INPUT; side < SIDES; side++) {
        style.bytes[side] = row->block_bytes * (info->sides[side].per_rank ? row->group->size : 1);
        style.shared[side] = row->flags & SHARED;
    }
    return style;
}

TEST(each_kind_of_call_takes_its_path)
{
    static const char *const modes[] = {"daemon", "replicated", "sliced"}, *const locations[] = {
                                                                               "shm", "region", "bounce"};

    for (const struct row *row = rows; row < rows + LENGTH(rows); row++) {
        const struct signature signature = signature_of(row);
        const struct call_style style = style_of(row);
        const struct path path = path_choose(row->group, &signature, &style);
        char text[128];

        snprintf(text, sizeof(text), "%s %s %s %s%s%s%s%s%s", modes[path.reduce_mode],
                 locations[path.buffers[INPUT]], locations[path.buffers[OUTPUT]], locations[path.table],
                 path.lending ? " lending" : "", path.needs_daemon ? " needs_daemon" : "",
                 path.fast ? " fast" : "", path.detaches ? " detaches" : "",
                 path.lists_input ? " lists_input" : "");
        if (strcmp(text, row->expected) != 0)
            fail_msg("row %td: \"%s\", expected \"%s\"", row - rows, text, row->expected);
    }
}

/* The daemon and the other members do not know a rank's style. */
TEST(who_does_the_work_does_not_depend_on_a_ranks_style)
{
    for (const struct row *row = rows; row < rows + LENGTH(rows); row++) {
        const struct signature signature = signature_of(row);
        const struct path plain = path_choose(row->group, &signature, &(struct call_style){0});
        for (const struct row *other = rows; other < rows + LENGTH(rows); other++) {
            const struct call_style style = style_of(other);
            const struct path path = path_choose(row->group, &signature, &style);
            assert_int_equal(path.lending, plain.lending);
            assert_int_equal(path.reduce_mode, plain.reduce_mode);
            assert_int_equal(path.delegates, plain.delegates);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_call_takes_its_path),
        cmocka_unit_test(who_does_the_work_does_not_depend_on_a_ranks_style),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
