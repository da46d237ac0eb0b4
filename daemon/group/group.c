/* The main thread's state of a formed group. */
#include "daemon/group/group.h"

#include <assert.h>
#include <errno.h>
#include <utlist.h>

#include "daemon/engine/op/runner.h"
#include "daemon/group/call_timeout.h"
#include "daemon/group/save.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"

void group_free(struct group *group)
{
    struct groups *groups = group->groups;

    resume_cleanup(&group->resume);
    fd_bundle_free(group->fd_bundle);
    close_cleanup(&group->record_fd);
    for (uint32_t i = 0; i < group->member_count; i++)
        if (group->members[i].client)
            member_detach(&group->members[i]);
    for (uint32_t i = 0; i < group->neighbour_count; i++)
        (group->neighbours[i].met ? peers_release : peers_unwatch)(groups->runtime->peers,
                                                                   group->neighbours[i].node);
    if (group->hh.tbl)
        HASH_DEL(groups->by_generation, group);
    if (group->by_handle.tbl)
        HASH_DELETE(by_handle, groups->by_handle, group);

    groups->runtime->engine_pool.loads[group->worker]--;
    event_destroy(group->deadline);
    call_timeout_free(group->call_timeout);
    if (group->formation->n_group_nodes > 1)
        share_exit(&group->account->share);
    charge_release(&group->for_itself);
    charge_release(&group->shm_charge);
    message_free(group->successor);
    runner_free(group->runner);
    shm_detach(&group->shm);
    close_cleanup(&group->shm_fd);
    free(group->node_refs);
    free(group->neighbours);
    message_free(group->record);
    free(group);
}

static int compare_node_refs(const void *a, const void *b)
{
    return ORDER(((const struct node_ref *)a)->node, ((const struct node_ref *)b)->node);
}

static struct node_ref *list_node_refs(const struct group *group)
{
    const uint32_t count = (uint32_t)group->formation->n_group_nodes;
    struct node_ref *refs = calloc(count, sizeof(*refs));
    if (!refs)
        return NULL;

    for (uint32_t group_node = 0; group_node < count; group_node++)
        refs[group_node] =
            (struct node_ref){group_table_index(group, group_node), group_node, NEIGHBOUR_NONE};
    qsort(refs, count, sizeof(*refs), compare_node_refs);
    return refs;
}

int group_new(struct groups *groups, Pb__Notice **record, uint32_t group_node, uint32_t handle,
              struct group **out)
{
    const Pb__Formation *formation = (*record)->formed;
    const Pb__GroupNode *own = formation->group_nodes[group_node];
    struct account *account = account_get(&groups->runtime->accounts, formation->uid);
    struct group *group = account ? malloc(sizeof(*group) + own->n_ranks * sizeof(*group->members)) : NULL;
    if (!group)
        return -ENOMEM;

    groups->last_handle = MAX(groups->last_handle, handle);
    while (!handle || group_by_handle(groups, handle))
        handle = ++groups->last_handle;

    *group = (struct group){
        .groups = groups,
        .runtime = groups->runtime,
        .generation = formation->generation,
        .handle = handle,
        .formed = clock_now(),
        .formation = formation,
        .group_node = group_node,
        .account = account,
        .record_fd = -1,
        .shm_fd = -1,
        .worker = own->worker->index,
        .doorbell = own->worker->index,
        .engine = groups->runtime->engine_pool.engines[own->worker->index],
        .failure = PB__FAILURE__INIT,
        .member_count = (uint32_t)own->n_ranks,
    };
    groups->runtime->engine_pool.loads[group->worker]++;
    if (formation->n_group_nodes > 1)
        share_enter(&account->share);
    group->failure.generation = group->generation;
    group->failure.first_call = UINT64_MAX;
    group->failure.cause = group->cause;
    group->failure.gravest_cause = group->gravest_cause;
    const struct group *parent =
        formation->channel ? group_by_generation(groups, formation->channel->parent) : NULL;
    snprintf(group->shown_name, sizeof(group->shown_name), "%s",
             !formation->channel ? formation->name
             : parent            ? parent->formation->name
                                 : "");
    for (uint32_t i = 0; i < group->member_count; i++)
        group->members[i] = (struct member){.group = group, .rank = own->ranks[i], .pid = own->pids[i]};

