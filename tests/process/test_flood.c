/* Clients that take more than their turn on the socket. */
#include <poll.h>
#include <sys/socket.h>

#include "tests/harness/results.h"
#include "tests/harness/users.h"

enum flood {
    ASKS,
    NEVER_READS,
    RECONNECTS,
    RINGS,
    JOINS,
    FLOODS
};

static void send_what_fits(struct channel *channel, Pb__Request *request, bool reads)
{
    static char replies[64 * KIB];
    request->version = SOCKET_VERSION;
    request->id = 1;
    for (int i = 0; i < 100 && channel_flush(channel) == 0; i++)
        channel_queue(channel, &request->base, -1);
    while (reads && recv(channel->fd, replies, sizeof(replies), MSG_DONTWAIT) > 0)
        continue;
    poll(&(struct pollfd){channel->fd, reads ? POLLIN | POLLOUT : POLLOUT, 0}, 1, 100);
}

static void flood_once(enum flood flood, struct channel *channel, int doorbell, uint32_t round)
{
    char name[32];
    Pb__Request request = PB__REQUEST__INIT;
    Pb__Join join = PB__JOIN__INIT;
    request.kind_case = PB__REQUEST__KIND_GROUPS;
    request.groups = &(Pb__Empty)PB__EMPTY__INIT;

    if (flood == JOINS) {
        snprintf(name, sizeof(name), "flood%u", round);
        join = (Pb__Join){join.base, .name = name, .size = 2, .timeout_ms = 50};
        request.kind_case = PB__REQUEST__KIND_JOIN;
        request.join = &join;
    }
    if (flood == RECONNECTS) {
        channel_close(channel);
        node_connect(0, channel);
    }
    if (flood == RINGS) {
        send(doorbell, &(uint32_t){round % 8}, sizeof(uint32_t), MSG_DONTWAIT | MSG_NOSIGNAL);
        poll(&(struct pollfd){doorbell, POLLOUT, 0}, 1, 100);
    } else if (channel->fd >= 0) {
        send_what_fits(channel, &request, flood != NEVER_READS);
    }
}

/* Each process has a way of its own. */
static void flood_for_ever(struct rank *process)
{
    struct channel channel;
    int doorbell;
    node_connect(0, &channel);
    CHECK(channel_request(&channel, PB__REQUEST__KIND_ATTACH, NULL, -1, &doorbell) == PB__STATUS__OK);
    for (uint32_t round = 0;; round++) {
        flood_once((enum flood)process->rank, &channel, doorbell, round);
        process->job->count += round == 0;
    }
}

TEST(clients_that_flood_or_never_read_harm_nobody_else)
{
    cluster_start((struct cluster_options){.nodes = 2});
    struct job *flooders = job_start_unjoined_as(FIRST_USER, "00000", flood_for_ever, NULL);
    job_await(flooders, FLOODS);
    for (int i = 0; i < 3; i++)
        jobs_at_once("00 010", check_random_calls, &(int){10});

    for (int rank = 0; rank < FLOODS; rank++)
        job_kill_rank(flooders, rank);
    job_finish(flooders);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(clients_that_flood_or_never_read_harm_nobody_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
