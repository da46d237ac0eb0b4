/* Matches a rank's sends and receives with channels. */
#include "client/lib/mailbox.h"

#include <assert.h>
#include <stdio.h>
#include <utlist.h>

#include "client/lib/op/failure.h"
#include "client/lib/op/request.h"
#include "client/lib/op/submit.h"
#include "client/lib/op/wait.h"

/* A channel closes under a posted message only in a narrow race, so this need not be short. */
#define SCAN_INTERVAL (10 * MILLISECOND)

static struct {
    pthread_mutex_t lock;
    struct mailbox *list;
} mailboxes = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void disown_mailboxes(void)
{
    pthread_mutex_init(&mailboxes.lock, NULL);
    mailboxes.list = NULL;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, disown_mailboxes);
}

static struct mailbox *mailbox_new(struct colld_group *group)
{
    struct mailbox *mailbox = malloc(sizeof(*mailbox));
    if (!mailbox)
        return NULL;

    *mailbox = (struct mailbox){
        .connection = connection_find(group->connection->serial),
        .references = 1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .ends = {.parent = group, .name = mailbox->name},
    };
    memcpy(mailbox->name, group->shm.header.name, sizeof(mailbox->name));
    DL_APPEND(mailboxes.list, mailbox);
    wait_set_hook(mailboxes_progress);
    return mailbox;
}

struct mailbox *mailbox_of(struct colld_group *group)
{
    if (!group->mailbox) {
        pthread_mutex_lock(&mailboxes.lock);
        group->mailbox = group->mailbox ?: mailbox_new(group);
        pthread_mutex_unlock(&mailboxes.lock);
    }
    return group->mailbox;
}

void mailbox_put(struct mailbox *mailbox)
{
    if (!mailbox || --mailbox->references)
        return;

    struct message *message, *next;
    LL_FOREACH_SAFE(mailbox->spare, message, next)
        free(message);
    connection_put(mailbox->connection);
    free(mailbox);
}

/* If the message has failed, stores colld_last_error as its cause. */
static void finish(struct message *message, colld_status status)
{
    message->status = status;
    message->error = status == COLLD_OK ? NULL : strdup(colld_last_error());
}

static colld_status refuse(const struct message *message, colld_status status, const char *cause)
{
    return message_fail(message->mailbox->name, message->key.receives, message->key.peer, message->key.tag,
                        status, cause);
}

static void take_off_end(struct message *message)
{
    struct end *end = TAKE(message->end);
    DL_DELETE(end->messages, message);
    if (!end->messages)
        ends_set_idle(&message->mailbox->ends, end);
}

/* Defers the messages that a closed channel has not carried, ahead of all others, and frees the end. */
static void abandon_closed(struct mailbox *mailbox, struct end *end)
{
    const uint64_t completed = colld_completed(end->group);

    if (end->messages)
        ends_set_idle(&mailbox->ends, end);
    struct message *oldest = TAKE(end->messages);
    for (struct message *newest = oldest ? oldest->prev : NULL, *older; newest; newest = older) {
        older = newest == oldest ? NULL : newest->prev;
        newest->end = NULL;
        if (newest->call_number <= completed)
            continue;
        if (newest->call && !newest->is_in_wait)
            wait_for_request(newest->call, 0);
        newest->call = NULL;
        newest->is_in_wait = false;
        DL_PREPEND(mailbox->deferred, newest);
    }
    ends_close(&mailbox->ends, end, true);
}

void mailbox_end_call(struct message *message, colld_status status)
{
    message->call = NULL;
    if (status == STATUS_CHANNEL_CLOSED && message->end)
        return abandon_closed(message->mailbox, message->end);

    finish(message, status == STATUS_CHANNEL_CLOSED
                        ? refuse(message, COLLD_ERR_ABORTED, message->mailbox->closed_for)
                        : status);
    if (message->end)
        take_off_end(message);
}

/* Returns true if an earlier deferred message could use the channel with this key. */
static bool must_wait(const struct message *message, struct channel_key key)
{
    for (const struct message *earlier = message->mailbox->deferred; earlier != message;
         earlier = earlier->next)
        if (earlier->key.tag == key.tag && earlier->key.receives == key.receives &&
            (earlier->key.peer == key.peer || earlier->key.peer == COLLD_ANY_RANK))
            return true;
    return false;
}

