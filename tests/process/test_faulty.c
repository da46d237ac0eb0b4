/* Clients that break the rules harm only their own job. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "client/lib/op/group.h"
#include "proto/base/memfd.h"
#include "tests/harness/results.h"

TEST(what_is_no_request_or_no_sealed_memfd_is_refused)
{
    struct channel channel;
    Pb__Region region = PB__REGION__INIT;
    region.id = 1;
    cluster_start((struct cluster_options){.nodes = 1});

    CLEANUP(close)
    const int unsealed = memfd_create("unsealed", MFD_CLOEXEC), sealed = memfd_sealed("sealed", MIB);
    CLEANUP(close) const int file = open(cluster.nodes[0].config, O_RDWR | O_CLOEXEC);
    assert_return_code(ftruncate(unsealed, MIB), errno);
    node_connect(0, &channel);
    assert_int_equal(channel_request(&channel, PB__REQUEST__KIND_ADD_REGION, &region, sealed, NULL),
                     PB__STATUS__ARGUMENT);
    assert_int_equal(channel_request(&channel, PB__REQUEST__KIND_ATTACH, NULL, -1, NULL), PB__STATUS__OK);
    assert_int_equal(channel_request(&channel, PB__REQUEST__KIND_ADD_REGION, &region, unsealed, NULL),
                     PB__STATUS__ARGUMENT);
    assert_int_equal(channel_request(&channel, PB__REQUEST__KIND_ADD_REGION, &region, file, NULL),
                     PB__STATUS__ARGUMENT);
    assert_int_equal(channel_request(&channel, PB__REQUEST__KIND_ADD_REGION, &region, sealed, NULL),
                     PB__STATUS__OK);
    assert_int_equal(channel_request(&channel, PB__REQUEST__KIND__NOT_SET, NULL, -1, NULL),
                     PB__STATUS__ARGUMENT);

    Pb__Request future = PB__REQUEST__INIT;
    future.version = 99;
    CLEANUP(message_free) Pb__Reply *reply = channel_ask(&channel, &future, -1, NULL);
    assert_contains(reply->error, "version 99");

    assert_int_equal(write(channel.fd, "GET / HTTP/1.0\r\n\r\n", 18), 18);
    assert_int_equal(channel_request(&channel, PB__REQUEST__KIND_STATUS, NULL, -1, NULL),
                     PB__STATUS__NO_DAEMON);
    channel_close(&channel);
    job_finish(job_start("00", check_random_calls, &(int){5}));
    cluster_stop();
}

/* A socket whose last close waits an hour for data that its peer never reads. */
static int lingering_socket(int *listening)
{
    static char filler[64 * KIB];
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    *listening = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_return_code(bind(*listening, (struct sockaddr *)&address, sizeof(address)), errno);
    listen(*listening, 1);
    getsockname(*listening, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    assert_return_code(connect(fd, (struct sockaddr *)&address, sizeof(address)), errno);
    while (send(fd, filler, sizeof(filler), MSG_DONTWAIT) > 0)
        continue;
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 3600}, sizeof(struct linger));
    return fd;
}

/* Freezing the daemon ensures that it does the last close of any descriptor that is passed meanwhile. */
static void freeze_daemon(void)
{
    kill(cluster.nodes[0].pid, SIGSTOP);
    waitpid(cluster.nodes[0].pid, NULL, WUNTRACED);
}

static void pass_descriptor(struct channel *channel, int fd)
{
    assert_int_equal(channel_queue(channel, &((Pb__Request)PB__REQUEST__INIT).base, fd), 0);
    assert_int_equal(channel_flush(channel), 0);
    close(fd);
}

static void post_to_the_daemon(struct rank *rank)
{
    CHECK_OK(pattern_allreduce(rank->group, buffer_new(KIB, true), 200, 1, false));
}

TEST(a_descriptor_that_blocks_its_close_does_not_stall_the_service_manager)
{
    struct channel channel;
    int listening;
    cluster_start((struct cluster_options){.nodes = 1, .managed = true});
    node_connect(0, &channel);
    assert_int_equal(channel_request(&channel, PB__REQUEST__KIND_ATTACH, NULL, -1, NULL), PB__STATUS__OK);
    EVENTUALLY(cluster.nodes[0].manager->stored == 3);

    /* The daemon hangs up at the first frame, and leaves the second in the socket. */
    kill(cluster.nodes[0].manager->daemon, SIGSTOP);
    assert_int_equal(write(channel.fd, &(uint32_t){UINT32_MAX}, sizeof(uint32_t)), sizeof(uint32_t));
    pass_descriptor(&channel, lingering_socket(&listening));
    kill(cluster.nodes[0].pid, SIGSTOP);
    kill(cluster.nodes[0].manager->daemon, SIGCONT);
    EVENTUALLY(node_logged(0, "closing the connection"));
    usleep(100000);
    kill(cluster.nodes[0].pid, SIGCONT);

    cluster_stop();
    channel_close(&channel);
    close(listening);
}

