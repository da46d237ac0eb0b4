/* A communicator's group is created and freed with the communicator. */
#include "behaviours.h"

static void use_and_free(const char *constructor, MPI_Comm *comm)
{
    snprintf(context, sizeof(context), "from %s", constructor);
    if (*comm == MPI_COMM_NULL)
        return;
    check_both_forms(*comm, OFFLOADED);
    MPI_Comm_free(comm);
}

#define TRY(constructor, ...) \
    do { \
        MPI_Comm made; \
        CHECK(constructor(__VA_ARGS__, &made) == MPI_SUCCESS); \
        use_and_free(#constructor, &made); \
    } while (0)

static void from_groups(void)
{
    MPI_Group world, some, parity;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 3, (int[]){3, 0, 2}, &some);
    MPI_Group_incl(world, 2, (int[]){world_rank % 2 + 2, world_rank % 2}, &parity);

    TRY(MPI_Comm_create, MPI_COMM_WORLD, some);
    TRY(MPI_Comm_create, MPI_COMM_WORLD, parity);
    if (world_rank != 1)
        TRY(MPI_Comm_create_group, MPI_COMM_WORLD, some, 5);
    TRY(MPI_Comm_create_group, MPI_COMM_WORLD, parity, 5);
#if MPI_VERSION >= 4
    TRY(MPI_Comm_create_from_group, world, "colld-test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
#endif
    MPI_Group_free(&parity);
    MPI_Group_free(&some);
    MPI_Group_free(&world);
}

static void from_topologies(void)
{
    const MPI_Comm world = MPI_COMM_WORLD;
    const int next = (world_rank + 1) % 4, previous = (world_rank + 3) % 4, one = 1;
    MPI_Comm grid;

    TRY(MPI_Cart_create, world, 1, (int[]){3}, (int[]){0}, 1);
    MPI_Cart_create(world, 2, (int[]){2, 2}, (int[]){0, 1}, 0, &grid);
    TRY(MPI_Cart_sub, grid, (int[]){1, 0});
    TRY(MPI_Cart_sub, grid, (int[]){0, 1});
    MPI_Comm_free(&grid);
    TRY(MPI_Graph_create, world, 4, (int[]){1, 2, 3, 4}, (int[]){1, 0, 3, 2}, 0);
    TRY(MPI_Dist_graph_create, world, 1, &world_rank, &one, &next, &one, MPI_INFO_NULL, 0);
    TRY(MPI_Dist_graph_create_adjacent, world, 1, &previous, &one, 1, &next, &one, MPI_INFO_NULL, 0);
}

static void from_halves(void)
{
    MPI_Comm half, bridge;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &half);
    /* The even ranks get ahead of the odd in the number of communicators that they have made. */
    if (world_rank % 2 == 0)
        TRY(MPI_Comm_dup, half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - world_rank % 2, 9, &bridge);
    TRY(MPI_Intercomm_merge, bridge, world_rank % 2 == 0);
    MPI_Comm_free(&bridge);
    use_and_free("MPI_Comm_split", &half);
}

void constructors(void)
{
    const MPI_Comm world = MPI_COMM_WORLD;
    CHECK(world_size == 4);
    TRY(MPI_Comm_split, world, world_rank == 2 ? MPI_UNDEFINED : 7, -world_rank);
    TRY(MPI_Comm_split, world, world_rank == 0, 0);
    TRY(MPI_Comm_split_type, world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL);
    from_groups();
    from_topologies();
    from_halves();
    TRY(MPI_Comm_dup, world);
    TRY(MPI_Comm_dup_with_info, world, MPI_INFO_NULL);
    TRY(MPI_Comm_dup, MPI_COMM_SELF);
}

static void use_late_group(MPI_Comm *comm, MPI_Request *request)
{
    int sum = -1;
    MPI_Wait(request, MPI_STATUS_IGNORE);
    EXPECT(NO_GROUP, MPI_Iallreduce(&(int){2}, &sum, 1, MPI_INT, MPI_SUM, *comm, request));
    OFFLOAD(MPI_Barrier(*comm));
    MPI_Wait(request, MPI_STATUS_IGNORE);
    CHECK(sum == 2 * world_size);
    use_and_free("MPI_Comm_idup", comm);
}

void idup(void)
{
    MPI_Comm copy;
    MPI_Request request;
    if (world_rank != 0)
        await("duplicating");
    MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
    announce("duplicating");
    use_late_group(&copy, &request);
#if MPI_VERSION >= 4
    MPI_Comm_idup_with_info(MPI_COMM_WORLD, MPI_INFO_NULL, &copy, &request);
    use_late_group(&copy, &request);
#endif

    /* A copy of one that has no group yet gets its own. */
    MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    TRY(MPI_Comm_dup, copy);
    MPI_Comm_free(&copy);
}

