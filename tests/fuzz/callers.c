/* The daemons' clients, as the target plays them. */
#include "tests/fuzz/callers.h"

#include <errno.h>
#include <sys/socket.h>

#include "proto/base/memfd.h"
#include "tests/fuzz/fibers.h"
#include "tests/fuzz/messages.h"
#include "tests/fuzz/names.h"
#include "tests/fuzz/world.h"

#define JOIN_TIMEOUT_MS 3000
#define BYSTANDER 54321

/* Enough are of one user to make up a group. Then come another user's and root's. */
static const uid_t users[CALLERS_MAX] = {1, 1, 1, 1, 1, 1, 2, 0};
static struct caller callers[CALLERS_MAX + NODES];

struct sitter sitters[SITTERS_MAX];
size_t sitter_count;

void caller_send(struct caller *caller, const Pb__Request *request, int fd)
{
    if (caller->open && channel_queue(&caller->channel, &request->base, fd) == 0)
        channel_flush(&caller->channel);
}

void caller_ask(struct caller *caller, Pb__Request__KindCase kind, void *body, int fd)
{
    Pb__Request request = PB__REQUEST__INIT;
    request.version = SOCKET_VERSION;
    request.id = 1;
    request.kind_case = kind;
    request.status = body; /* in a union with the other kinds */
    caller_send(caller, &request, fd);
}

static void attach(struct caller *caller, uint32_t workers)
{
    Pb__Attach attach = PB__ATTACH__INIT;
    for (; attach.worker < workers; attach.worker++)
        caller_ask(caller, PB__REQUEST__KIND_ATTACH, &attach, -1);

    Pb__Region region = PB__REGION__INIT;
    region.id = REGION_ID;
    caller_ask(caller, PB__REQUEST__KIND_ADD_REGION, &region, caller->region);
}

static struct caller *connect_caller(struct caller *caller, uint32_t node, uid_t user)
{
    if (caller->open)
        return caller;

    *caller = (struct caller){.open = true, .region = memfd_sealed("region", REGION_BYTES)};
    REQUIRE(caller->region >= 0);
    channel_open(&caller->channel, world_connect(node, user), REPLY_BYTES_MAX);
    /* Root's is a collctl, which has not attached. */
    if (user)
        attach(caller, world_daemon(node)->runtime.engine_pool.count);
    return caller;
}

struct caller *caller_get(uint32_t index)
{
    return connect_caller(&callers[index], index % world_nodes(), users[index]);
}

struct caller *caller_bystander(uint32_t node)
{
    return connect_caller(&callers[CALLERS_MAX + node], node, BYSTANDER);
}

void caller_close(struct caller *caller)
{
    if (!caller->open)
        return;

    /* The socket may have been passed over itself. */
    shutdown(caller->channel.fd, SHUT_RDWR);
    channel_close(&caller->channel);
    close(caller->region);
    while (caller->passed_count)
        close(caller->passed[--caller->passed_count]);
    caller->open = false;
}

void callers_close(void)
{
    for (size_t i = 0; i < LENGTH(callers); i++)
        caller_close(&callers[i]);
    while (sitter_count) {
        shm_detach(&sitters[--sitter_count].shm);
        close(sitters[sitter_count].shm_fd);
    }
}

void caller_join(struct caller *caller, const char *name, uint32_t rank, uint32_t size)
{
    Pb__Join join = PB__JOIN__INIT;
    join.name = (char *)name;
    join.rank = rank;
    join.size = size;
    join.timeout_ms = JOIN_TIMEOUT_MS;
    caller_ask(caller, PB__REQUEST__KIND_JOIN, &join, -1);
}

