/* A rank that waits in a lobby. */
#include "daemon/join/joiner.h"

#include <stdarg.h>
#include <utlist.h>

#include "daemon/group/wording.h"
#include "daemon/join/lobby.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"

/* How long a joiner whose time is up waits to hear from the home who is missing. */
#define VERDICT_PATIENCE (2 * SECOND)

void joiner_free(struct joiner *joiner)
{
    DL_DELETE2(joiner->client->joiners, joiner, client_prev, client_next);
    lobby_remove(joiner->lobby, joiner);
    charge_release(&joiner->charge);
    event_free(joiner->timer);
    free(joiner);
}

/* Ranks that are said to be missing may be waiting behind a node that cannot be reached, or at another home.
 */
static void explain_timeout(const struct runtime *runtime, char *text, size_t size)
{
    const struct roll *roll = runtime->roll;
    uint32_t node = 0;
    while (node < roll_count(roll) && (!roll_lists(roll, node) || (!peers_is_silent(runtime->peers, node) &&
                                                                   !peers_disagrees(runtime->peers, node))))
        node++;

    if (node < roll_count(roll) && peers_disagrees(runtime->peers, node))
        snprintf(text, size, "; node %s has another list of nodes in its colld.conf", roll_name(roll, node));
    else if (node < roll_count(roll))
        snprintf(text, size, "; node %s is unreachable: %s", roll_name(roll, node),
                 *peers_error(runtime->peers, node) ? peers_error(runtime->peers, node)
                                                    : "it does not answer");
    else if (roll_is_cluster(roll))
        snprintf(text, size, "; if they did start, try \"collctl peers\" on their nodes");
}

static void refuse(struct client *client, uint32_t request_id, const struct group_name *name, uint32_t rank,
                   Pb__Status status, const char *why)
{
    char hint[CAUSE_BYTES] = "";
    if (status == PB__STATUS__TIMEOUT && !name->shrinks)
        explain_timeout(client->runtime, hint, sizeof(hint));
    client_refuse(client, request_id, status, "rank %u cannot %s group \"%s\": %s%s", rank,
                  name->shrinks ? "shrink" : "join", name->text, why, hint);
}

void joiner_refuse(struct joiner *joiner, Pb__Status status, const char *why)
{
    const struct lobby *lobby = joiner->lobby;
    struct account *account = joiner->client->account;

    if (clock_now() >= account->quiet_until) {
        log_group(LOG_INFO, lobby->name.text, account->uid, "group \"%s\" of user %u cannot form: %s",
                  lobby->name.text, account->uid, why);
        account->quiet_until = clock_now() + SECOND;
    }
    refuse(joiner->client, joiner->request_id, &lobby->name, joiner->message.rank, status, why);
    joiner_free(joiner);
}

/* Survivors do without it, but a join cannot. */
void joiner_lose(struct joiner *joiner)
{
    struct lobby *lobby = joiner->lobby;
    if (lobby->name.shrinks)
        return joiner_free(joiner);

    char cause[CAUSE_BYTES];
    describe_death_in_join(&joiner->message, lobby->runtime->roll->self.name, cause);
    joiner->message.dead = true;
    const struct client *client = joiner->client;
    const bool home_knows = lobby_offer(lobby);

    /* One death fails them all, so its process's other ranks here need no offer each. */
    struct joiner *next;
    DL_FOREACH_SAFE(lobby->joiners, joiner, next)
        if (joiner->client == client)
            joiner_free(joiner);
    if (!home_knows)
        lobby_refuse_all(lobby, PB__STATUS__RANK_LOST, cause);
}

/* A node whose list differs may be its own home, and never have met one that would tell it so. */
static void meet_next_node(const struct joins *joins)
{
    if (roll_count(joins->runtime->roll) > 1)
        peers_probe(joins->runtime->peers,
                    (joins->runtime->roll->self.node + 1) % roll_count(joins->runtime->roll));
}

static void on_time_up(UNUSED int fd, UNUSED short what, void *context)
{
    struct joiner *joiner = context;
    struct lobby *lobby = joiner->lobby;
    const struct roll *roll = lobby->runtime->roll;

    if (!joiner->past_half_time) {
        const int64_t left = joiner->deadline - clock_now();
        joiner->past_half_time = true;
        meet_next_node(lobby->joins);
        timer_set(joiner->timer, MAX(left, 0));
        return;
    }
    if (joiner->message.expired) {
        char why[CAUSE_BYTES];
        snprintf(why, sizeof(why),
                 "timed out, and node %s, where the group meets, does not say who is missing",
                 roll_name(roll, lobby->home == ROLL_UNKNOWN ? roll->self.node : lobby->home));
        return joiner_refuse(joiner, PB__STATUS__TIMEOUT, why);
    }
    joiner->message.expired = true;
    timer_set(joiner->timer,
              VERDICT_PATIENCE +
                  (lobby->name.shrinks ? SHRINK_PEER_TIMEOUTS * roll->config->peer_timeout : 0));
    lobby_offer_soon(lobby);
}

