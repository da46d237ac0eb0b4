/* Fake clients of the daemons, driven by the fuzz target. */
#pragma once

#include "control.pb-c.h"
#include "proto/shm/group_shm.h"
#include "proto/socket/channel.h"
#include "tests/fuzz/input.h"

#define FAKE_CLIENTS_MAX 8
#define FAKE_CLIENT_ROOT (FAKE_CLIENTS_MAX - 1)
#define FAKE_MEMBERS_MAX 32
#define RANKS_MAX 6

/* Each client that has attached has shared this region. */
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

/* A member of a group whose join has been answered. */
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

/* Returns the client, and connects it if necessary. Clients are assigned to the nodes round-robin. */
struct fake_client *fake_client_get(uint32_t index);
/* Returns a client of another user. No input can select it. */
struct fake_client *fake_client_bystander(uint32_t node);
/* Closes the client as if its process had died. */
void fake_client_close(struct fake_client *client);
void fake_clients_close(void);

/* `body` is the message of that kind. Borrows `fd`, which may be -1. */
void fake_client_request(struct fake_client *client, Pb__Request__KindCase kind, void *body, int fd);
void fake_client_send(struct fake_client *client, const Pb__Request *request, int fd);
void fake_client_join(struct fake_client *client, const char *name, uint32_t rank, uint32_t size);
/* Writes to the client's doorbells. */
void fake_client_ring(const struct fake_client *client, const void *bytes, size_t size);

/* Lets the daemons work, and reads their replies. */
void fake_clients_poll(void);

/* These return the one that the input chooses. fake_member_choose returns NULL if there are no members. */
struct fake_client *fake_client_choose(void);
struct fake_member *fake_member_choose(void);
/* Returns a random request, which usually has the right version. If it refers to a member, that is usually
 * one of its client's. */
Pb__Request *request_draw(struct fake_client **client);

/* Operations for input_run. */
operation fake_clients_form_group, fake_clients_request, fake_clients_lose_one, fake_clients_time_out,
    fake_clients_shrink, fake_clients_inquire;
