/* One connection to the Unix socket, from a process that uses libcolld or from collctl. Main thread only. */
#pragma once

#include "control.pb-c.h"
#include "daemon/runtime/runtime.h"
#include "proto/socket/channel.h"

/* The id of every client's first request. Knowing it lets the daemon refuse a connection before reading
 * from it. */
#define FIRST_REQUEST_ID 1

/* The uid of a client that is a thread of the daemon. When it disconnects, its ranks count as having left,
 * not died. */
#define UID_INTERNAL ((uid_t)-1)

struct client;

struct clients_owner {
    void *context;
    /* Serves one request. May take `*passed_fd`, which is -1 if the request came without a descriptor. */
    void (*request)(void *context, struct client *client, const Pb__Request *request, int *passed_fd);
    /* The client is about to be freed. The owner must end its joins and its groups' memberships. */
    void (*closing)(void *context, struct client *client);
};

/* All connections. In each turn of the event loop, a user gets a fixed time for requests across all their
 * connections. So a flood delays neither other users nor the heartbeats. A client whose user has no time
 * left is deferred to a later turn. */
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
    struct charge charge; /* none for a spare connection, which may query but not attach */

    struct channel channel;
    struct event *readable, *writable;
    bool failed; /* it is closed at the loop's next turn */
    uint32_t first_id; /* of the first request to this daemon that was not a repeat; 0 until then */

    /* Only for a library that has attached. */
    struct event *death;
    struct doorbell *doorbells[WORKERS_MAX];
    struct regions *regions;
    struct joining_rank *joining_ranks;
    struct member *members;
    struct member *channel_ends; /* those of `members` whose groups are channels */
    struct fd_bundle *fd_bundle;

    struct record *record; /* only for the connection that an MPI process has sent its record on */
    Pb__Tuning *tuning; /* only for a trial's rank, until its group takes it */
};

/* Adds a client for an accepted socket. Takes `fd`, even on failure. Returns 0, -EDQUOT if the user has
 * too many connections, or another -errno. */
int client_new(struct clients *clients, int fd);

/* Like client_new, for a thread of the daemon, which gets UID_INTERNAL. Its group will use `*tuning`, an
 * unpacked message that this takes on success. */
int client_new_internal(struct clients *clients, int fd, Pb__Tuning **tuning);

/* Restores a connection that the previous daemon saved, or closes it if that fails. Takes `bundle`. */
void client_inherit(struct clients *clients, struct fd_bundle *bundle);

/* Puts the client's socket in the fd store, with its first doorbell or -1, unless the client is a thread of
 * the daemon. */
void client_save(struct client *client, uint32_t worker, int doorbell);

/* Closes the connection and frees the client. It must have no joins or members left. */
void client_free(struct client *client);

/* Ends the connection when its process does, even if a child has kept the socket. */
void client_watch_process(struct client *client);

/* REPLY(STATUS, .status = &info) lasts to the end of its block. */
#define REPLY(kind, ...) \
    (&(Pb__Reply){PB_BASE(reply), .error = "", .kind_case = PB__REPLY__KIND_##kind, __VA_ARGS__})

/* Queues the reply to request `id`; an id of 0 gets none. Borrows `reply` and `passed_fd`, which may be
 * -1. If sending fails, the client is closed later from the event loop, so the caller can keep using it. */
void client_reply(struct client *client, uint32_t id, Pb__Reply *reply, int passed_fd);

/* Sends a reply that answers no request. */
void client_notify(struct client *client, const Pb__Reply *reply);

/* Like client_reply, with an error status and message. */
PRINTF(4) void client_refuse(struct client *client, uint32_t id, Pb__Status status, const char *format, ...);

/* Refuses a request because the user has reached the limit on `resource`. */
void client_refuse_limit(struct client *client, uint32_t id, enum resource resource);

/* Refuses a request because the daemon is out of memory. */
void client_refuse_for_memory(struct client *client, uint32_t id);

/* Returns true if the client is an administrator or runs as `owner`. */
static inline bool client_may_see(const struct client *client, uid_t owner)
{
    return client->is_admin || client->credentials.uid == owner;
}