void free_in_flight(void)
{
    static int numbers[100000];
    for (int round = 0; round < 10; round++) {
        MPI_Comm copy;
        MPI_Request requests[2];
        for (int i = 0; i < LENGTH(numbers); i++)
            numbers[i] = i + round;
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
        OFFLOAD(MPI_Iallreduce(MPI_IN_PLACE, numbers, LENGTH(numbers), MPI_INT, MPI_SUM, copy, &requests[0]));
        OFFLOAD(MPI_Ibarrier(copy, &requests[1]));
        CHECK(MPI_Comm_free(&copy) == MPI_SUCCESS && copy == MPI_COMM_NULL);

        TRY(MPI_Comm_dup, MPI_COMM_WORLD);
        for (int i = 0; i < LENGTH(requests); i++)
            CHECK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE) == MPI_SUCCESS);
        for (int i = 0; i < LENGTH(numbers); i++)
            CHECK(numbers[i] == world_size * (i + round));
    }
}

void freed_groups(void)
{
    MPI_Comm copies[3];
    MPI_Request request;
    for (int i = 0; i < LENGTH(copies); i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &copies[i]);
    announce("made");
    await("free");

    MPI_Comm_free(&copies[0]);
    MPI_Comm_disconnect(&copies[1]);
    OFFLOAD(MPI_Ibarrier(copies[2], &request));
    MPI_Comm_free(&copies[2]);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    await("finalize");
}

/* For a daemon that allows 4 groups, of which the world's is one. */
void too_many_groups(void)
{
    MPI_Comm copies[6];
    for (int i = 0; i < LENGTH(copies); i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &copies[i]);
    for (int i = 0; i < LENGTH(copies); i++)
        check_both_forms(copies[i], i < 3 ? OFFLOADED : NO_GROUP);
    for (int i = 0; i < LENGTH(copies); i++)
        MPI_Comm_free(&copies[i]);
    check_both_forms(MPI_COMM_WORLD, OFFLOADED);
}

static int on_delete(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)state;
    check_both_forms(MPI_COMM_WORLD, OFFLOADED);
    use_and_free("before MPI_Finalize", value);
    announce("deleted");
    return MPI_SUCCESS;
}

void finalize_callback(void)
{
    static MPI_Comm library;
    int key;
    MPI_Comm_dup(MPI_COMM_WORLD, &library);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &library);
    MPI_Comm_free_keyval(&key);
}

static int meet_on_delete(MPI_Comm comm, int key, void *outcome, void *state)
{
    (void)key, (void)state;
    if (comm != MPI_COMM_WORLD)
        EXPECT(*(enum outcome *)outcome, MPI_Barrier(comm));
    return MPI_SUCCESS;
}

/* An attribute that a copy inherits is older than the shim's, and so is deleted after it. */
void dying_communicator(void)
{
    enum outcome outcome;
    MPI_Comm copy;
    MPI_Request request;
    int key;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, meet_on_delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, &outcome);

    outcome = OFFLOADED;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_free(&copy);
    outcome = NO_GROUP;
    MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&copy);
    MPI_Comm_delete_attr(MPI_COMM_WORLD, key);

    TRY(MPI_Comm_split, MPI_COMM_WORLD, world_rank / 2, 0);
}

/* Ranks free them in different orders, and one sometimes keeps one for a round longer. */
void reused_groups(void)
{
    MPI_Comm kept = MPI_COMM_NULL;

    for (int round = 0; round < 100; round++) {
        MPI_Comm made[4];
        MPI_Comm_dup(MPI_COMM_WORLD, &made[0]);
        MPI_Comm_dup(MPI_COMM_WORLD, &made[1]);
        MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &made[2]);
        MPI_Comm_split(MPI_COMM_WORLD, world_rank / 2, -world_rank, &made[3]);
        if (kept != MPI_COMM_NULL)
            MPI_Comm_free(&kept);
        for (int i = 0; i < 4; i++)
            check_both_forms(made[i], OFFLOADED);
        for (int i = 0; i < 4; i++) {
            MPI_Comm *comm = &made[(i + world_rank) % 4];
            if (world_rank == 1 && i == 0 && round % 25 == 0)
                kept = *comm;
            else
                MPI_Comm_free(comm);
        }
    }
}

void reordered_groups(void)
{
    for (int round = 0; round < 6; round++)
        TRY(MPI_Comm_split, MPI_COMM_WORLD, 0, round % 2 ? world_rank : -world_rank);
}