/* Returns the least recently used end whose sender waits with the message's tag, or NULL. */
static struct end *find_sender(const struct message *message)
{
    struct end *best = NULL;
    for (struct end *end = message->mailbox->ends.by_key; end; end = end->hh.next)
        if (end->key.receives && end->key.tag == message->key.tag &&
            (!best || end->last_used < best->last_used) && end_is_awaited(end) &&
            end_failure(end) == COLLD_OK && !must_wait(message, end->key))
            best = end;
    return best;
}

/* The group's failure names only the first rank to leave. A channel to another rank shows whether it is
 * there. */
static bool has_possible_sender(struct mailbox *mailbox)
{
    const struct colld_group *parent = mailbox->ends.parent;

    for (; mailbox->first_present < colld_size(parent); mailbox->first_present++) {
        struct end *end;
        if (mailbox->first_present == colld_rank(parent))
            continue;
        const colld_status status =
            ends_get(&mailbox->ends, (struct channel_key){mailbox->first_present, 0, true}, &end);
        if ((status == COLLD_OK ? end_failure(end) : status) != COLLD_ERR_RANK_LOST)
            return true;
    }
    return false;
}

/* Returns the error of a receive from any rank that may never get a sender, or else COLLD_PENDING. */
static colld_status check_senders(const struct message *message)
{
    const struct group_shm *shm = &message->mailbox->ends.parent->shm;
    char cause[CAUSE_BYTES];

    if (!shm_has_failed(shm, UINT64_MAX - 1))
        return COLLD_PENDING;
    uint32_t status = shm_gravest_failure(shm, cause);
    if (!status && (status = shm_failure(shm, cause)) == COLLD_ERR_RANK_LOST &&
        has_possible_sender(message->mailbox))
        return COLLD_PENDING;
    return refuse(message, status > COLLD_PENDING && status < COLLD_ERR_SYSTEM ? status : COLLD_ERR_SYSTEM,
                  cause);
}

/* Fails a message whose channel could not be opened. If this rank could go on, its next message would be
 * taken for this one. So the group breaks. */
static colld_status refuse_for_channel(const struct message *message, colld_status status)
{
    struct colld_group *parent = message->mailbox->ends.parent;
    char cause[ERROR_BYTES];
    snprintf(cause, sizeof(cause), "%s", colld_last_error());

    if (status == COLLD_ERR_LIMIT || status == COLLD_ERR_SYSTEM || status == COLLD_ERR_TIMEOUT) {
        pthread_mutex_lock(&parent->lock);
        failure_give_up_on_message(parent, status, "cannot start a message: %s", cause);
        group_unlock(parent);
    }
    return refuse(message, status, cause);
}

/* Finds the end to post a deferred message on. Returns COLLD_PENDING if there is none yet. */
static colld_status choose_end(const struct message *message, struct end **end)
{
    struct ends *ends = &message->mailbox->ends;
    const bool is_any = message->key.peer == COLLD_ANY_RANK;
    if (must_wait(message, message->key))
        return COLLD_PENDING;

    const colld_status status = is_any ? ends_accept_invitations(ends) : ends_get(ends, message->key, end);
    if (status != COLLD_OK)
        return refuse_for_channel(message, status);
    if (is_any && !(*end = find_sender(message)))
        return check_senders(message);

    (*end)->group->timeout = ends->parent->timeout;
    return colld_wait_for_room((*end)->group, 0);
}

/* A lost rank fails only its own messages. Any other failure of the group fails them all. */
static colld_status check_parent(const struct message *message)
{
    const struct mailbox *mailbox = message->mailbox;
    struct colld_group *parent = mailbox->ends.parent;
    if (!parent)
        return refuse(message, COLLD_ERR_ABORTED, mailbox->closed_for);

    pthread_mutex_lock(&parent->lock);
    failure_check(parent);
    const bool has_failed = parent->failure && parent->failure != COLLD_ERR_RANK_LOST;
    const colld_status status = has_failed ? refuse(message, parent->failure, parent->cause) : COLLD_OK;
    group_unlock(parent);
    return status;
}

