/* A job that calls without a break and checks every result.
 *
 * Rank 0 reads its standard input. For each newline there, every rank prints how many milliseconds its
 * longest call has taken since the one before. Anything else ends the job. */
#include <colld.h>
#include <err.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define COUNT_MAX 300000

enum order {
    CARRY_ON,
    REPORT,
    END
};

static colld_group *group;
static double longest;

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void sum(uint32_t *data, size_t count, bool blocking)
{
    const double start = milliseconds();
    colld_request *request = NULL;
    if (colld_allreduce(group, COLLD_IN_PLACE, data, count, COLLD_UINT32, COLLD_SUM,
                        blocking ? NULL : &request) != COLLD_OK ||
        (request && colld_wait(request, -1) != COLLD_OK))
        errx(1, "failed call: %s", colld_last_error());

    const double taken = milliseconds() - start;
    if (taken > longest)
        longest = taken;
}

static void check_a_sum(uint32_t *data, uint32_t round)
{
    static const uint32_t counts[] = {1, 5000, COUNT_MAX};
    const uint32_t count = counts[round % 3], rank = colld_rank(group), size = colld_size(group);

    for (uint32_t i = 0; i < count; i++)
        data[i] = (rank + 1) * (round + i);
    sum(data, count, round % 2);
    for (uint32_t i = 0; i < count; i++)
        if (data[i] != size * (size + 1) / 2 * (round + i))
            errx(1, "failed call: element %u of round %u is wrong", i, round);
}

static enum order share_order(void)
{
    uint32_t order = CARRY_ON;
    char byte;
    if (colld_rank(group) == 0 && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 1)
        order = read(STDIN_FILENO, &byte, 1) == 1 && byte == '\n' ? REPORT : END;
    sum(&order, 1, true);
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

    uint32_t round = 0;
    for (enum order order; (order = share_order()) != END;) {
        /* Every size, both ways of calling and both kinds of memory. */
        for (int i = 0; i < 12; i++)
            check_a_sum(i < 6 ? shared : private, round++);
        if (order == REPORT) {
            dprintf(STDOUT_FILENO, "%.1f\n", longest);
            longest = 0;
        }
    }
    colld_leave(group);
    return 0;
}
