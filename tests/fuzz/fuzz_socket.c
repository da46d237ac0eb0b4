/* Whatever several users send to one daemon's socket. */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "proto/base/memfd.h"
#include "tests/fuzz/calls.h"
#include "tests/fuzz/fibers.h"
#include "tests/fuzz/messages.h"
#include "tests/fuzz/world.h"

#define FLOOD_MAX 400

static int make_sealed(UNUSED const struct caller *caller)
{
    return memfd_sealed("passed", input_number());
}

static int make_unsealed(UNUSED const struct caller *caller)
{
    return memfd_create("passed", 0);
}

static int make_unwritable(UNUSED const struct caller *caller)
{
    const int fd = memfd_create("passed", MFD_ALLOW_SEALING);
    REQUIRE(ftruncate(fd, KIB) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_WRITE) == 0);
    return fd;
}

static int make_counter(UNUSED const struct caller *caller)
{
    return eventfd(0, 0);
}

static int copy_socket(const struct caller *caller)
{
    return caller->open ? dup(caller->channel.fd) : -1;
}

static int copy_doorbell(const struct caller *caller)
{
    return caller->passed_count ? dup(caller->passed[0]) : -1;
}

static int copy_shm(UNUSED const struct caller *caller)
{
    const struct sitter *sitter = sitter_choose();
    return sitter ? dup(sitter->shm_fd) : -1;
}

static int draw_descriptor(const struct caller *caller)
{
    static int (*const makers[])(const struct caller *) = {
        make_sealed, make_unsealed, make_unwritable, make_counter, copy_socket, copy_doorbell, copy_shm,
    };
    return INPUT_AMONG(makers)(caller);
}

static void request_with_descriptor(void)
{
    struct caller *caller;
    const Pb__Request *request = request_draw(&caller);
    CLEANUP(close) const int fd = draw_descriptor(caller);
    caller_send(caller, request, fd);
    callers_listen();
}

/* It may take the place of the region that the caller's posts name. */
static void share_region(void)
{
    struct caller *caller = caller_choose();
    Pb__Region *region = message_draw(&pb__region__descriptor);
    CLEANUP(close) const int fd = draw_descriptor(caller);

    if (input_one_in(2))
        caller_ask(caller, PB__REQUEST__KIND_DROP_REGION, region, -1);
    caller_ask(caller, PB__REQUEST__KIND_ADD_REGION, region, fd);
    callers_listen();
}

/* The daemon finds it together with whatever comes next, and nobody reads the replies. */
static void request_in_haste(void)
{
    struct caller *caller;
    const Pb__Request *request = request_draw(&caller);
    const bool floods = input_one_in(8) && request->kind_case != PB__REQUEST__KIND_EXPLAIN;

    for (uint32_t more = floods ? input_below(FLOOD_MAX) : 0; more > 0; more--)
        caller_send(caller, request, -1);
    caller_send(caller, request, -1);
    fibers_run(input_below(4));
}

static void send_with_descriptors(const struct caller *caller, int socket, struct iovec bytes)
{
    int fds[2] = {-1, -1};
    size_t count = 0;
    while (count < LENGTH(fds) && input_one_in(2) && (fds[count] = draw_descriptor(caller)) >= 0)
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

/* To the socket, most often as one frame, or to a doorbell. */
static void send_bytes(void)
{
    const struct caller *caller = caller_choose();
    const int socket = caller->passed_count && input_one_in(4) ? caller->passed[0] : caller->channel.fd;
    struct {
        uint32_t length;
        uint8_t bytes[32];
    } frame;

    const size_t size = input_bytes(frame.bytes, sizeof(frame.bytes));
    frame.length = (uint32_t)(input_one_in(4) ? input_number() : size);
    const size_t skipped = input_one_in(4) ? sizeof(frame.length) : 0;
    send_with_descriptors(caller, socket,
                          (struct iovec){(char *)&frame + skipped, sizeof(frame.length) + size - skipped});
    callers_listen();
}

static void stop_reading_or_writing(void)
{
    const struct caller *caller = caller_choose();
    shutdown(caller->channel.fd, input_one_in(2) ? SHUT_RD : SHUT_WR);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static operation *const operations[] = {
        callers_form_group, callers_request,         callers_request, callers_request,  callers_request,
        request_in_haste,   request_with_descriptor, share_region,    send_bytes,       calls_run,
        callers_lose_one,   stop_reading_or_writing, world_wait,      callers_time_out, callers_shrink,
        callers_inquire,    request_in_haste,
    };

    input_open(bytes, size);
    world_open(1);
    input_play(operations, LENGTH(operations));
    world_close();
    return 0;
}