/* Returns false if the channel turned out to be closed. That may have deferred earlier messages. */
static bool try_post(struct message *message)
{
    struct mailbox *mailbox = message->mailbox;
    struct end *end = NULL;

    colld_status status = check_parent(message) ?: choose_end(message, &end);
    if (status == COLLD_PENDING)
        return true;
    if (status == COLLD_OK) {
        assert(end);
        status =
            submit_request(end->group, &message->args, message->attended, message->residence, &message->call);
        if (status == STATUS_CHANNEL_CLOSED) {
            abandon_closed(mailbox, end);
            return false;
        }
    }

    DL_DELETE(mailbox->deferred, message);
    if (status != COLLD_OK) {
        finish(message, status);
        return true;
    }
    if (!end->messages)
        ends_set_busy(&mailbox->ends, end);
    DL_APPEND(end->messages, message);
    end->last_used = ++mailbox->ends.uses;
    message->end = end;
    message->source = end->key.peer;
    message->call_number = message->call->number;
    return true;
}

/* Freeing one end can free others, so each search starts again. */
static void abandon_all_closed(struct mailbox *mailbox)
{
    for (struct end *end = mailbox->ends.by_key; end;) {
        const bool is_closed = end_failure(end) == STATUS_CHANNEL_CLOSED;
        if (is_closed)
            abandon_closed(mailbox, end);
        end = is_closed ? mailbox->ends.by_key : end->hh.next;
    }
}

/* Tells the daemon, for "collctl why". */
static void publish_any_rank(const struct mailbox *mailbox)
{
    const struct colld_group *parent = mailbox->ends.parent;
    const struct message *oldest;
    if (!parent)
        return;

    struct member_area *area = shm_member_area(&parent->shm, parent->work.member);
    DL_SEARCH_SCALAR(mailbox->deferred, oldest, key.peer, COLLD_ANY_RANK);
    if (area->any_rank_since != (oldest ? oldest->created : 0)) {
        area->any_rank_tag = oldest ? (uint32_t)oldest->key.tag : 0;
        area->any_rank_since = oldest ? oldest->created : 0;
    }
}

static void post_from(struct mailbox *mailbox, struct message *message)
{
    while (message) {
        struct message *next = message->next;
        message = try_post(message) ? next : mailbox->deferred;
    }
    publish_any_rank(mailbox);
}

void mailbox_add(struct mailbox *mailbox, struct message *message)
{
    DL_APPEND(mailbox->deferred, message);
    post_from(mailbox, message);
}

void mailbox_progress(struct mailbox *mailbox)
{
    if (clock_coarse() >= mailbox->next_scan) {
        mailbox->next_scan = clock_coarse() + SCAN_INTERVAL;
        abandon_all_closed(mailbox);
    }
    post_from(mailbox, mailbox->deferred);
}

bool mailboxes_progress(void)
{
    bool has_deferred = false;
    struct mailbox *mailbox;
    char last_error[ERROR_BYTES];

    if (pthread_mutex_trylock(&mailboxes.lock) != 0)
        return true;
    snprintf(last_error, sizeof(last_error), "%s", colld_last_error());
    DL_FOREACH(mailboxes.list, mailbox) {
        if (pthread_mutex_trylock(&mailbox->lock) != 0) {
            has_deferred = true;
            continue;
        }
        mailbox_progress(mailbox);
        has_deferred |= mailbox->deferred != NULL;
        pthread_mutex_unlock(&mailbox->lock);
    }
    pthread_mutex_unlock(&mailboxes.lock);
    fail(COLLD_OK, "%s", last_error);
    return has_deferred;
}

static void close_end(struct mailbox *mailbox, struct end *end)
{
    struct message *message;
    DL_FOREACH(end->messages, message)
        message->end = NULL;
    if (end->messages)
        ends_set_idle(&mailbox->ends, end);
    ends_close(&mailbox->ends, end, false);
}

void mailbox_close(struct mailbox *mailbox, const char *cause)
{
    if (!mailbox)
        return;

    pthread_mutex_lock(&mailboxes.lock);
    pthread_mutex_lock(&mailbox->lock);
    if (mailbox->ends.parent) {
        struct colld_group *parent = TAKE(mailbox->ends.parent);
        DL_DELETE(mailboxes.list, mailbox);
        shm_member_area(&parent->shm, parent->work.member)->any_rank_since = 0;
        mailbox->closed_for = cause;
    }
    pthread_mutex_unlock(&mailboxes.lock);

    while (mailbox->ends.by_key)
        close_end(mailbox, mailbox->ends.by_key);
    post_from(mailbox, mailbox->deferred);
    pthread_mutex_unlock(&mailbox->lock);
}
