/* Shares the main thread among users. */
#include "daemon/clients/turns.h"

#include <utlist.h>

#include "proto/base/clock.h"

#define TIME_PER_TURN MILLISECOND

bool turns_allow(const struct client *client)
{
    return client->account->turn != client->daemon->turn || client->account->spent < TIME_PER_TURN;
}

void turns_spend(const struct daemon *daemon, struct account *account, int64_t time)
{
    account->spent = account->turn == daemon->turn ? account->spent + time : time;
    account->turn = daemon->turn;
}

void turns_defer(struct client *client)
{
    event_del(client->readable);
    if (client->prev_deferred)
        return;
    DL_APPEND2(client->daemon->deferred, client, prev_deferred, next_deferred);
}

void turns_forget(struct client *client)
{
    if (!client->prev_deferred)
        return;
    DL_DELETE2(client->daemon->deferred, client, prev_deferred, next_deferred);
    client->prev_deferred = NULL;
}

bool turns_begin(struct daemon *daemon)
{
    struct client *client, *next;

    daemon->turn++;
    DL_FOREACH_SAFE2(daemon->deferred, client, next, next_deferred) {
        if (turns_allow(client)) {
            turns_forget(client);
            client_resume(client);
        }
    }
    return daemon->deferred;
}