PRINTF(3)
static bool reject(const struct application *application, Pb__Status status, const char *format, ...)
{
    char why[CAUSE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof(why), format, arguments);
    va_end(arguments);
    refuse(application->client, application->request_id, &application->name, application->rank, status, why);
    return false;
}

static bool already_waits(const struct member *parent)
{
    for (const struct joiner *joiner = parent->client->joiners; joiner; joiner = joiner->client_next)
        if (joiner->parent == parent->group->generation && joiner->parent_rank == parent->rank)
            return true;
    return false;
}

static bool check(const struct application *application, const struct lobby *lobby)
{
    const struct joins *joins = lobby->joins;
    const struct member *parent = application->parent;
    const struct member *holder = group_find_holder(joins->groups, &application->name, application->rank);

    if (holder && holder->client != application->client)
        return reject(application, PB__STATUS__ARGUMENT,
                      "that rank is taken, by pid %u on %s, and the group is running", holder->pid,
                      joins->runtime->roll->self.name);
    if (lobby->joiner_count == MEMBERS_MAX)
        return reject(application, PB__STATUS__LIMIT, "a group may have at most %d ranks on one node",
                      MEMBERS_MAX);
    if (parent && already_waits(parent))
        return reject(application, PB__STATUS__ARGUMENT, "it is splitting or shrinking that group already");
    if (parent && !application->name.shrinks && !group_is_whole(parent->group))
        return reject(application, parent->group->breakage.status, "%s", parent->group->cause);
    return true;
}

/* A rank that has a parent pays only when the group forms, where all the others hear of a refusal too. */
static bool pay(const struct application *application, struct lobby *lobby, struct charge *charge)
{
    struct account *account = application->client->account;
    enum resource lacking = RESOURCE_COUNT;
    char text[LIMIT_TEXT_BYTES];

    if (application->parent)
        return true;
    if (account_charge(account, RESOURCE_MEMORY, sizeof(struct seat), charge) < 0)
        lacking = RESOURCE_MEMORY;
    else if (!lobby->charge.used && account_charge(account, RESOURCE_GROUPS, 1, &lobby->charge) < 0)
        lacking = RESOURCE_GROUPS;
    return lacking == RESOURCE_COUNT ||
           reject(application, PB__STATUS__LIMIT, "%s",
                  account_explain(account, lacking, lobby->runtime->roll->self.name, text));
}

static bool reject_for_memory(const struct application *application)
{
    return reject(application, PB__STATUS__SYSTEM, "the daemon is out of memory");
}

static bool seat(const struct application *application, struct lobby *lobby, struct joiner *joiner)
{
    return lobby_add(lobby, joiner) || reject_for_memory(application);
}

void joiner_enter(struct joins *joins, const struct application *application)
{
    struct client *client = application->client;
    struct lobby *lobby = lobby_get(joins, &application->name);
    CLEANUP(free) struct joiner *joiner = calloc(1, sizeof(*joiner));
    struct event *timer = lobby && joiner ? evtimer_new(joins->runtime->base, on_time_up, joiner) : NULL;
    if (!timer) {
        reject_for_memory(application);
        return;
    }

    *joiner = (struct joiner){
        .lobby = lobby,
        .client = client,
        .request_id = application->request_id,
        .parent = application->parent ? application->parent->group->generation : 0,
        .parent_rank = application->parent ? application->parent->rank : 0,
        .deadline = clock_now() + application->timeout_ms * MILLISECOND,
        .timer = timer,
        .message = PB__JOINER__INIT,
    };
    joiner->message.ticket = ++joins->last_ticket;
    joiner->message.rank = application->rank;
    joiner->message.size = application->size;
    joiner->message.pid = (uint32_t)client->credentials.pid;
    joiner->message.completed = application->completed;
    if (!check(application, lobby) || !pay(application, lobby, &joiner->charge) ||
        !seat(application, lobby, joiner)) {
        charge_release(&joiner->charge);
        return event_free(timer);
    }

    timer_set(timer, application->timeout_ms * MILLISECOND / 2);
    DL_APPEND2(client->joiners, joiner, client_prev, client_next);
    joiner = NULL;
}

struct joiner *joiner_find(const struct joins *joins, const struct group_name *name, uint64_t ticket)
{
    const struct lobby *lobby = lobby_find(joins, name);
    struct joiner *joiner = NULL;
    if (lobby)
        HASH_FIND(hh, lobby->by_ticket, &ticket, sizeof(ticket), joiner);
    return joiner;
}
