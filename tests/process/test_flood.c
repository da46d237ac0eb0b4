/* Clients that flood the daemon's socket. */
#include <poll.h>
#include <sys/socket.h>

#include "proto/socket/locate.h"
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

/* Each process uses a different kind of flood. */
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

static void connect_for_ever(struct rank *process)
{
    struct sockaddr_un address;
    CHECK(socket_address(cluster.nodes[0].socket, &address) == 0);
    for (process->job->count++;;) {
        CLEANUP(close) const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
        if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
            usleep(100);
    }
}

/* All time out together, or are lost together when the process is killed. */
static void join_thousands_of_times(struct rank *process)
{
    char name[32];
    struct channel channel;
    Pb__Join join = PB__JOIN__INIT;
    Pb__Request request = PB__REQUEST__INIT;
    const bool one_group = process->rank > 0;

    node_connect(0, &channel);
    CHECK(channel_request(&channel, PB__REQUEST__KIND_ATTACH, NULL, -1, &(int){0}) == PB__STATUS__OK);
    request = (Pb__Request){request.base, SOCKET_VERSION, .kind_case = PB__REQUEST__KIND_JOIN, .join = &join};
    for (uint32_t i = 0; i < 4000; i++) {
        snprintf(name, sizeof(name), "huge%d.%u", process->rank, one_group ? 0 : i);
        join = (Pb__Join){join.base, name, i, 1 << 20, .timeout_ms = one_group ? 1000000 : 2000};
        channel_queue(&channel, &request.base, -1);
    }
    while (channel_flush(&channel) < 0)
        usleep(1000);
    poll(&(struct pollfd){channel.fd, POLLOUT, 0}, 1, -1);
    CHECK(channel_request(&channel, PB__REQUEST__KIND_STATUS, NULL, -1, NULL) == PB__STATUS__OK);
    process->job->count++;
    pause();
}

static void sum_until_told(struct rank *rank)
{
    rank->job->count++;
    for (int32_t over = 0; !over; usleep(10000)) {
        over = rank->job->count > rank->size;
        CHECK_OK(colld_allreduce(rank->group, &over, &over, 1, COLLD_INT32, COLLD_MAX, NULL));
    }
}

TEST(no_flood_keeps_a_daemon_from_its_heartbeats)
{
    rank_main *const floods[] = {connect_for_ever, join_thousands_of_times};
    cluster_start((struct cluster_options){
        .nodes = 2, .peer_timeout = "2s", .config = "[limits]\nmemory_per_user = 64G\n"});
    struct job *job = job_start("01", sum_until_told, NULL);
    job_await(job, job->size);

    for (size_t i = 0; i < LENGTH(floods); i++) {
        struct job *flooders = job_start_unjoined_as(FIRST_USER, "0000", floods[i], NULL);
        job_await(flooders, flooders->size);
        sleep(3);
        for (int rank = 0; rank < flooders->size; rank++)
            job_kill_rank(flooders, rank);
        job_finish(flooders);
    }
    EVENTUALLY(node_waiting_ranks(0) == 0);
    job->count++;
    job_finish(job);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(clients_that_flood_or_never_read_harm_nobody_else),
        CLUSTER_TEST(no_flood_keeps_a_daemon_from_its_heartbeats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
