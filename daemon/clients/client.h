/* One connection to the Unix socket: a process that uses libcolld, or a collctl. */
#pragma once

#include "control.pb-c.h"
#include "daemon/runtime/runtime.h"
#include "proto/socket/channel.h"

/* The library and collctl both begin with this, so a connection can be refused before it has asked. */
#define FIRST_REQUEST_ID 1

/* The uid of a client that is a thread of the daemon. It may leave without a word, but it does not die. */
#define UID_INTERNAL ((uid_t)-1)

struct client;

struct clients_owner {
    void *context;
    /* Serves one request. May take `*passed_fd`, which is -1 if the request came without a descriptor. */
    void (*request)(void *context, struct client *client, const Pb__Request *request, int *passed_fd);
    /* The client is about to be freed. The owner must end its joins and its groups' memberships. */
    void (*closing)(void *context, struct client *client);
};

/* All connections. In each turn of the event loop a user's requests get a little time, however many
 * connections they come on, so a flood delays neither other users nor the heartbeats. A client whose user has
 * no time left is deferred to a later turn. */
struct clients {
    struct runtime *runtime;
    struct clients_owner owner;
    struct client *list;
    struct client *deferred; /* oldest first */
    uint64_t turn;
};

/* Begins a turn of the event loop by serving deferred clients. Returns true if some are still deferred. */
bool clients_begin_turn(struct clients *clients);

struct client {
    struct client *prev, *next;
    struct client *prev_deferred, *next_deferred;
    struct clients *clients;
    struct runtime *runtime;
    struct ucred credentials;
    bool is_admin; /* root, or in the admin_group */
    struct account *account;
    struct charge charge; /* none for a spare connection, which may ask but not attach */

    struct channel channel;
    struct event *readable, *writable;
    bool failed; /* it is closed at the loop's next turn */
    uint32_t first_id; /* that this daemon has had from it, repetitions aside; 0 before that */

    /* Only for a library that has attached. */
    struct event *death;
    struct doorbell *doorbells[WORKERS_MAX];
    struct regions *regions;
    struct joining_rank *joining_ranks;
    struct member *members;
    struct fd_bundle *fd_bundle;

    Pb__Tuning *tuning; /* only for a trial's rank, until its group takes it */
};

/* Takes `fd`. */
int client_new(struct clients *clients, int fd);
/* The same for a thread of the daemon, as a user that no process can be. Its group will run by `*tuning`, an
 * unpacked message that this takes on success. */
int client_new_internal(struct clients *clients, int fd, Pb__Tuning **tuning);
/* Takes a connection over from the last daemon. Takes `fd_bundle`. */
void client_inherit(struct clients *clients, struct fd_bundle *fd_bundle);
/* Gives it an fd bundle with its socket, unless it is a thread of the daemon. */
void client_save(struct client *client);
/* Only once its joins and groups are gone. */
void client_free(struct client *client);

/* Ends the connection when its process does, even if a child has kept the socket. */
void client_watch_process(struct client *client);

/* REPLY(STATUS, .status = &info) lasts to the end of its block. */
#define REPLY(kind, ...) \
    (&(Pb__Reply){PROTOBUF_C_MESSAGE_INIT(&pb__reply__descriptor), .error = "", \
                  .kind_case = PB__REPLY__KIND_##kind, __VA_ARGS__})

/* These never close the client under their caller's feet. An id of 0 asked for no reply. */
void client_reply(struct client *client, uint32_t id, Pb__Reply *reply, int passed_fd);
PRINTF(4) void client_refuse(struct client *client, uint32_t id, Pb__Status status, const char *format, ...);
void client_refuse_limit(struct client *client, uint32_t id, enum resource resource);
void client_refuse_for_memory(struct client *client, uint32_t id);

static inline bool client_may_see(const struct client *client, uid_t owner)
{
    return client->is_admin || client->credentials.uid == owner;
}
