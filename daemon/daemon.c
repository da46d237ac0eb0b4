/* Starts and stops the daemon's parts, and dispatches events and peers' messages to them. */
#include "daemon/daemon.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>

#include "daemon/clients/client.h"
#include "daemon/clients/listener.h"
#include "daemon/diagnosis/diagnosis.h"
#include "daemon/engine/crash.h"
#include "daemon/group/call_timeout.h"
#include "daemon/group/failure.h"
#include "daemon/group/neighbours.h"
#include "daemon/group/recovery.h"
#include "daemon/handover.h"
#include "daemon/join/channel_join.h"
#include "daemon/join/coordinator.h"
#include "daemon/join/formation.h"
#include "daemon/join/local_join.h"
#include "daemon/join/shrink.h"
#include "daemon/network.h"
#include "daemon/reload.h"
#include "daemon/requests.h"
#include "daemon/status/exporter.h"
#include "daemon/status/user_stats.h"
#include "daemon/transport/ports/interpose.h"
#include "daemon/tune/agent.h"
#include "daemon/tune/leader.h"
#include "daemon/util/async_close.h"
#include "daemon/util/descriptors.h"
#include "daemon/util/log.h"
#include "daemon/watch/watch.h"
#include "daemon/watchdog.h"
#include "proto/base/clock.h"
#include "proto/base/limit.h"

static void on_notice(void *context, uint32_t node, Pb__Notice **taken)
{
    struct daemon *daemon = context;
    const Pb__Notice *notice = *taken;

    switch (notice->kind_case) {
    case PB__NOTICE__KIND_OFFER:
        return coordinator_take_offer(&daemon->joins, node, taken);
    case PB__NOTICE__KIND_INVITATION:
        return channel_join_take_invitation(&daemon->joins, node, notice->invitation);
    case PB__NOTICE__KIND_REFUSAL:
        return local_join_take_refusal(&daemon->joins, notice->refusal);
    case PB__NOTICE__KIND_OWN_RANK:
        return local_join_take_own_rank(&daemon->joins, node, taken);
    case PB__NOTICE__KIND_OLD_NODES_WANTED:
        return local_join_send_old_nodes(&daemon->joins, node, notice->old_nodes_wanted);
    case PB__NOTICE__KIND_SURVIVOR_QUERY:
        return shrink_answer_survivor_query(&daemon->joins, node, notice->survivor_query);
    case PB__NOTICE__KIND_SURVIVOR_COUNT:
        return coordinator_take_survivor_count(&daemon->joins, node, notice->survivor_count);
    case PB__NOTICE__KIND_CALL_TIMEOUT:
        return call_timeout_take(&daemon->groups, notice->call_timeout);
    case PB__NOTICE__KIND_FORMED:
    case PB__NOTICE__KIND_PASSED:
        return formation_take(&daemon->joins, node, taken);
    case PB__NOTICE__KIND_READY:
        return formation_take_ready(&daemon->joins, node, notice->ready);
    case PB__NOTICE__KIND_FAILURE:
        return failure_take(&daemon->groups, notice->failure);
    case PB__NOTICE__KIND_NEW_NEIGHBOUR:
        return neighbour_take_notice(&daemon->groups, node, notice->new_neighbour);
    case PB__NOTICE__KIND_RESUME:
        return recovery_take_message(&daemon->groups, node, notice->resume);
    case PB__NOTICE__KIND_WORKERS:
        return engine_pool_preconnect(&daemon->runtime.engine_pool, node, notice->workers);
    case PB__NOTICE__KIND_ENLIST:
        return tune_agent_enlist(&daemon->tuner, node, notice->enlist);
    case PB__NOTICE__KIND_DISMISS:
        return tune_agent_dismiss(&daemon->tuner, notice->dismiss);
    case PB__NOTICE__KIND_TRIAL:
        return tune_agent_take_trial(&daemon->tuner, taken);
    case PB__NOTICE__KIND_REPORT:
        return tune_leader_take_report(&daemon->tuner, node, notice->report);
    case PB__NOTICE__KIND_QUERY_MESSAGE:
        return diagnosis_take_message(daemon->diagnosis, node, taken);
    case PB__NOTICE__KIND_WATCH:
        return watch_take_message(&daemon->mpi_jobs, node, notice->watch);
    default:
        return;
    }
}

static void on_request(void *daemon, struct client *client, const Pb__Request *request, int *passed_fd)
{
    request_serve(daemon, client, request, passed_fd);
}

static void on_client_closing(void *context, struct client *client)
{
    struct daemon *daemon = context;

    tune_leader_lose_client(&daemon->tuner, client);
    diagnosis_lose_client(daemon->diagnosis, client);
    watch_lose_client(client);
    while (client->joining_ranks)
        joining_rank_lose(client->joining_ranks);
    while (client->members)
        failure_lose_member(client->members, client->credentials.uid == UID_INTERNAL);
}

static void on_group_broken(void *joins, const struct group *group)
{
    local_joins_lose_parent(joins, group);
    channel_joins_lose_parent(joins, group);
}

