/* Fake clients of the daemons, driven by the fuzz target. */
#include "tests/fuzz/fake_clients.h"

#include <errno.h>
#include <sys/socket.h>

#include "proto/base/memfd.h"
#include "tests/fuzz/fibers.h"
#include "tests/fuzz/messages.h"
#include "tests/fuzz/names.h"
#include "tests/fuzz/testbed.h"

#define JOIN_TIMEOUT_MS 3000
#define BYSTANDER 54321

/* The first six clients have the same user, so they can form a group. The others are a second user and
 * root. */
static const uid_t users[FAKE_CLIENTS_MAX] = {1, 1, 1, 1, 1, 1, 2, 0};
static struct fake_client clients[FAKE_CLIENTS_MAX + NODES];

struct fake_member fake_members[FAKE_MEMBERS_MAX];
size_t fake_member_count;

void fake_client_send(struct fake_client *client, const Pb__Request *request, int fd)
{
    if (client->open && channel_queue(&client->channel, &request->base, fd) == 0)
        channel_flush(&client->channel);
}

void fake_client_request(struct fake_client *client, Pb__Request__KindCase kind, void *body, int fd)
{
    Pb__Request request = PB__REQUEST__INIT;
    request.version = SOCKET_VERSION;
    request.id = 1;
    request.kind_case = kind;
    request.status = body; /* in a union with the other kinds */
    fake_client_send(client, &request, fd);
}

static void attach(struct fake_client *client, uint32_t workers)
{
    Pb__Attach attach = PB__ATTACH__INIT;
    for (; attach.worker < workers; attach.worker++)
        fake_client_request(client, PB__REQUEST__KIND_ATTACH, &attach, -1);

    Pb__Region region = PB__REGION__INIT;
    region.id = REGION_ID;
    fake_client_request(client, PB__REQUEST__KIND_ADD_REGION, &region, client->region);
}

static struct fake_client *connect_client(struct fake_client *client, uint32_t node, uid_t user)
{
    if (client->open)
        return client;

    *client = (struct fake_client){.open = true, .region = memfd_sealed("region", REGION_BYTES)};
    REQUIRE(client->region >= 0);
    channel_open(&client->channel, testbed_connect(node, user), REPLY_BYTES_MAX);
    /* Root's client acts like collctl, so it does not attach. */
    if (user)
        attach(client, testbed_daemon(node)->runtime.engine_pool.count);
    return client;
}

struct fake_client *fake_client_get(uint32_t index)
{
    return connect_client(&clients[index], index % testbed_nodes(), users[index]);
}

struct fake_client *fake_client_bystander(uint32_t node)
{
    return connect_client(&clients[FAKE_CLIENTS_MAX + node], node, BYSTANDER);
}

void fake_client_close(struct fake_client *client)
{
    if (!client->open)
        return;

    /* The socket may have been sent through itself, and then close alone would not end the connection. */
    shutdown(client->channel.fd, SHUT_RDWR);
    channel_close(&client->channel);
    close(client->region);
    while (client->passed_count)
        close(client->passed[--client->passed_count]);
    client->open = false;
}

void fake_clients_close(void)
{
    for (size_t i = 0; i < LENGTH(clients); i++)
        fake_client_close(&clients[i]);
    while (fake_member_count) {
        shm_detach(&fake_members[--fake_member_count].shm);
        close(fake_members[fake_member_count].shm_fd);
    }
}

void fake_client_join(struct fake_client *client, const char *name, uint32_t rank, uint32_t size)
{
    Pb__Join join = PB__JOIN__INIT;
    join.name = (char *)name;
    join.rank = rank;
    join.size = size;
    join.timeout_ms = JOIN_TIMEOUT_MS;
    fake_client_request(client, PB__REQUEST__KIND_JOIN, &join, -1);
}

