/* Replies to collctl's status requests. A list is built in an array of rows, which own its strings. */
#include "daemon/status/answers.h"

#include <fcntl.h>
#include <utlist.h>

#include "daemon/algorithms/model.h"
#include "daemon/join/local_join.h"
#include "daemon/resource/region.h"
#include "daemon/runtime/tuning.h"
#include "daemon/transport/host/ucx.h"
#include "daemon/transport/host/versions.h"
#include "daemon/util/state_file.h"
#include "proto/base/clock.h"

const char *const group_states[GROUP_STATES] = {
    [GROUP_JOINING] = "joining", [GROUP_RUNNING] = "running", [GROUP_PAUSED] = "paused",
    [GROUP_CLOSING] = "closing", [GROUP_BROKEN] = "broken",
};

const char *const peer_states[PEER_STATES] = {
    [PEER_IDLE] = "idle",
    [PEER_CONNECTING] = "connecting",
    [PEER_CONNECTED] = "connected",
    [PEER_UNREACHABLE] = "unreachable",
};

static uint64_t milliseconds_since(int64_t then)
{
    return (uint64_t)((clock_now() - then) / MILLISECOND);
}

Pb__DaemonInfo describe_daemon(const struct status *status)
{
    const struct node_table *table = status->runtime->node_table;
    Pb__DaemonInfo info = PB__DAEMON_INFO__INIT;

    info.node = (char *)table->self.name;
    info.version = COLLD_VERSION;
    info.ucx_version = (char *)ucx_version();
    info.saved_version = SAVED_VERSION;
    info.board_version = SHM_VERSION;
    info.socket_version = SOCKET_VERSION;
    info.peer_version = PEER_VERSION;
    info.pid = (uint32_t)getpid();
    info.uptime_ms = milliseconds_since(status->started);
    info.lending = table->config->lending;
    info.dead_rails = (uint32_t)dead_rails_count(status->dead_rails);
    for (enum resume_cause cause = 0; cause < RESUME_CAUSES; cause++)
        info.resumes += status->groups->resumes.counts[cause];
    info.nodes = node_table_listed_count(table);
    for (const struct group *group = status->groups->by_generation; group; group = group->hh.next)
        info.groups += !group->formation->channel;
    for (uint32_t node = 0; node < node_table_count(table); node++) {
        if (!node_table_lists(table, node))
            continue;
        info.peers_connected +=
            node != table->self.node && peers_state(status->runtime->peers, node) == PEER_CONNECTED;
        info.peers_unreachable += peers_state(status->runtime->peers, node) == PEER_UNREACHABLE;
    }
    for (const struct client *other = status->clients->list; other; other = other->next)
        info.clients += other->regions != NULL;
    return info;
}

void answer_status(struct status *status, struct client *client, const Pb__Request *request)
{
    Pb__DaemonInfo info = describe_daemon(status);
    client_reply(client, request->id, REPLY(STATUS, .status = &info), -1);
}

struct peer_row {
    Pb__PeerInfo info;
    char address[NODE_NAME_BYTES + 8];
};

static Pb__PeerInfo *describe_peer(const struct status *status, uint32_t node, struct peer_row *row)
{
    const struct node *configured = node_table_get(status->runtime->node_table, node);
    address_print(configured->host, configured->port, row->address, sizeof(row->address));

    row->info = (Pb__PeerInfo)PB__PEER_INFO__INIT;
    row->info.node = configured->name;
    row->info.address = row->address;
    row->info.state = (char *)peer_states[peers_state(status->runtime->peers, node)];
    row->info.error = (char *)peers_error(status->runtime->peers, node);
    for (const struct group *group = status->groups->by_generation; group; group = group->hh.next)
        row->info.groups += !group->formation->channel && group_node_index(group, node) != GROUP_NODE_NONE;
    return &row->info;
}

void answer_peers(struct status *status, struct client *client, const Pb__Request *request)
{
    const struct node_table *table = status->runtime->node_table;
    CLEANUP(free) Pb__LinkInfo **links = calloc(status->link_stats.count + 1, sizeof(*links));
    CLEANUP(free)
    struct peer_row *rows = calloc(node_table_count(table), sizeof(*rows));
    CLEANUP(free)
    Pb__PeerInfo **infos = calloc(node_table_count(table), sizeof(*infos));
    if (!rows || !infos || !links)
        return client_refuse_for_memory(client, request->id);

    const Pb__Tuning tuning = tuning_for_own_kind(status->runtime);
    const uint64_t rendezvous = model_rendezvous(&tuning);
    Pb__PeerList list = PB__PEER_LIST__INIT;
    list.peers = infos;
    list.stripe_bytes = STRIPE_BYTES_MIN;
    list.rendezvous_bytes = rendezvous == RENDEZVOUS_NEVER ? 0 : rendezvous;
    for (uint32_t node = 0, listed = 0; node < node_table_count(table); node++) {
        if (node == table->self.node || !node_table_lists(table, node))
            continue;
        Pb__PeerInfo *info = infos[list.n_peers++] = describe_peer(status, node, &rows[node]);
        info->links = links + listed;
        link_stats_describe(&status->link_stats, status->runtime, node, info);
        listed += (uint32_t)info->n_links;
    }

    client_reply(client, request->id, REPLY(PEERS, .peers = &list), -1);
}