    HASH_ADD(hh, groups->by_generation, generation, sizeof(group->generation), group);
    HASH_ADD(by_handle, groups->by_handle, handle, sizeof(group->handle), group);
    group->node_refs = list_node_refs(group);
    if (!group->hh.tbl || !group->by_handle.tbl || !group->node_refs) {
        group_free(group);
        return -ENOMEM;
    }
    group->record = TAKE(*record);
    *out = group;
    return 0;
}

struct group *group_by_generation(const struct groups *groups, uint64_t generation)
{
    struct group *group;
    HASH_FIND(hh, groups->by_generation, &generation, sizeof(generation), group);
    return group;
}

struct group *group_by_handle(const struct groups *groups, uint32_t handle)
{
    struct group *group;
    HASH_FIND(by_handle, groups->by_handle, &handle, sizeof(handle), group);
    return group;
}

const struct member *group_find_holder(const struct groups *groups, const struct group_name *name,
                                       uint32_t rank)
{
    for (const struct group *group = groups->by_generation; group; group = group->hh.next) {
        if (!group_is_healthy(group) || name->shrinks || group->formation->shrinks ||
            group->formation->uid != name->uid || strcmp(group->formation->name, name->text) != 0)
            continue;
        for (uint32_t i = 0; i < group->member_count; i++)
            if (group->members[i].rank == rank)
                return &group->members[i];
    }
    return NULL;
}

bool group_node_set_daemon(Pb__GroupNode *group_node, uint64_t incarnation, const Pb__Worker *worker)
{
    Pb__Worker *copy = message_copy(&worker->base);
    if (!copy)
        return false;
    message_free(group_node->worker);
    group_node->worker = copy;
    group_node->incarnation = incarnation;
    return true;
}

bool group_is_active(const struct group *group)
{
    for (uint32_t i = 0; i < group->member_count; i++)
        if (shm_has_posted(&group->shm, i, group->runner->completed + 1))
            return true;
    return false;
}

static int compare_rank(const void *rank, const void *member)
{
    return ORDER(*(const uint32_t *)rank, ((const struct member *)member)->rank);
}

struct member *group_member_of_rank(struct group *group, uint32_t rank)
{
    return bsearch(&rank, group->members, group->member_count, sizeof(*group->members), compare_rank);
}

static struct node_ref *find_node_ref(const struct group *group, uint32_t node)
{
    return bsearch(&(struct node_ref){.node = node}, group->node_refs, group->formation->n_group_nodes,
                   sizeof(struct node_ref), compare_node_refs);
}

uint32_t group_node_index(const struct group *group, uint32_t node)
{
    const struct node_ref *ref = find_node_ref(group, node);
    return ref ? ref->group_node : GROUP_NODE_NONE;
}

uint32_t group_node_of_rank(const struct group *group, uint32_t rank)
{
    const struct rank_map *rank_map = group->runner ? &group->runner->members.rank_map : NULL;
    return rank_map && rank < group->formation->size ? group_table_index(group, rank_map->node_of[rank])
                                                     : NODE_UNKNOWN;
}

struct neighbour *group_neighbour(const struct group *group, uint32_t node)
{
    const struct node_ref *ref = find_node_ref(group, node);
    return ref && ref->neighbour != NEIGHBOUR_NONE ? &group->neighbours[ref->neighbour] : NULL;
}

struct neighbour *group_add_neighbour(struct group *group, uint32_t group_node, bool met)
{
    const uint32_t node = group_table_index(group, group_node), index = group->neighbour_count;
    struct neighbour *grown = reallocarray(group->neighbours, index + 1, sizeof(*grown));
    if (!grown)
        return NULL;

