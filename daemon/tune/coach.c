/* The daemon that collctl tune talks to. */
#include "daemon/tune/coach.h"

#include <sodium.h>
#include <stdarg.h>

#include "daemon/config/file/load.h"
#include "daemon/tune/comparison.h"
#include "daemon/tune/drill.h"
#include "proto/base/clock.h"

enum standing {
    STANDING_OUT,
    STANDING_AWAITED, /* it owes a report */
    STANDING_READY,
};

struct coach {
    struct tuner *tuner;
    struct client *client;
    uint64_t tune;
    uint32_t request_id; /* that is yet to be answered, or 0 */
    uint32_t size; /* of the squad */
    uint32_t tried; /* nodes that have been asked to enlist, counting on from this one */
    uint32_t awaited;
    bool needs_all, enlisted;
    uint32_t asked; /* of those tried, the ones that are listed */
    char failure[2 * CAUSE_BYTES]; /* "" while the tune goes on */
    enum standing standings[]; /* of each node in the roll */
};

static uint32_t node_onward(const struct coach *coach, uint32_t distance)
{
    const struct roll *roll = coach->client->runtime->roll;
    return (roll->self.node + distance) % roll_count(roll);
}

static void send_tune(const struct coach *coach, uint32_t node, Pb__Notice__KindCase kind)
{
    Pb__Notice notice = PB__NOTICE__INIT;
    notice.kind_case = kind;
    notice.enlist = coach->tune; /* in a union with `dismiss` */
    peers_send(coach->client->runtime->peers, node, &notice);
}

static void await(struct coach *coach, uint32_t node)
{
    coach->standings[node] = STANDING_AWAITED;
    coach->awaited++;
}

static void drop(struct coach *coach, uint32_t node)
{
    coach->awaited -= coach->standings[node] == STANDING_AWAITED;
    coach->standings[node] = STANDING_OUT;
    peers_unwatch(coach->client->runtime->peers, node);
}

static void dismiss_all(struct coach *coach)
{
    for (uint32_t distance = 0; distance < coach->tried; distance++) {
        const uint32_t node = node_onward(coach, distance);
        if (coach->standings[node] != STANDING_OUT) {
            send_tune(coach, node, PB__NOTICE__KIND_DISMISS);
            drop(coach, node);
        }
    }
}

/* If no request is waiting, the next one hears of it. */
PRINTF(2) static void give_up(struct coach *coach, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(coach->failure, sizeof(coach->failure), format, arguments);
    va_end(arguments);

    dismiss_all(coach);
    client_refuse(coach->client, coach->request_id, PB__STATUS__ABORTED, "%s", coach->failure);
    coach->request_id = 0;
}

static void reply_with(struct coach *coach, Pb__Reply__KindCase kind, void *body)
{
    Pb__Reply reply = PB__REPLY__INIT;
    reply.kind_case = kind;
    reply.status = body; /* in a union with the other kinds */
    client_reply(coach->client, coach->request_id, &reply, -1);
    coach->request_id = 0;
}

static void enlist_next(struct coach *coach)
{
    const struct roll *roll = coach->client->runtime->roll;
    uint32_t node;
    do
        node = node_onward(coach, coach->tried++);
    while (!roll_lists(roll, node));
    coach->asked++;
    await(coach, node);
    peers_watch(coach->client->runtime->peers, node);
    send_tune(coach, node, PB__NOTICE__KIND_ENLIST);
}

static bool is_tuned(const Pb__Tuning *own)
{
    CLEANUP(config_free) struct config *empty = NULL;
    char error[CONFIG_ERROR_BYTES];
    if (own->n_rules || config_load("/dev/null", &empty, error) < 0)
        return true;

    const Pb__Tuning *usual = &empty->tuning;
    return own->latency != usual->latency || own->overhead != usual->overhead ||
           own->bandwidth != usual->bandwidth || own->memory_bandwidth != usual->memory_bandwidth ||
           own->rendezvous_bandwidth != usual->rendezvous_bandwidth || own->radix != usual->radix ||
           own->avg_before != usual->avg_before;
}

static void present_squad(struct coach *coach)
{
    const struct roll *roll = coach->client->runtime->roll;
    CLEANUP(free) char **names = calloc(coach->size, sizeof(*names));
    if (!names)
        return give_up(coach, "the daemon is out of memory");

    Pb__Tuning tuning = roll->config->tuning;
    tuning.n_rules = 0;
    Pb__Squad squad = PB__SQUAD__INIT;
    squad.nodes = names;
    squad.tuning = &tuning;
    squad.tuned = is_tuned(&roll->config->tuning);
    for (uint32_t distance = 0; distance < coach->tried; distance++)
        if (coach->standings[node_onward(coach, distance)] == STANDING_READY)
            names[squad.n_nodes++] = (char *)roll_name(roll, node_onward(coach, distance));
    coach->enlisted = true;
    reply_with(coach, PB__REPLY__KIND_TUNE, &squad);
}