enum group_state state_of_group(const struct group *group)
{
    if (group_is_healthy(group))
        return resume_is_under_way(&group->resume) ? GROUP_PAUSED : GROUP_RUNNING;
    return group->failure.orderly ? GROUP_CLOSING : GROUP_BROKEN;
}

static Pb__GroupInfo describe_group(const struct group *group, uint32_t *ranks)
{
    Pb__GroupInfo info = PB__GROUP_INFO__INIT;
    info.name = group->formation->name;
    info.uid = group->formation->uid;
    info.generation = group->generation;
    info.state = (char *)group_states[state_of_group(group)];
    info.cause = (char *)group->cause;
    info.size = group->formation->size;
    info.nodes = (uint32_t)group->formation->n_group_nodes;
    info.calls = shm_retired(&group->shm);
    info.age_ms = milliseconds_since(group->formed);
    info.ranks = ranks;
    for (uint32_t i = 0; i < group->member_count; i++)
        if (group->members[i].client)
            ranks[info.n_ranks++] = group->members[i].rank;
    return info;
}

static int compare_ranks(const void *a, const void *b)
{
    return ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

static Pb__GroupInfo describe_local_join(const struct local_join *join, uint32_t *ranks)
{
    Pb__GroupInfo info = PB__GROUP_INFO__INIT;
    info.name = (char *)join->name.text;
    info.uid = (uint32_t)join->name.uid;
    info.state = (char *)group_states[GROUP_JOINING];
    info.size = join->ranks->message.size;
    info.age_ms = milliseconds_since(join->opened);
    info.ranks = ranks;
    for (const struct joining_rank *rank = join->ranks; rank; rank = rank->next)
        ranks[info.n_ranks++] = rank->message.rank;
    qsort(ranks, info.n_ranks, sizeof(*ranks), compare_ranks);
    return info;
}

static size_t count_ranks(const struct status *status)
{
    size_t count = 0;
    for (const struct group *group = status->groups->by_generation; group; group = group->hh.next)
        count += group->present;
    for (const struct local_join *join = status->joins->local_joins; join; join = join->hh.next)
        count += join->rank_count;
    return count;
}

void answer_groups(struct status *status, struct client *client, const Pb__Request *request)
{
    const size_t most = HASH_COUNT(status->groups->by_generation) + HASH_COUNT(status->joins->local_joins);
    CLEANUP(free) Pb__GroupInfo **infos = message_array_new(&pb__group_info__descriptor, most);
    CLEANUP(free) uint32_t *ranks = calloc(count_ranks(status) + 1, sizeof(*ranks));
    if (!infos || !ranks)
        return client_refuse_for_memory(client, request->id);

    size_t count = 0, used = 0;
    for (const struct group *group = status->groups->by_generation; group; group = group->hh.next) {
        if (!group->formation->channel && client_may_see(client, group->formation->uid)) {
            *infos[count] = describe_group(group, ranks + used);
            used += infos[count++]->n_ranks;
        }
    }
    for (const struct local_join *join = status->joins->local_joins; join; join = join->hh.next) {
        if (local_join_is_shown(join) && client_may_see(client, join->name.uid)) {
            *infos[count] = describe_local_join(join, ranks + used);
            used += infos[count++]->n_ranks;
        }
    }

    Pb__GroupList list = {PB_BASE(group_list), .groups = infos, .n_groups = count};
    client_reply(client, request->id, REPLY(GROUPS, .groups = &list), -1);
}

struct client_row {
    Pb__ClientInfo info;
    char command[32];
};

/* Reads a process's command name, or "" if /proc hides it. It may hold any bytes; collctl escapes them. */
static void read_command(pid_t pid, char *command, size_t size)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/comm", pid);
    CLEANUP(close) const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? 0 : read(fd, command, size);
    command[length > 0 ? length - 1 : 0] = '\0';
}

static Pb__ClientInfo *describe_client(const struct client *client, struct client_row *row)
{
    read_command(client->credentials.pid, row->command, sizeof(row->command));
    row->info = (Pb__ClientInfo)PB__CLIENT_INFO__INIT;
    row->info.pid = (uint32_t)client->credentials.pid;
    row->info.uid = client->credentials.uid;
    row->info.command = row->command;
    regions_measure(client->regions, &row->info.regions, &row->info.region_bytes);
    for (const struct member *member = client->members; member; member = member->next)
        row->info.groups += !member->group->formation->channel;
    return &row->info;
}

void answer_clients(struct status *status, struct client *client, const Pb__Request *request)
{
    const struct client *other;
    size_t most;
    DL_COUNT(status->clients->list, other, most);
    CLEANUP(free) struct client_row *rows = calloc(most + 1, sizeof(*rows));
    CLEANUP(free) Pb__ClientInfo **infos = calloc(most + 1, sizeof(*infos));
    if (!rows || !infos)
        return client_refuse_for_memory(client, request->id);

    Pb__ClientList list = {PB_BASE(client_list), .clients = infos};
    DL_FOREACH(status->clients->list, other) {
        if (other->regions && client_may_see(client, other->credentials.uid)) {
            infos[list.n_clients] = describe_client(other, &rows[list.n_clients]);
            list.n_clients++;
        }
    }

    client_reply(client, request->id, REPLY(CLIENTS, .clients = &list), -1);
}
