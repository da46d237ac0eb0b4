/* Fuzzes what several users send to one daemon's socket. */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "proto/base/memfd.h"
#include "tests/fuzz/calls.h"
#include "tests/fuzz/fibers.h"
#include "tests/fuzz/messages.h"
#include "tests/fuzz/testbed.h"

#define FLOOD_MAX 400

static int make_sealed(UNUSED const struct fake_client *client)
{
    return memfd_sealed("passed", input_number());
}

static int make_unsealed(UNUSED const struct fake_client *client)
{
    return memfd_create("passed", 0);
}

static int make_unwritable(UNUSED const struct fake_client *client)
{
    const int fd = memfd_create("passed", MFD_ALLOW_SEALING);
    REQUIRE(ftruncate(fd, KIB) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_WRITE) == 0);
    return fd;
}

static int make_counter(UNUSED const struct fake_client *client)
{
    return eventfd(0, 0);
}

static int copy_socket(const struct fake_client *client)
{
    return client->open ? dup(client->channel.fd) : -1;
}

static int copy_doorbell(const struct fake_client *client)
{
    return client->passed_count ? dup(client->passed[0]) : -1;
}

static int copy_shm(UNUSED const struct fake_client *client)
{
    const struct fake_member *fake_member = fake_member_choose();
    return fake_member ? dup(fake_member->shm_fd) : -1;
}

static int draw_descriptor(const struct fake_client *client)
{
    static int (*const factories[])(const struct fake_client *) = {
        make_sealed, make_unsealed, make_unwritable, make_counter, copy_socket, copy_doorbell, copy_shm,
    };
    return INPUT_AMONG(factories)(client);
}

static void request_with_descriptor(void)
{
    struct fake_client *client;
    const Pb__Request *request = request_draw(&client);
    CLEANUP(close) const int fd = draw_descriptor(client);
    fake_client_send(client, request, fd);
    fake_clients_poll();
}

/* The new region may replace the one that the client's posts refer to. */
static void share_region(void)
{
    struct fake_client *client = fake_client_choose();
    Pb__Region *region = message_draw(&pb__region__descriptor);
    CLEANUP(close) const int fd = draw_descriptor(client);

    if (input_one_in(2))
        fake_client_request(client, PB__REQUEST__KIND_DROP_REGION, region, -1);
    fake_client_request(client, PB__REQUEST__KIND_ADD_REGION, region, fd);
    fake_clients_poll();
}

/* The daemon reads this request together with the next input, and nobody reads the replies. */
static void request_without_waiting(void)
{
    struct fake_client *client;
    const Pb__Request *request = request_draw(&client);
    const bool floods = input_one_in(8) && request->kind_case != PB__REQUEST__KIND_EXPLAIN;

    for (uint32_t more = floods ? input_below(FLOOD_MAX) : 0; more > 0; more--)
        fake_client_send(client, request, -1);
    fake_client_send(client, request, -1);
    fibers_run(input_below(4));
}

static void send_with_descriptors(const struct fake_client *client, int socket, struct iovec bytes)
{
    int fds[2] = {-1, -1};
    size_t count = 0;
    while (count < LENGTH(fds) && input_one_in(2) && (fds[count] = draw_descriptor(client)) >= 0)
        count++;

    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(fds))];
    } rights = {.header = {CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&rights.header), fds, sizeof(fds));
    const struct msghdr header = {
        .msg_iov = &bytes, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = rights.header.cmsg_len};
    sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
    while (count)
        close(fds[--count]);
}

/* Sends bytes to the socket, usually as one frame, or to a doorbell. */
static void send_bytes(void)
{
    const struct fake_client *client = fake_client_choose();
    const int socket = client->passed_count && input_one_in(4) ? client->passed[0] : client->channel.fd;
    struct {
        uint32_t length;
        uint8_t bytes[32];
    } frame;

    const size_t size = input_bytes(frame.bytes, sizeof(frame.bytes));
    frame.length = (uint32_t)(input_one_in(4) ? input_number() : size);
    const size_t skipped = input_one_in(4) ? sizeof(frame.length) : 0;
    send_with_descriptors(client, socket,
                          (struct iovec){(char *)&frame + skipped, sizeof(frame.length) + size - skipped});
    fake_clients_poll();
}

static void stop_reading_or_writing(void)
{
    const struct fake_client *client = fake_client_choose();
    shutdown(client->channel.fd, input_one_in(2) ? SHUT_RD : SHUT_WR);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static operation *const operations[] = {
        fake_clients_form_group,
        fake_clients_request,
        fake_clients_request,
        fake_clients_request,
        fake_clients_request,
        request_without_waiting,
        request_with_descriptor,
        share_region,
        send_bytes,
        calls_run,
        fake_clients_lose_one,
        stop_reading_or_writing,
        testbed_wait,
        fake_clients_time_out,
        fake_clients_shrink,
        fake_clients_inquire,
        request_without_waiting,
    };

    input_open(bytes, size);
    testbed_open(1);
    input_run(operations, LENGTH(operations));
    testbed_close();
    return 0;
}
