/* A rank's unfinished sends and receives in one group.
 *
 * A message is in one of three states:
 *
 * - Deferred: it is in the mailbox's list. It receives from any rank and has no sender yet, or its channel
 *   has no room, or it must not overtake an earlier deferred message.
 * - Posted: it is a call on its channel, and in that end's list. The daemon can finish it without this rank.
 *   It is deferred again if the peer closed the channel just before.
 * - Finished: it has its status, which a wait has yet to collect.
 *
 * Deferred messages advance whenever a thread of this process waits in libcolld, for any call. */
#pragma once

#include "client/lib/channel.h"

struct message {
    struct colld_request handle; /* for the user */
    struct message *prev, *next;
    struct mailbox *mailbox;
    struct channel_key key; /* the peer may be COLLD_ANY_RANK */
    enum residence residence;
    struct user_args args;
    bool attended; /* a thread waits for it until it has finished */
    int64_t created, waited, last_waited;

    struct end *end; /* NULL unless it is posted, and after the mailbox has been closed */
    struct colld_request *call; /* NULL unless it is posted */
    uint64_t call_number;
    bool is_in_wait; /* a thread waits for `call` without the mailbox's lock, and will release it */
    int source; /* the peer that it was posted to */

    colld_status status;
    char *error;
};

struct mailbox {
    struct mailbox *prev, *next; /* in the process's list, until it is closed */
    struct connection *connection;
    char name[GROUP_NAME_BYTES];
    _Atomic size_t references; /* the group's, and one for each message */

    pthread_mutex_t lock; /* protects the fields below and the messages; taken before any group's lock */
    struct ends ends; /* the parent is NULL once the mailbox is closed */
    const char *closed_for;
    struct message *deferred; /* oldest first */
    struct message *spare; /* a free list */
    int64_t next_scan; /* for closed channels */
    int64_t last_waited; /* for any deferred message */
    int first_present; /* every rank before it is known to have gone */
};

/* Returns the group's mailbox, which the first call creates, or NULL if out of memory. */
struct mailbox *mailbox_of(struct colld_group *group);

/* Fails the unfinished messages, and all later ones, with a constant `cause`. Takes the lock. Accepts
 * NULL. */
void mailbox_close(struct mailbox *mailbox, const char *cause);

/* Drops a reference. The last one frees the mailbox. Accepts NULL. */
void mailbox_put(struct mailbox *mailbox);

/* The caller of the functions below holds the lock. */

/* Adds a new message. It may be in any state afterwards. */
void mailbox_add(struct mailbox *mailbox, struct message *message);

/* Posts or fails the deferred messages that need wait no longer. */
void mailbox_progress(struct mailbox *mailbox);

/* Takes the status of a posted message's call, which has been released. */
void mailbox_end_call(struct message *message, colld_status status);

/* Does mailbox_progress for every mailbox that no thread has locked. Needs no lock, and keeps
 * colld_last_error. Returns true if messages may still be deferred. */
bool mailboxes_progress(void);
