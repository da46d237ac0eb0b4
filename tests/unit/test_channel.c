/* What a reader of frames leaves in its socket. */
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "control.pb-c.h"
#include "proto/socket/channel.h"
#include "tests/harness/testing.h"

static int most_left;

/* Stands in for the C library's, to see the socket as a crash after any read would leave it. */
ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    int left = 0;
    const ssize_t got = syscall(SYS_recvmsg, fd, message, flags);
    if (got > 0 && ioctl(fd, FIONREAD, &left) == 0)
        most_left = MAX(most_left, left);
    return got;
}

TEST(a_frame_that_was_sent_whole_leaves_the_socket_whole_with_its_descriptor)
{
    int ends[2] = {-1, -1};
    struct channel sender, reader;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    channel_open(&sender, ends[0], KIB);
    channel_open(&reader, ends[1], KIB);

    Pb__Request sent = PB__REQUEST__INIT;
    sent.id = 7;
    assert_int_equal(channel_queue(&sender, &sent.base, STDERR_FILENO), 0);

    CLEANUP(message_free) Pb__Request *got = NULL;
    CLEANUP(close) int passed = -1;
    assert_int_equal(channel_receive(&reader, &pb__request__descriptor, &got, &passed), 0);
    assert_true(got && got->id == 7 && passed >= 0);
    assert_int_equal(most_left, 0);
    channel_close(&sender);
    channel_close(&reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_that_was_sent_whole_leaves_the_socket_whole_with_its_descriptor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
