/* A job that calls without a break and checks every result.
 *
 * Rank 0 reads its standard input. For each newline there, every rank prints the most milliseconds that it
 * has gone without finishing a call, since the newline before. Anything else ends the job. The job first
 * makes $IDLE_GROUPS groups that it then leaves alone. */
#include <colld.h>
#include <err.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define COUNT_MAX 300000

enum order {
    CARRY_ON,
    REPORT,
    END
};

static colld_group *group;
static uint32_t rank, size;
static double longest, last_finish;

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Waits for the call, if it has left a request. */
static void finish(colld_status status, colld_request *const *request)
{
    if (status != COLLD_OK || (request && colld_wait(*request, -1) != COLLD_OK))
        errx(1, "failed call: %s", colld_last_error());

    const double now = milliseconds();
    if (last_finish > 0 && now - last_finish > longest)
        longest = now - last_finish;
    last_finish = now;
}

/* Element i of every buffer is some multiple of round + i. */
struct block {
    uint32_t *data, count, round;
};

static void fill(struct block block, uint32_t factor)
{
    for (uint32_t i = 0; i < block.count; i++)
        block.data[i] = factor * (block.round + i);
}

static void check(struct block block, uint32_t factor, const char *call)
{
    for (uint32_t i = 0; i < block.count; i++)
        if (block.data[i] != factor * (block.round + i))
            errx(1, "failed call: element %u of the %s in round %u is wrong", i, call, block.round);
}

static struct block part_of(struct block block, uint32_t index)
{
    block.count /= size;
    block.data += (size_t)index * block.count;
    return block;
}

static void check_allreduce(colld_group *on, struct block block, colld_request **request)
{
    fill(block, rank + 1);
    finish(colld_allreduce(on, COLLD_IN_PLACE, block.data, block.count, COLLD_UINT32, COLLD_SUM, request),
           request);
    check(block, size * (size + 1) / 2, "allreduce");
}

static void check_bcast(colld_group *on, struct block block, colld_request **request)
{
    const uint32_t root = block.round % size;
    fill(block, rank + 1);
    finish(colld_bcast(on, block.data, block.count, COLLD_UINT32, (int)root, request), request);
    check(block, root + 1, "bcast");
}

static void check_alltoall(colld_group *on, struct block block, colld_request **request)
{
    const uint32_t count = part_of(block, 0).count;

    for (uint32_t peer = 0; peer < size; peer++)
        fill(part_of(block, peer), rank * size + peer);
    finish(colld_alltoall(on, COLLD_IN_PLACE, block.data, count, COLLD_UINT32, request), request);
    for (uint32_t peer = 0; peer < size; peer++)
        check(part_of(block, peer), peer * size + rank, "alltoall");
}

static void check_split(colld_group *on, struct block block, colld_request **request)
{
    colld_group *copy;
    finish(colld_split(on, 0, (int)rank, &copy), NULL);
    check_allreduce(copy, block, request);
    colld_leave(copy);
}

/* The tests of upgrades also build this with release 0.1.0, which has no messages. */
#ifdef COLLD_ANY_RANK
static void check_messages(colld_group *on, struct block block, colld_request **request)
{
    const uint32_t previous = (rank + size - 1) % size;
    const struct block out = part_of(block, 0), in = part_of(block, 1);
    colld_request *sending;

    fill(out, rank + 1);
    const colld_status status =
        colld_send(on, out.data, out.count, COLLD_UINT32, (int)((rank + 1) % size), 0, &sending);
    finish(status ?: colld_recv(on, in.data, in.count, COLLD_UINT32, (int)previous, 0, request), request);
    finish(COLLD_OK, &sending);
    check(in, previous + 1, "message");
}
#else
#define check_messages check_bcast
#endif

/* Any 60 rounds in a row have every call and size, both ways of calling and both kinds of memory. */
static void run_round(uint32_t round, uint32_t *const memories[2])
{
    static void (*const checks[])(colld_group *, struct block, colld_request **) = {
        check_allreduce, check_bcast, check_alltoall, check_split, check_messages};
    static const uint32_t counts[] = {8, 5000, COUNT_MAX};
    colld_request *request;

    checks[round % 5](group, (struct block){memories[round / 2 % 2], counts[round % 3], round},
                      round % 2 ? NULL : &request);
}

static void make_idle_groups(void)
{
    for (long left = strtol(getenv("IDLE_GROUPS") ?: "0", NULL, 10); left > 0; left--) {
        colld_group *idle;
        finish(colld_split(group, 0, (int)rank, &idle) ?: colld_barrier(idle, NULL), NULL);
    }
}

static enum order share_order(void)
{
    uint32_t order = CARRY_ON;
    char byte;
    if (rank == 0 && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 1)
        order = read(STDIN_FILENO, &byte, 1) == 1 && byte == '\n' ? REPORT : END;
    finish(colld_allreduce(group, COLLD_IN_PLACE, &order, 1, COLLD_UINT32, COLLD_SUM, NULL), NULL);
    if (order > END)
        errx(1, "failed call: %u is no order", order);
    return order;
}

int main(void)
{
    static uint32_t private[COUNT_MAX];
    uint32_t *shared = colld_alloc(sizeof(private));
    if (!shared || colld_join_env(&group) != COLLD_OK)
        errx(1, "%s", colld_last_error());

    rank = (uint32_t)colld_rank(group);
    size = (uint32_t)colld_size(group);
    make_idle_groups();

    uint32_t round = 0;
    for (enum order order; (order = share_order()) != END;) {
        for (int i = 0; i < 12; i++)
            run_round(round++, (uint32_t *[]){shared, private});
        if (order == REPORT) {
            dprintf(STDOUT_FILENO, "%.1f\n", longest);
            longest = 0;
        }
    }
    colld_leave(group);
    return 0;
}
