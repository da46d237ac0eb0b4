/* The daemons' clients, as the target plays them. */
#pragma once

#include "control.pb-c.h"
#include "proto/shm/group_shm.h"
#include "proto/socket/channel.h"
#include "tests/fuzz/input.h"

#define FAKE_CLIENTS_MAX 8
#define FAKE_CLIENT_ROOT (FAKE_CLIENTS_MAX - 1)
#define FAKE_MEMBERS_MAX 32
#define RANKS_MAX 6

/* Each caller that has attached has shared this region. */
#define REGION_ID 1
#define REGION_BYTES (2 * MIB)

struct fake_client {
    bool open;
    struct channel channel;
    int region;
    int passed[8]; /* the first descriptors that replies brought: doorbells and the like, but no shared
                      segments */
    size_t passed_count;
};

/* A member, once its join has been answered. */
struct fake_member {
    struct fake_client *client;
    uint32_t handle, member;
    struct group_shm shm;
    int shm_fd;
    uint64_t posted;
};

extern struct fake_member fake_members[FAKE_MEMBERS_MAX];
extern size_t fake_member_count;

static inline bool in_same_group(const struct fake_member *one, const struct fake_member *other)
{
    return one->shm.header.generation == other->shm.header.generation;
}

/* Connects it if need be. Callers are dealt out over the nodes. */
struct fake_client *fake_client_get(uint32_t index);
/* Another user's, which no input can name. */
struct fake_client *fake_client_bystander(uint32_t node);
/* As if its process had died. */
void fake_client_close(struct fake_client *client);
void fake_clients_close(void);

/* `body` is the message of that kind. Borrows `fd`, which may be -1. */
void fake_client_request(struct fake_client *client, Pb__Request__KindCase kind, void *body, int fd);
void fake_client_send(struct fake_client *client, const Pb__Request *request, int fd);
void fake_client_join(struct fake_client *client, const char *name, uint32_t rank, uint32_t size);
/* Writes to its doorbells. */
void fake_client_ring(const struct fake_client *client, const void *bytes, size_t size);

/* Lets the daemons work, and reads their replies. */
void fake_clients_poll(void);

/* Of the input's choice. There may be no sitter. */
struct fake_client *fake_client_choose(void);
struct fake_member *fake_member_choose(void);
/* A request that most often has the right version, and names one of its caller's member areas if it names
 * any. */
Pb__Request *request_draw(struct fake_client **client);

/* Operations. */
operation fake_clients_form_group, fake_clients_request, fake_clients_lose_one, fake_clients_time_out,
    fake_clients_shrink, fake_clients_inquire;