TEST(a_descriptor_that_blocks_its_close_stalls_neither_thread)
{
    struct channel channels[2];
    int doorbell, listening[2];
    cluster_start((struct cluster_options){.nodes = 1});
    node_connect(0, &channels[0]);
    assert_int_equal(channel_request(&channels[0], PB__REQUEST__KIND_ATTACH, NULL, -1, &doorbell),
                     PB__STATUS__OK);
    channel_open(&channels[1], doorbell, 0);

    freeze_daemon();
    for (int i = 0; i < 2; i++)
        pass_descriptor(&channels[i], lingering_socket(&listening[i]));
    kill(cluster.nodes[0].pid, SIGCONT);

    job_finish(job_start("00", post_to_the_daemon, NULL));
    for (int i = 0; i < 2; i++) {
        channel_close(&channels[i]);
        close(listening[i]);
    }
    cluster_stop();
}

/* The daemon cannot turn lingering off on a socket that it never receives. */
TEST(a_lingering_socket_inside_a_passed_one_keeps_no_other_descriptor_open)
{
    struct channel channel, wrapping;
    int wrapper[2], watched[2], listening;
    cluster_start((struct cluster_options){.nodes = 1});
    node_connect(0, &channel);
    assert_return_code(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, wrapper), errno);
    assert_return_code(pipe2(watched, O_CLOEXEC | O_NONBLOCK), errno);
    channel_open(&wrapping, wrapper[0], 0);
    pass_descriptor(&wrapping, lingering_socket(&listening));

    freeze_daemon();
    pass_descriptor(&channel, wrapper[1]);
    pass_descriptor(&channel, watched[1]);
    kill(cluster.nodes[0].pid, SIGCONT);
    EVENTUALLY(read(watched[0], &(char){0}, 1) == 0);

    channel_close(&channel);
    channel_close(&wrapping);
    close(watched[0]);
    close(listening);
    cluster_stop();
}

static void claim_calls_and_exit(struct rank *rank)
{
    if (rank->rank == 0) {
        shm_member_area(&rank->group->shm, 0)->retired = 1000;
        _exit(0);
    }
    CHECK(colld_barrier(rank->group, NULL) == COLLD_ERR_RANK_LOST && last_error_names(rank->job, 0));
}

TEST(a_rank_cannot_claim_calls_that_it_never_made)
{
    run_job("01", true, claim_calls_and_exit, NULL);
}

static void write_below_the_shm(struct rank *rank)
{
    /* Without a guard page below the segment, any buffer could be mapped there. */
    char *below = (char *)rank->group->shm.shared - getpagesize();
    CHECK(mmap(below, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED);
    CLEANUP(close) const int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    CHECK(syscall(SYS_read, zeros, below, 1) < 0 && errno == EFAULT);
}

TEST(an_overrun_cannot_run_on_into_the_shm)
{
    run_job("0", true, write_below_the_shm, NULL);
}

static void join_or_hear_why_not(struct rank *rank)
{
    const colld_status status = colld_join(rank->job->name, 0, 1, &rank->group);
    CHECK(status == COLLD_OK || (status == COLLD_ERR_SYSTEM && last_error_has("Too many open files")));
}

/* Each limit makes the daemon run out at a different step of the join. */
TEST(a_daemon_that_is_out_of_descriptors_says_so_and_serves_on)
{
    cluster_start((struct cluster_options){.nodes = 1, .unstarted = true});
    for (size_t spare = 0; spare <= 6; spare++) {
        node_start(0);
        usleep(50000);
        struct rlimit usual;
        prlimit(cluster.nodes[0].pid, RLIMIT_NOFILE, NULL, &usual);
        const struct rlimit tight = {count_descriptors(cluster.nodes[0].pid) + spare, usual.rlim_max};
        assert_return_code(prlimit(cluster.nodes[0].pid, RLIMIT_NOFILE, &tight, NULL), errno);
        job_finish(job_start_unjoined("0", join_or_hear_why_not, NULL));
        prlimit(cluster.nodes[0].pid, RLIMIT_NOFILE, &usual, NULL);
        job_finish(job_start("00", post_to_the_daemon, NULL));
        node_stop(0);
    }
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_descriptor_that_blocks_its_close_does_not_stall_the_service_manager),
        CLUSTER_TEST(what_is_no_request_or_no_sealed_memfd_is_refused),
        CLUSTER_TEST(a_descriptor_that_blocks_its_close_stalls_neither_thread),
        CLUSTER_TEST(a_lingering_socket_inside_a_passed_one_keeps_no_other_descriptor_open),
        CLUSTER_TEST(a_rank_cannot_claim_calls_that_it_never_made),
        CLUSTER_TEST(an_overrun_cannot_run_on_into_the_shm),
        CLUSTER_TEST(a_daemon_that_is_out_of_descriptors_says_so_and_serves_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