    group->neighbours = grown;
    group->neighbours[group->neighbour_count++] = (struct neighbour){node, group_node, met, .ready = met};
    find_node_ref(group, node)->neighbour = index;
    (met ? peers_hold : peers_watch)(group->runtime->peers, node);
    return &grown[index];
}

/* A channel's failure is also its parent's, or that of a rank there, so it is logged only for debugging. */
void group_log(const struct group *group, int priority, const char *what)
{
    const Pb__Formation *formation = group->formation;
    log_about(formation->channel ? LOG_DEBUG : priority, "group",
              &(struct log_subject){formation->name, formation->uid, group_slurm_job(group)}, what);
}

uint32_t group_slurm_job(const struct group *group)
{
    uint32_t id = 0;
    for (uint32_t i = 0; group->shm.shared && i < group->member_count && !id; i++)
        id = shm_member_area(&group->shm, i)->slurm_job;
    return id;
}

void member_attach(struct member *member, struct client *client, uint32_t request_id)
{
    member->client = client;
    member->request_id = member->join_id = request_id;
    member->group->present++;
    DL_APPEND(client->members, member);
    if (member->group->formation->channel)
        DL_APPEND2(client->channel_ends, member, prev_end, next_end);
}

bool member_has_left(const struct member *member)
{
    return load_acquire(&shm_member_area(&member->group->shm, member_index(member))->has_left);
}

void member_detach(struct member *member)
{
    assert(member->client && member->group->present > 0);
    DL_DELETE(member->client->members, member);
    if (member->prev_end)
        DL_DELETE2(member->client->channel_ends, member, prev_end, next_end);
    member->client = NULL;
    member->group->present--;
}

static bool can_run(const struct group *group)
{
    for (uint32_t i = 0; i < group->neighbour_count; i++)
        if (!group->neighbours[i].ready)
            return false;
    return true;
}

/* A rank may leave as soon as it has joined, and the other ranks' joins must still succeed. So joining a
 * failed group succeeds, and the first call reports the cause. */
void group_answer_joins(struct group *group)
{
    if (!group->announced || (!can_run(group) && group->failure.first_call > 1))
        return;

    if (!group->is_ready && can_run(group)) {
        group->is_ready = true;
        group_save_readiness(group);
    }
    if (group->deadline)
        evtimer_del(group->deadline);
    for (uint32_t i = 0; i < group->member_count; i++) {
        struct member *member = &group->members[i];
        if (!member->client || !member->request_id)
            continue;
        Pb__Joined joined = PB__JOINED__INIT;
        joined.handle = group->handle;
        joined.member = i;
        joined.worker = group->doorbell;
        joined.board_version = SHM_VERSION;
        joined.lost = group->formation->lost;
        joined.n_lost = group->formation->n_lost;
        joined.completed = group->formation->completed;
        client_reply(member->client, member->request_id, REPLY(JOINED, .joined = &joined), group->shm_fd);
        member->request_id = 0;
    }
}

bool group_answer_repeated_join(const struct client *client, uint32_t request_id)
{
    struct member *member;
    DL_SEARCH_SCALAR(client->members, member, join_id, request_id);
    if (member) {
        member->request_id = request_id;
        group_answer_joins(member->group);
    }
    return member;
}

void group_notify_neighbours(const struct group *group, const Pb__Notice *notice)
{
    for (uint32_t i = 0; i < group->neighbour_count; i++)
        peers_send(group->runtime->peers, group->neighbours[i].node, notice);
}

void group_pass_formation(const struct group *group, struct neighbour *neighbour)
{
    if (!neighbour->ready && !neighbour->was_passed) {
        neighbour->was_passed = true;
        peers_send(group->runtime->peers, neighbour->node,
                   NOTICE(PASSED, .passed = (Pb__Formation *)group->formation));
    }
}