void answer_tune(struct tuner *tuner, struct client *client, const Pb__Request *request)
{
    const uint32_t nodes = roll_listed_count(tuner->runtime->roll), size = request->tune->nodes ?: nodes;

    if (!client_may_see(client, geteuid()))
        return client_refuse(client, request->id, PB__STATUS__DENIED,
                             "only root, the admin_group or the daemon's own user may tune");
    if (nodes == 1)
        return client_refuse(
            client, request->id, PB__STATUS__ABORTED,
            "there is nothing to tune on a single node; list the cluster's nodes in colld.conf");
    if (size < 2 || size > nodes)
        return client_refuse(client, request->id, PB__STATUS__ARGUMENT,
                             "a tune of this cluster takes 2 to %u nodes, not %u", nodes, size);
    if (tuner->coach)
        return client_refuse(client, request->id, PB__STATUS__LIMIT,
                             "another tune is running here, as pid %d",
                             tuner->coach->client->credentials.pid);

    struct coach *coach = tuner->coach =
        calloc(1, sizeof(*coach) + roll_count(tuner->runtime->roll) * sizeof(*coach->standings));
    if (!coach)
        return client_refuse_for_memory(client, request->id);
    coach->tuner = tuner;
    coach->client = client;
    coach->request_id = request->id;
    coach->size = size;
    coach->needs_all = !request->tune->nodes;
    randombytes_buf(&coach->tune, sizeof(coach->tune));
    while (coach->asked < size)
        enlist_next(coach);
}

/* Returns the client's coach and sets `drill`, or refuses the request. */
static struct coach *admit(struct tuner *tuner, struct client *client, uint32_t id,
                           const Pb__DrillQuery *query, Pb__Drill *drill)
{
    struct coach *coach = tuner->coach;
    if (!coach || coach->client != client || coach->awaited) {
        client_refuse(client, id, PB__STATUS__ARGUMENT, "this needs a tune that has answered every request");
        return NULL;
    }

    pb__drill__init(drill);
    drill->tune = coach->tune;
    drill->ranks = query->alone ? 1 : coach->size;
    drill->collective = query->collective;
    drill->size = query->size;
    drill->tuning = query->tuning;
    drill->duration = query->duration;
    if (*coach->failure) {
        client_refuse(client, id, PB__STATUS__ABORTED, "%s", coach->failure);
        return NULL;
    }
    if (!drill_is_valid(drill)) {
        client_refuse(client, id, PB__STATUS__ARGUMENT, "the daemon cannot measure such a call");
        return NULL;
    }
    coach->request_id = id;
    return coach;
}

void answer_drill(struct tuner *tuner, struct client *client, const Pb__Request *request)
{
    Pb__Drill drill;
    struct coach *coach = admit(tuner, client, request->id, request->drill, &drill);
    if (!coach)
        return;

    for (uint32_t distance = 0; drill.rank < drill.ranks; distance++) {
        const uint32_t node = node_onward(coach, distance);
        if (coach->standings[node] == STANDING_READY) {
            await(coach, node);
            peers_send(client->runtime->peers, node, NOTICE(DRILL, .drill = &drill));
            drill.rank++;
        }
    }
}

void answer_forecast(struct tuner *tuner, struct client *client, const Pb__Request *request)
{
    Pb__Drill drill;
    struct coach *coach = admit(tuner, client, request->id, request->forecast, &drill);
    if (!coach)
        return;

    const struct demand demand = demand_even(drill.collective, coach->size, 1, drill.size);
    struct comparison comparison;
    comparison_make(&comparison, drill.tuning, &demand, NULL);

    Pb__Forecast forecast = PB__FORECAST__INIT;
    forecast.choice = &comparison.taken;
    forecast.candidates = comparison.ranking;
    forecast.n_candidates = comparison.count;
    forecast.agreement_radix = agreement_radix(drill.tuning, coach->size);
    reply_with(coach, PB__REPLY__KIND_FORECAST, &forecast);
}

/* A drill's ranks all report the same time. */
void coach_take_report(struct tuner *tuner, uint32_t node, const Pb__Report *report)
{
    struct coach *coach = tuner->coach;
    if (!coach || coach->tune != report->tune || coach->standings[node] != STANDING_AWAITED)
        return;
    if (*report->error)
        return give_up(coach, "node %s cannot %s: %s", roll_name(tuner->runtime->roll, node),
                       coach->enlisted ? "go on" : "take part", report->error);

    coach->standings[node] = STANDING_READY;
    if (--coach->awaited)
        return;
    if (!coach->enlisted)
        return present_squad(coach);

    Pb__Timing timing = PB__TIMING__INIT;
    timing.calls = MAX(report->calls, 1);
    timing.seconds = (double)report->nanoseconds / SECOND / (double)timing.calls;
    reply_with(coach, PB__REPLY__KIND_DRILL, &timing);
}

void coach_lose_node(struct tuner *tuner, uint32_t node, const char *why)
{
    struct coach *coach = tuner->coach;
    if (!coach || coach->standings[node] == STANDING_OUT)
        return;

    const char *name = roll_name(tuner->runtime->roll, node);
    drop(coach, node);
    if (coach->enlisted)
        give_up(coach, "node %s was lost during the tune: %s", name, why);
    else if (coach->needs_all)
        give_up(coach, "node %s is unreachable: %s; --nodes N tunes with those that answer", name, why);
    else if (coach->asked == roll_listed_count(tuner->runtime->roll))
        give_up(coach, "fewer than %u nodes answer; node %s is unreachable: %s", coach->size, name, why);
    else
        enlist_next(coach);
}

void coach_lose_client(struct tuner *tuner, const struct client *client)
{
    struct coach *coach = tuner->coach;
    if (coach && coach->client == client) {
        dismiss_all(coach);
        coach_free(coach);
    }
}

void coach_free(struct coach *coach)
{
    if (coach)
        coach->tuner->coach = NULL;
    free(coach);
}