void fake_client_ring(const struct fake_client *client, const void *bytes, size_t size)
{
    for (size_t i = 0; i < client->passed_count; i++)
        send(client->passed[i], bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* The shared segment may have been scribbled on already. */
static void add_member(struct fake_client *client, const Pb__Joined *joined, int *fd)
{
    struct fake_member *fake_member = &fake_members[fake_member_count];
    const struct shm_header *header = &fake_member->shm.header;

    *fake_member = (struct fake_member){client, .handle = joined->handle, .member = joined->member};
    if (shm_attach(&fake_member->shm, *fd) < 0 || joined->member >= header->members || !header->size ||
        header->size > RANKS_MAX)
        return shm_detach(&fake_member->shm);
    fake_member->shm_fd = take_fd(fd);
    fake_member_count++;
}

static bool read_reply(struct fake_client *client)
{
    CLEANUP(message_free) Pb__Reply *reply = NULL;
    CLEANUP(close) int fd = -1;
    const int r = channel_receive(&client->channel, &pb__reply__descriptor, &reply, &fd);
    REQUIRE(r != -EBADMSG && r != -EMSGSIZE);
    if (r < 0 && r != -EAGAIN)
        fake_client_close(client);
    if (r != 0)
        return false;

    if (reply->kind_case == PB__REPLY__KIND_JOINED && fake_member_count < FAKE_MEMBERS_MAX)
        add_member(client, reply->joined, &fd);
    else if (fd >= 0 && client->passed_count < LENGTH(client->passed))
        client->passed[client->passed_count++] = take_fd(&fd);
    return true;
}

void fake_clients_poll(void)
{
    fibers_settle();
    for (struct fake_client *client = clients; client < clients + LENGTH(clients); client++)
        while (client->open && read_reply(client))
            continue;
}

struct fake_client *fake_client_choose(void)
{
    return fake_client_get(input_below(FAKE_CLIENTS_MAX));
}

struct fake_member *fake_member_choose(void)
{
    return fake_member_count ? &fake_members[fake_member_count - 1 - input_below(fake_member_count)] : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): no request contains itself. */
static void name_member_area(ProtobufCMessage *message, const struct fake_member *fake_member)
{
    for (unsigned i = 0; message && i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        void *value = (char *)message + field->offset;
        if (strcmp(field->name, "handle") == 0)
            *(uint32_t *)value = fake_member->handle;
        else if (strcmp(field->name, "member") == 0)
            *(uint32_t *)value = fake_member->member;
        else if (field->descriptor == &pb__member_ref__descriptor)
            name_member_area(*(ProtobufCMessage **)value, fake_member);
    }
}

Pb__Request *request_draw(struct fake_client **client)
{
    const struct fake_member *fake_member = input_one_in(2) ? fake_member_choose() : NULL;
    *client = fake_member ? fake_member->client : fake_client_choose();

    Pb__Request *request = message_draw(&pb__request__descriptor);
    request->version = input_one_in(32) ? request->version : SOCKET_VERSION;
    request->id = !input_one_in(8);
    if (fake_member)
        name_member_area((ProtobufCMessage *)request->status, fake_member);
    return request;
}

/* Several ranks may share a client, and the last rank may never join. */
void fake_clients_form_group(void)
{
    const char *name = INPUT_AMONG(group_names);
    const uint32_t size = 1 + (input_below(RANKS_MAX) + 2) % RANKS_MAX, present = size - input_one_in(8);
    const uint32_t first = input_below(RANKS_MAX), step = 1 + input_below(RANKS_MAX);

    for (uint32_t rank = 0; rank < present; rank++)
        fake_client_join(fake_client_get((first + rank * step) % RANKS_MAX), name, rank, size);
    fake_clients_poll();
}

void fake_clients_request(void)
{
    struct fake_client *client;
    const Pb__Request *request = request_draw(&client);
    fake_client_send(client, request, -1);
    fake_clients_poll();
}

void fake_clients_lose_one(void)
{
    fake_client_close(&clients[input_below(FAKE_CLIENTS_MAX)]);
    fake_clients_poll();
}

/* Asks as root about the groups of the user that owns most clients. */
void fake_clients_inquire(void)
{
    Pb__Inquiry inquiry = PB__INQUIRY__INIT;
    inquiry.topic = input_below(pb__topic__descriptor.n_values);
    inquiry.name = (char *)(input_one_in(4) ? "" : INPUT_AMONG(group_names));
    inquiry.calls = (uint32_t)input_number();
    inquiry.owner_case = input_one_in(2) ? PB__INQUIRY__OWNER_UID : PB__INQUIRY__OWNER__NOT_SET;
    inquiry.uid = users[0];
    inquiry.generation =
        inquiry.topic == PB__TOPIC__TRACE && fake_member_count ? fake_members[0].shm.header.generation : 0;
    fake_client_request(fake_client_get(FAKE_CLIENT_ROOT), PB__REQUEST__KIND_INQUIRE, &inquiry, -1);
    fake_clients_poll();
}

void fake_clients_time_out(void)
{
    const struct fake_member *fake_member = fake_member_choose();
    if (!fake_member)
        return;

    Pb__GiveUp give_up = PB__GIVE_UP__INIT;
    give_up.why = PB__STATUS__TIMEOUT;
    name_member_area(&give_up.base, fake_member);
    fake_client_request(fake_member->client, PB__REQUEST__KIND_GIVE_UP, &give_up, -1);
    fake_clients_poll();
}

/* Some of the group's members may die instead of shrinking, or do nothing. */
void fake_clients_shrink(void)
{
    const struct fake_member *chosen = fake_member_choose();
    Pb__Shrink shrink = PB__SHRINK__INIT;
    shrink.parent = &(Pb__MemberRef)PB__MEMBER_REF__INIT;
    shrink.timeout_ms = JOIN_TIMEOUT_MS;

    for (const struct fake_member *fake_member = fake_members; fake_member < fake_members + fake_member_count;
         fake_member++) {
        if (!in_same_group(fake_member, chosen))
            continue;
        name_member_area(&shrink.base, fake_member);
        shrink.completed = fake_member->posted;
        if (!input_one_in(4))
            fake_client_request(fake_member->client, PB__REQUEST__KIND_SHRINK, &shrink, -1);
        else if (input_one_in(2))
            fake_client_close(fake_member->client);
    }
    fake_clients_poll();
    fibers_pass(SECOND / 2);
    fake_clients_poll();
}