static void on_node_found(void *context, uint32_t node, bool was_cut_off)
{
    struct daemon *daemon = context;

    if (daemon->runtime.node_table->config->preconnect)
        engine_pool_announce_workers(&daemon->runtime.engine_pool, daemon->runtime.node_table,
                                     daemon->runtime.peers, node);
    if (was_cut_off) {
        recovery_find_node(&daemon->groups, node);
        coordinator_find_node(&daemon->joins, node);
    }
    local_joins_reconsider(&daemon->joins);
    watch_find_node(&daemon->mpi_jobs);
}

static void on_node_cut_off(void *context, uint32_t node, const char *why)
{
    struct daemon *daemon = context;

    local_joins_reconsider(&daemon->joins);
    tune_leader_lose_node(&daemon->tuner, node, why);
    tune_agent_lose_node(&daemon->tuner, node);
    diagnosis_lose_node(daemon->diagnosis, node, why);
    watch_lose_node(&daemon->mpi_jobs, node);
}

static void on_node_lost(void *context, uint32_t node, const char *why, int64_t until)
{
    struct daemon *daemon = context;

    recovery_lose_node(&daemon->groups, node, why, until);
    if (until == NEVER)
        engine_pool_drop_node(&daemon->runtime.engine_pool, node);
    coordinator_lose_node(&daemon->joins, node, why, until);
    local_joins_lose_node(&daemon->joins, node, why);
}

static void on_heartbeat(void *context)
{
    struct daemon *daemon = context;
    neighbours_monitor(&daemon->groups);
}

static void on_route_failed(void *context, uint32_t handle, const struct route_failure *failure)
{
    struct daemon *daemon = context;
    recovery_take_route_failure(group_by_handle(&daemon->groups, handle), failure);
}

static void on_link_changed(void *context, const struct link_report *report)
{
    struct daemon *daemon = context;
    link_stats_update(&daemon->status.link_stats, report);
    dead_rails_update(&daemon->status.dead_rails, &daemon->runtime, &daemon->status.link_stats, report);
}

static void on_new_neighbour(void *context, uint32_t handle, uint32_t group_node)
{
    struct daemon *daemon = context;
    neighbour_add(group_by_handle(&daemon->groups, handle), group_node);
}

static void on_added(void *context, uint32_t handle)
{
    struct daemon *daemon = context;
    struct group *group = group_by_handle(&daemon->groups, handle);
    formation_announce(group);
    diagnosis_add_group(daemon->diagnosis, group);
}

static void on_removed(void *context, uint32_t handle)
{
    struct daemon *daemon = context;
    struct group *group = group_by_handle(&daemon->groups, handle);
    if (group->formation->n_group_nodes > 1)
        tombstone_add(&daemon->groups, &group->failure);
    user_stats_add_group(daemon->status.user_stats, group);
    diagnosis_save_group(daemon->diagnosis, group);
    group_free(group);
}

static void on_halted(void *context, uint32_t handle, enum halt halt)
{
    struct daemon *daemon = context;
    failure_halt(group_by_handle(&daemon->groups, handle), halt);
}

static void on_stopped(void *context, uint32_t handle, uint32_t epoch, struct position position)
{
    struct daemon *daemon = context;
    recovery_take_stopped(group_by_handle(&daemon->groups, handle), epoch, position);
}

static void on_finished(void *context, uint32_t handle)
{
    struct daemon *daemon = context;
    recovery_take_finished(group_by_handle(&daemon->groups, handle));
}

/* A stop looks the same as a restart, so both hand over. After a stop, the service manager closes the
 * stored descriptors. */
static void on_signal(int fd, UNUSED short what, void *context)
{
    struct daemon *daemon = context;
    struct signalfd_siginfo signal = {0};
    UNUSED const ssize_t got = read(fd, &signal, sizeof(signal));

    if (!store_is_open(daemon->runtime.store))
        daemon->stopping = true;
    else if (signal.ssi_signo == SIGHUP)
        reload_on_signal(daemon);
    else
        handover_exit(daemon);
}

static int daemon_start(struct daemon *daemon, const char *socket_path)
{
    struct runtime *runtime = &daemon->runtime;
    const struct node_table *table = runtime->node_table;
    const struct peers_owner peers_owner = {daemon,          on_notice,    on_node_found,
                                            on_node_cut_off, on_node_lost, on_heartbeat};
    const struct engine_owner engine_owner = {
        .context = daemon,
        .added = on_added,
        .removed = on_removed,
        .halted = on_halted,
        .finished = on_finished,
        .route_failed = on_route_failed,
        .link_changed = on_link_changed,
        .met = on_new_neighbour,
        .stopped = on_stopped,
    };

    int r = store_open(&runtime->store) ?: async_close_start() ?: recovery_start(&daemon->groups);
    if (store_is_open(runtime->store))
        crash_handle_signals();
    if (r == 0)
        r = diagnosis_new(&daemon->status, &daemon->diagnosis);
    daemon->mpi_jobs.owner = diagnosis_as_owner(daemon->diagnosis);
    if (r == 0)
        r = watch_start(&daemon->mpi_jobs);
    if (r == 0)
        r = listener_new(&daemon->clients, socket_path, &daemon->listener);
    if (r == 0 && node_table_is_cluster(table))
        r = network_prepare(runtime);
    if (r == 0)
        r = peers_new(table, &runtime->devices, runtime->base, &peers_owner, store_is_open(runtime->store),
                      &runtime->peers);
    if (r == 0)
        r = engine_pool_start(&runtime->engine_pool, table, &runtime->devices, &runtime->rdma_ports,
                              runtime->base, &engine_owner);
    if (r == 0 && node_table_is_cluster(table))
        r = network_settle_rdma(runtime) ?: interpose_serve_ports();
    if (r == 0)
        r = watchdog_new(daemon, &daemon->watchdog);
    daemon->status.user_stats = calloc(1, sizeof(struct user_stats));
    if (r == 0)
        r = daemon->status.user_stats ? exporter_new(&daemon->status, &daemon->status.exporter) : -ENOMEM;
    if (r < 0)
        return r;

    handover_inherit(daemon);
    accounts_set_limits(&runtime->accounts, table->config);
    user_stats_exclude_inherited(daemon->status.user_stats, &daemon->status);
    peers_preconnect(runtime->peers);
    return 0;
}