void caller_ring(const struct caller *caller, const void *bytes, size_t size)
{
    for (size_t i = 0; i < caller->passed_count; i++)
        send(caller->passed[i], bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* The shared segment may have been scribbled on already. */
static void sit_down(struct caller *caller, const Pb__Joined *joined, int *fd)
{
    struct sitter *sitter = &sitters[sitter_count];
    const struct shm_header *header = &sitter->shm.header;

    *sitter = (struct sitter){caller, .handle = joined->handle, .member = joined->member};
    if (shm_attach(&sitter->shm, *fd) < 0 || joined->member >= header->members || !header->size ||
        header->size > RANKS_MAX)
        return shm_detach(&sitter->shm);
    sitter->shm_fd = take_fd(fd);
    sitter_count++;
}

static bool hear(struct caller *caller)
{
    CLEANUP(message_free) Pb__Reply *reply = NULL;
    CLEANUP(close) int fd = -1;
    const int r = channel_receive(&caller->channel, &pb__reply__descriptor, &reply, &fd);
    REQUIRE(r != -EBADMSG && r != -EMSGSIZE);
    if (r < 0 && r != -EAGAIN)
        caller_close(caller);
    if (r != 0)
        return false;

    if (reply->kind_case == PB__REPLY__KIND_JOINED && sitter_count < SITTERS_MAX)
        sit_down(caller, reply->joined, &fd);
    else if (fd >= 0 && caller->passed_count < LENGTH(caller->passed))
        caller->passed[caller->passed_count++] = take_fd(&fd);
    return true;
}

void callers_listen(void)
{
    fibers_settle();
    for (struct caller *caller = callers; caller < callers + LENGTH(callers); caller++)
        while (caller->open && hear(caller))
            continue;
}

struct caller *caller_choose(void)
{
    return caller_get(input_below(CALLERS_MAX));
}

struct sitter *sitter_choose(void)
{
    return sitter_count ? &sitters[sitter_count - 1 - input_below(sitter_count)] : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): no request contains itself. */
static void name_member_area(ProtobufCMessage *message, const struct sitter *sitter)
{
    for (unsigned i = 0; message && i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        void *value = (char *)message + field->offset;
        if (strcmp(field->name, "handle") == 0)
            *(uint32_t *)value = sitter->handle;
        else if (strcmp(field->name, "member") == 0)
            *(uint32_t *)value = sitter->member;
        else if (field->descriptor == &pb__member_ref__descriptor)
            name_member_area(*(ProtobufCMessage **)value, sitter);
    }
}

Pb__Request *request_draw(struct caller **caller)
{
    const struct sitter *sitter = input_one_in(2) ? sitter_choose() : NULL;
    *caller = sitter ? sitter->caller : caller_choose();

    Pb__Request *request = message_draw(&pb__request__descriptor);
    request->version = input_one_in(32) ? request->version : SOCKET_VERSION;
    request->id = !input_one_in(8);
    if (sitter)
        name_member_area((ProtobufCMessage *)request->status, sitter);
    return request;
}

/* Ranks may share a caller, and the last may stay away. */
void callers_form_group(void)
{
    const char *name = INPUT_AMONG(group_names);
    const uint32_t size = 1 + (input_below(RANKS_MAX) + 2) % RANKS_MAX, present = size - input_one_in(8);
    const uint32_t first = input_below(RANKS_MAX), step = 1 + input_below(RANKS_MAX);

    for (uint32_t rank = 0; rank < present; rank++)
        caller_join(caller_get((first + rank * step) % RANKS_MAX), name, rank, size);
    callers_listen();
}

void callers_request(void)
{
    struct caller *caller;
    const Pb__Request *request = request_draw(&caller);
    caller_send(caller, request, -1);
    callers_listen();
}

void callers_lose_one(void)
{
    caller_close(&callers[input_below(CALLERS_MAX)]);
    callers_listen();
}

/* As root, about the groups of the user that most callers are. */
void callers_inquire(void)
{
    Pb__Inquiry inquiry = PB__INQUIRY__INIT;
    inquiry.topic = input_below(pb__topic__descriptor.n_values);
    inquiry.name = (char *)(input_one_in(4) ? "" : INPUT_AMONG(group_names));
    inquiry.calls = (uint32_t)input_number();
    inquiry.owner_case = input_one_in(2) ? PB__INQUIRY__OWNER_UID : PB__INQUIRY__OWNER__NOT_SET;
    inquiry.uid = users[0];
    inquiry.generation =
        inquiry.topic == PB__TOPIC__TRACE && sitter_count ? sitters[0].shm.header.generation : 0;
    caller_ask(caller_get(CALLER_ROOT), PB__REQUEST__KIND_INQUIRE, &inquiry, -1);
    callers_listen();
}

void callers_time_out(void)
{
    const struct sitter *sitter = sitter_choose();
    if (!sitter)
        return;

    Pb__GiveUp give_up = PB__GIVE_UP__INIT;
    give_up.why = PB__STATUS__TIMEOUT;
    name_member_area(&give_up.base, sitter);
    caller_ask(sitter->caller, PB__REQUEST__KIND_GIVE_UP, &give_up, -1);
    callers_listen();
}

/* Some of a group's members may die instead, or stay away. */
void callers_shrink(void)
{
    const struct sitter *chosen = sitter_choose();
    Pb__Shrink shrink = PB__SHRINK__INIT;
    shrink.parent = &(Pb__MemberRef)PB__MEMBER_REF__INIT;
    shrink.timeout_ms = JOIN_TIMEOUT_MS;

    for (const struct sitter *sitter = sitters; sitter < sitters + sitter_count; sitter++) {
        if (!sit_together(sitter, chosen))
            continue;
        name_member_area(&shrink.base, sitter);
        shrink.completed = sitter->posted;
        if (!input_one_in(4))
            caller_ask(sitter->caller, PB__REQUEST__KIND_SHRINK, &shrink, -1);
        else if (input_one_in(2))
            caller_close(sitter->caller);
    }
    callers_listen();
    fibers_pass(SECOND / 2);
    callers_listen();
}
