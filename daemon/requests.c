/* Checks a client's request and hands it to the part that serves it. */
#include "daemon/requests.h"

#include <errno.h>

#include "daemon/diagnosis/diagnosis.h"
#include "daemon/group/call_timeout.h"
#include "daemon/group/channel.h"
#include "daemon/group/failure.h"
#include "daemon/group/save.h"
#include "daemon/join/channel_join.h"
#include "daemon/join/shrink.h"
#include "daemon/reload.h"
#include "daemon/resource/region.h"
#include "daemon/status/answers.h"
#include "daemon/status/health.h"
#include "daemon/status/metrics.h"
#include "daemon/tune/algorithm_list.h"
#include "daemon/tune/explain.h"
#include "daemon/tune/leader.h"
#include "daemon/util/descriptors.h"
#include "daemon/util/text.h"
#include "daemon/watch/watch.h"
#include "proto/base/limit.h"

static void reply_ok(struct client *client, const Pb__Request *request, int passed_fd)
{
    client_reply(client, request->id, &(Pb__Reply)PB__REPLY__INIT, passed_fd);
}

static void attach(struct client *client, const Pb__Request *request)
{
    const struct engine_pool *pool = &client->runtime->engine_pool;
    const uint32_t worker = request->attach->worker;
    if (worker >= WORKERS_MAX)
        return client_refuse(client, request->id, PB__STATUS__ARGUMENT, "there is no worker %u", worker);
    if (!client->charge.used)
        return client_refuse_limit(client, request->id, RESOURCE_CONNECTIONS);
    /* The client may ask again, if it had no free descriptor to receive the previous doorbell. */
    fd_bundle_remove(client->fd_bundle, ITEM_DOORBELL, worker);
    if (client->doorbells[worker])
        engine_close_doorbell(TAKE(client->doorbells[worker]));

    int ends[2];
    if (!descriptors_suffice(DESCRIPTORS_FOR_CLIENT) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return client_refuse(client, request->id, PB__STATUS__SYSTEM,
                             "the daemon cannot take another process: %s", limit_explain(errno));

    CLEANUP(close) const int theirs = ends[1];
    if (client->regions) {
        fd_bundle_put(&client->fd_bundle, ITEM_DOORBELL, worker, ends[0]);
    } else {
        client->regions = regions_new(client->account);
        client_save(client, worker, ends[0]);
    }
    if (!client->death)
        client_watch_process(client);
    client->doorbells[worker] = engine_open_doorbell(engine_pool_engine(pool, worker), ends[0]);
    if (!client->regions || !client->doorbells[worker])
        return client_refuse_for_memory(client, request->id);
    reply_ok(client, request, theirs);
}

/* A client can name only its own members. */
static struct member *own_member(const struct daemon *daemon, const struct client *client, uint32_t handle,
                                 uint32_t index)
{
    struct group *group = group_by_handle(&daemon->groups, handle);
    const bool own = group && index < group->member_count && group->members[index].client == client;
    return own ? &group->members[index] : NULL;
}

static uint32_t time_left(const Pb__Request *request, uint32_t timeout_ms)
{
    return timeout_ms - (request->repeated ? MIN(request->repeated->waited_ms, timeout_ms) : 0);
}

static void join(struct daemon *daemon, struct client *client, const Pb__Request *request)
{
    const Pb__Join *asked = request->join;

    if (!*asked->name || strlen(asked->name) >= GROUP_NAME_BYTES || !text_is_plain(asked->name))
        return client_refuse(client, request->id, PB__STATUS__ARGUMENT,
                             "a group's name must be 1 to %d bytes of UTF-8, with no control characters",
                             GROUP_NAME_BYTES - 1);
    if (asked->size > GROUP_SIZE_MAX || asked->rank >= asked->size)
        return client_refuse(
            client, request->id, PB__STATUS__ARGUMENT,
            "there is no rank %u in a group of size %u, or that size is past the limit of %d", asked->rank,
            asked->size, GROUP_SIZE_MAX);

    const struct member *parent =
        asked->parent ? own_member(daemon, client, asked->parent->handle, asked->parent->member) : NULL;
    joining_rank_enter(
        &daemon->joins,
        &(struct join_request){
            .client = client,
            .request_id = request->id,
            .name = group_name_of(client->credentials.uid, asked->name, 0),
            .rank = asked->rank,
            .size = asked->size,
            .timeout_ms = time_left(request, asked->timeout_ms),
            .parent = asked->outlives_parent ? NULL : parent,
            .first_node = parent ? group_node_of_rank(parent->group, asked->first) : NODE_UNKNOWN,
        });
}

static void refuse_non_member(struct client *client, const Pb__Request *request)
{
    client_refuse(client, request->id, PB__STATUS__ARGUMENT, "this rank has left its group");
}

static void shrink(struct daemon *daemon, struct client *client, const Pb__Request *request)
{
    const Pb__MemberRef *parent = request->shrink->parent;
    struct member *member = parent ? own_member(daemon, client, parent->handle, parent->member) : NULL;
    if (!member)
        return refuse_non_member(client, request);
    request->shrink->timeout_ms = time_left(request, request->shrink->timeout_ms);
    shrink_enter(&daemon->joins, member, request->id, request->shrink);
}

static void open_channel(struct daemon *daemon, struct client *client, const Pb__Request *request)
{
    const Pb__MemberRef *parent = request->open_channel->parent;
    const struct member *member = parent ? own_member(daemon, client, parent->handle, parent->member) : NULL;
    if (!member)
        return refuse_non_member(client, request);
    channel_join_open(&daemon->joins, member, request->id, request->open_channel);
}

static void list_invitations(struct daemon *daemon, struct client *client, const Pb__Request *request)
{
    const struct member *member =
        own_member(daemon, client, request->invitations->handle, request->invitations->member);
    if (!member)
        return refuse_non_member(client, request);
    channel_join_list_invitations(member, request->id);
}

static void list_lost(struct daemon *daemon, struct client *client, const Pb__Request *request)
{
    const struct member *member = own_member(daemon, client, request->lost->handle, request->lost->member);
    Pb__RankList list = PB__RANK_LIST__INIT;
    if (!member)
        return refuse_non_member(client, request);

    CLEANUP(free) uint32_t *ranks = list.ranks = failure_list_lost(member->group, &list.n_ranks);
    if (!ranks)
        return client_refuse_for_memory(client, request->id);
    client_reply(client, request->id, REPLY(LOST, .lost = &list), -1);
}

static void leave(struct daemon *daemon, struct client *client, const Pb__Request *request)
{
    struct member *member = own_member(daemon, client, request->leave->handle, request->leave->member);
    if (member)
        failure_lose_member(member, true);
    reply_ok(client, request, -1);
}

static void give_up(struct daemon *daemon, struct client *client, const Pb__Request *request)
{
    const Pb__GiveUp *told = request->give_up;
    struct member *member = own_member(daemon, client, told->handle, told->member);
    const bool printable =
        *told->reason && strlen(told->reason) < REASON_BYTES && text_is_plain(told->reason);
    const char *reason = printable ? told->reason : "gave up, for a reason that is not plain text";

    if (member)
        failure_give_up(member, told->why, reason, told->is_whole);
    reply_ok(client, request, -1);
}

/* The daemon's end is shut for reading. The client therefore cannot send it a descriptor that would make
 * close() block. */
static void watch(struct daemon *daemon, struct client *client, const Pb__Request *request)
{
    const struct member *member = own_member(daemon, client, request->watch->handle, request->watch->member);
    int ends[2];
    if (!member)
        return refuse_non_member(client, request);
    if (!descriptors_suffice(DESCRIPTORS_FOR_CLIENT) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return client_refuse(client, request->id, PB__STATUS__SYSTEM,
                             "the daemon cannot make a descriptor: %s", limit_explain(errno));

    CLEANUP(close) const int theirs = ends[1];
    shutdown(ends[0], SHUT_RD);
    group_save_watch(member, ends[0]);
    engine_set_completion_fd(member->group->engine, member->group->handle, member_index(member), ends[0]);
    reply_ok(client, request, theirs);
}

static void save_region(struct client *client, uint32_t id)
{
    CLEANUP(close) const int fd = client->fd_bundle ? regions_reopen(client->regions, id) : -1;
    fd_bundle_put(&client->fd_bundle, ITEM_REGION, id, fd);
}

static void add_region(struct client *client, const Pb__Request *request, int *passed_fd)
{
    enum resource lacking = RESOURCE_MEMORY;
    const uint32_t id = request->add_region->id;
    const bool has_descriptor = *passed_fd >= 0 && descriptors_suffice(DESCRIPTORS_FOR_CLIENT);
    const int r = has_descriptor ? regions_add(client->regions, id, passed_fd, &lacking) : -ENFILE;
    if (r == 0)
        save_region(client, id);
    if (r == 0)
        reply_ok(client, request, -1);
    else if (r == -EDQUOT)
        client_refuse_limit(client, request->id, lacking);
    else if (r == -EMFILE)
        client_refuse(client, request->id, PB__STATUS__LIMIT, "a process may share at most %d regions",
                      REGIONS_MAX);
    else if (r == -ENFILE)
        client_refuse(client, request->id, PB__STATUS__SYSTEM,
                      "the daemon cannot take the region's descriptor: %s", limit_explain(EMFILE));
    else if (r == -EBADF)
        client_refuse(client, request->id, PB__STATUS__ARGUMENT,
                      "a region must be a memfd sealed against shrinking");
    else
        client_refuse(client, request->id, PB__STATUS__SYSTEM, "the daemon cannot map the region: %s",
                      limit_explain(-r));
}

static void drop_region(struct client *client, const Pb__Request *request)
{
    fd_bundle_remove(client->fd_bundle, ITEM_REGION, request->drop_region->id);
    regions_drop(client->regions, request->drop_region->id);
    reply_ok(client, request, -1);
}

/* Only a library that has attached may send these. */
static bool needs_attach(Pb__Request__KindCase kind)
{
    return kind == PB__REQUEST__KIND_JOIN || kind == PB__REQUEST__KIND_SHRINK ||
           kind == PB__REQUEST__KIND_LOST || kind == PB__REQUEST__KIND_LEAVE ||
           kind == PB__REQUEST__KIND_GIVE_UP || kind == PB__REQUEST__KIND_WATCH ||
           kind == PB__REQUEST__KIND_ADD_REGION || kind == PB__REQUEST__KIND_DROP_REGION ||
           kind == PB__REQUEST__KIND_OPEN_CHANNEL || kind == PB__REQUEST__KIND_INVITATIONS;
}

static void dispatch(struct daemon *daemon, struct client *client, const Pb__Request *request, int *passed_fd)
{
    switch (request->kind_case) {
    case PB__REQUEST__KIND_ATTACH:
        return attach(client, request);
    case PB__REQUEST__KIND_JOIN:
        return join(daemon, client, request);
    case PB__REQUEST__KIND_SHRINK:
        return shrink(daemon, client, request);
    case PB__REQUEST__KIND_OPEN_CHANNEL:
        return open_channel(daemon, client, request);
    case PB__REQUEST__KIND_INVITATIONS:
        return list_invitations(daemon, client, request);
    case PB__REQUEST__KIND_LOST:
        return list_lost(daemon, client, request);
    case PB__REQUEST__KIND_LEAVE:
        return leave(daemon, client, request);
    case PB__REQUEST__KIND_GIVE_UP:
        return give_up(daemon, client, request);
    case PB__REQUEST__KIND_WATCH:
        return watch(daemon, client, request);
    case PB__REQUEST__KIND_ADD_REGION:
        return add_region(client, request, passed_fd);
    case PB__REQUEST__KIND_DROP_REGION:
        return drop_region(client, request);
    case PB__REQUEST__KIND_RECORD:
        return watch_add_record(&daemon->mpi_jobs, client, request, *passed_fd);
    case PB__REQUEST__KIND_STATUS:
        return answer_status(&daemon->status, client, request);
    case PB__REQUEST__KIND_PEERS:
        return answer_peers(&daemon->status, client, request);
    case PB__REQUEST__KIND_GROUPS:
        return answer_groups(&daemon->status, client, request);
    case PB__REQUEST__KIND_CLIENTS:
        return answer_clients(&daemon->status, client, request);
    case PB__REQUEST__KIND_METRICS:
        return answer_metrics(&daemon->status, client, request);
    case PB__REQUEST__KIND_HEALTH:
        return answer_health(&daemon->status, client, request);
    case PB__REQUEST__KIND_ALGORITHMS:
        return answer_algorithms(client, request);
    case PB__REQUEST__KIND_EXPLAIN:
        return answer_explain(client, request);
    case PB__REQUEST__KIND_PREDICTION:
        return answer_prediction(&daemon->tuner, client, request);
    case PB__REQUEST__KIND_TUNE:
        return answer_tune(&daemon->tuner, client, request);
    case PB__REQUEST__KIND_TRIAL:
        return answer_trial(&daemon->tuner, client, request);
    case PB__REQUEST__KIND_INQUIRE:
        return diagnosis_answer(daemon->diagnosis, client, request);
    case PB__REQUEST__KIND_RELOAD:
        return reload_answer(daemon, client, request);
    default:
        return client_refuse(client, request->id, PB__STATUS__ARGUMENT,
                             "the daemon (colld %s) does not know this request", COLLD_VERSION);
    }
}

/* Returns true if a repeated request must be ignored: it was meant for another daemon, or this one has
 * read the original. Ids increase along the stream, so this daemon has read every original from `first_id`
 * on. */
static bool is_duplicate(struct client *client, const Pb__Request *request)
{
    if (!request->repeated) {
        client->first_id = client->first_id ?: request->id;
        return false;
    }
    return request->repeated->successor != client->runtime->node_table->incarnation ||
           (client->first_id && (int32_t)(request->id - client->first_id) >= 0);
}

void request_serve(struct daemon *daemon, struct client *client, const Pb__Request *request, int *passed_fd)
{
    const bool joins = request->kind_case == PB__REQUEST__KIND_JOIN ||
                       request->kind_case == PB__REQUEST__KIND_SHRINK ||
                       request->kind_case == PB__REQUEST__KIND_OPEN_CHANNEL;
    if (is_duplicate(client, request))
        return;
    /* The previous daemon may have made the client a member without replying. */
    if (joins && request->repeated && group_answer_repeated_join(client, request->id))
        return;

    if (request->version != SOCKET_VERSION)
        client_refuse(
            client, request->id, PB__STATUS__NO_DAEMON,
            "this client speaks version %u of the socket protocol, and the daemon (colld %s) version %d",
            request->version, COLLD_VERSION, SOCKET_VERSION);
    else if (needs_attach(request->kind_case) && !client->regions)
        client_refuse(client, request->id, PB__STATUS__ARGUMENT, "a client must attach first");
    else
        dispatch(daemon, client, request, passed_fd);
}