/* The data threads stop first, so that a client's buffers are no longer in use when it sees its socket
 * close. Peers detect the stop when their endpoints close. */
static void daemon_stop(struct daemon *daemon)
{
    listener_free(daemon->listener);
    exporter_free(daemon->status.exporter);
    engine_pool_stop(&daemon->runtime.engine_pool);
    free(TAKE(daemon->tuner.tune_leader));
    tune_agent_stop(&daemon->tuner);
    while (daemon->groups.by_generation)
        group_free(daemon->groups.by_generation);
    recovery_stop(&daemon->groups);
    local_joins_free(&daemon->joins);
    coordinator_free(&daemon->joins);
    watch_stop(&daemon->mpi_jobs);
    while (daemon->clients.list)
        client_free(daemon->clients.list);
    diagnosis_free(daemon->diagnosis);
    free(daemon->status.user_stats);
    peers_free(daemon->runtime.peers);
    link_stats_clear(&daemon->status.link_stats);
    dead_rails_free(daemon->status.dead_rails);
    free(daemon->groups.tombstones);
    accounts_free(&daemon->runtime.accounts);
    watchdog_free(daemon->watchdog);
    store_free(daemon->runtime.store);
}

static void serve(struct daemon *daemon)
{
    const uint32_t nodes = node_table_listed_count(daemon->runtime.node_table);
    log_info("serving at %s, in a cluster of %u node%s", listener_path(daemon->listener), nodes,
             nodes == 1 ? "" : "s");
    sd_notify(0, "READY=1");

    while (!daemon->stopping) {
        const bool clients_wait = clients_begin_turn(&daemon->clients),
                   may_sleep = peers_progress(daemon->runtime.peers);
        event_base_loop(daemon->runtime.base,
                        may_sleep && !clients_wait ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK);
    }

    sd_notify(0, "STOPPING=1");
    log_info("stopping");
}

DEFINE_CLEANUP(struct event_base *, event_base_free)
DEFINE_CLEANUP(struct event *, event_free)

int daemon_run(struct node_table *node_table, const char *socket_path)
{
    /* Blocked before any thread starts, UCX's included, so that only the descriptor sees them. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);

    /* libevent would end the process by itself, without naming the limit. */
    if (!descriptors_suffice(DESCRIPTORS_TO_START)) {
        log_error("cannot start: %s", limit_explain(EMFILE));
        return -EMFILE;
    }

    CLEANUP(close) const int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    CLEANUP(event_base_free) struct event_base *base = event_base_new();
    struct daemon daemon = {
        .runtime = {.node_table = node_table, .base = base, .accounts.sharing = SHARING_INIT},
        .clients = {.runtime = &daemon.runtime, .owner = {&daemon, on_request, on_client_closing}},
        .groups = {.runtime = &daemon.runtime, .owner = {&daemon.joins, on_group_broken}},
        .joins = {.runtime = &daemon.runtime, .clients = &daemon.clients, .groups = &daemon.groups},
        .mpi_jobs = {.runtime = &daemon.runtime},
        .record_fd = -1,
        .status = {.runtime = &daemon.runtime,
                   .clients = &daemon.clients,
                   .groups = &daemon.groups,
                   .joins = &daemon.joins,
                   .mpi_jobs = &daemon.mpi_jobs,
                   .started = clock_now()},
        .tuner = {.runtime = &daemon.runtime, .clients = &daemon.clients},
    };
    CLEANUP(event_free)
    struct event *stop = base ? event_new(base, signal_fd, EV_READ | EV_PERSIST, on_signal, &daemon) : NULL;

    const int r =
        signal_fd >= 0 && stop && event_add(stop, NULL) == 0 ? daemon_start(&daemon, socket_path) : -ENOMEM;
    if (r == 0)
        serve(&daemon);
    else if (r == -ENOMEM || r == -EMFILE || r == -EAGAIN)
        log_error("cannot start: %s", limit_explain(-r));
    daemon_stop(&daemon);
    return r;
}
