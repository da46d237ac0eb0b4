/* Starts the daemon's parts, routes news between them, and stops them. */
#include "daemon/daemon.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>

#include "daemon/clients/client.h"
#include "daemon/clients/listener.h"
#include "daemon/diagnosis/diagnosis.h"
#include "daemon/group/absence.h"
#include "daemon/group/failure.h"
#include "daemon/group/farewell.h"
#include "daemon/group/meeting.h"
#include "daemon/group/overdue.h"
#include "daemon/group/pause.h"
#include "daemon/handover.h"
#include "daemon/join/formation.h"
#include "daemon/join/home.h"
#include "daemon/join/lobby.h"
#include "daemon/join/shrink.h"
#include "daemon/pulse.h"
#include "daemon/reload.h"
#include "daemon/requests.h"
#include "daemon/status/books.h"
#include "daemon/status/exporter.h"
#include "daemon/transport/host/ucx.h"
#include "daemon/transport/ports/guards.h"
#include "daemon/transport/ucp/worker.h"
#include "daemon/tune/coach.h"
#include "daemon/tune/recruit.h"
#include "daemon/util/descriptors.h"
#include "daemon/util/discard.h"
#include "daemon/util/log.h"
#include "proto/base/clock.h"
#include "proto/base/limit.h"

static void on_notice(void *context, uint32_t node, Pb__Notice **taken)
{
    struct daemon *daemon = context;
    const Pb__Notice *notice = *taken;

    switch (notice->kind_case) {
    case PB__NOTICE__KIND_OFFER:
        return home_take_offer(&daemon->joins, node, taken);
    case PB__NOTICE__KIND_REFUSAL:
        return lobby_take_refusal(&daemon->joins, notice->refusal);
    case PB__NOTICE__KIND_HOSTS:
        return lobby_take_hosts(&daemon->joins, node, taken);
    case PB__NOTICE__KIND_CIRCLE_WANTED:
        return lobby_offer_circle(&daemon->joins, node, notice->circle_wanted);
    case PB__NOTICE__KIND_CENSUS:
        return shrink_answer_census(&daemon->joins, node, notice->census);
    case PB__NOTICE__KIND_HEADCOUNT:
        return home_take_headcount(&daemon->joins, node, notice->headcount);
    case PB__NOTICE__KIND_OVERDUE:
        return overdue_take(&daemon->groups, notice->overdue);
    case PB__NOTICE__KIND_FORMED:
    case PB__NOTICE__KIND_PASSED:
        return formation_take(&daemon->joins, node, taken);
    case PB__NOTICE__KIND_READY:
        return formation_take_ready(&daemon->joins, node, notice->ready);
    case PB__NOTICE__KIND_BREAKAGE:
        return failure_take_breakage(&daemon->groups, notice->breakage);
    case PB__NOTICE__KIND_MEETING:
        return meeting_take(&daemon->groups, node, notice->meeting);
    case PB__NOTICE__KIND_FAREWELL:
        return farewell_take(&daemon->groups, node, notice->farewell);
    case PB__NOTICE__KIND_PAUSE:
        return absence_take(&daemon->groups, node, notice->pause);
    case PB__NOTICE__KIND_PAUSED:
        return pause_take_answer(&daemon->groups, node, notice->paused);
    case PB__NOTICE__KIND_WORKERS:
        return crew_preconnect(&daemon->runtime.crew, node, notice->workers);
    case PB__NOTICE__KIND_ENLIST:
        return recruit_enlist(&daemon->tuner, node, notice->enlist);
    case PB__NOTICE__KIND_DISMISS:
        return recruit_dismiss(&daemon->tuner, notice->dismiss);
    case PB__NOTICE__KIND_DRILL:
        return recruit_take_drill(&daemon->tuner, taken);
    case PB__NOTICE__KIND_REPORT:
        return coach_take_report(&daemon->tuner, node, notice->report);
    case PB__NOTICE__KIND_HEARING:
        return diagnosis_hear(daemon->diagnosis, node, taken);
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

    coach_lose_client(&daemon->tuner, client);
    diagnosis_lose_client(daemon->diagnosis, client);
    while (client->joiners)
        joiner_lose(client->joiners);
    while (client->members)
        failure_lose_member(client->members, client->credentials.uid == UID_INTERNAL);
}

static void on_group_broken(void *joins, const struct group *group)
{
    lobbies_lose_parent(joins, group);
}

static bool is_joining(void *joins, const struct group_name *name)
{
    return lobby_find(joins, name);
}

static void on_node_found(void *context, uint32_t node)
{
    struct daemon *daemon = context;

    if (daemon->runtime.roll->config->preconnect)
        crew_introduce(&daemon->runtime.crew, daemon->runtime.roll, daemon->runtime.peers, node);
    lobbies_reconsider(&daemon->joins);
}

static void on_node_lost(void *context, uint32_t node, const char *why, int64_t until)
{
    struct daemon *daemon = context;

    failure_lose_node(&daemon->groups, node, why, until);
    if (until == NEVER)
        crew_drop_node(&daemon->runtime.crew, node);
    home_lose_node(&daemon->joins, node, why, until);
    lobbies_lose_node(&daemon->joins, node, why);
    coach_lose_node(&daemon->tuner, node, why);
    recruit_lose_node(&daemon->tuner, node);
    diagnosis_lose_node(daemon->diagnosis, node, why);
}

static void on_beat(void *context)
{
    struct daemon *daemon = context;
    meetings_listen(&daemon->groups);
}

static void on_route_failed(void *context, uint32_t handle, uint32_t party, uint32_t rail, const char *why)
{
    struct daemon *daemon = context;
    failure_lose_route(group_by_handle(&daemon->groups, handle), party, rail, why);
}

static void on_link_changed(void *context, const struct link_report *report)
{
    struct daemon *daemon = context;
    survey_note(&daemon->status.survey, report);
}

static void on_met(void *context, uint32_t handle, uint32_t party)
{
    struct daemon *daemon = context;
    meeting_begin(group_by_handle(&daemon->groups, handle), party);
}

static void on_added(void *context, uint32_t handle)
{
    struct daemon *daemon = context;
    formation_announce(group_by_handle(&daemon->groups, handle));
    diagnosis_note_group(daemon->diagnosis);
}

static void on_removed(void *context, uint32_t handle)
{
    struct daemon *daemon = context;
    struct group *group = group_by_handle(&daemon->groups, handle);
    farewell_bid(group);
    if (group->formation->n_parties > 1)
        meeting_remember(&daemon->groups, &group->breakage);
    books_close_group(daemon->status.books, group);
    diagnosis_remember(daemon->diagnosis, group);
    group_free(group);
}

static void on_out_of_memory(void *context, uint32_t handle, bool over_limit)
{
    struct daemon *daemon = context;
    failure_out_of_memory(group_by_handle(&daemon->groups, handle), over_limit);
}

static void on_restrained(void *context, uint32_t handle, const struct restraint *answer)
{
    struct daemon *daemon = context;
    absences_take_report(group_by_handle(&daemon->groups, handle), answer);
}

/* A stop cannot be told from a restart. After a stop the service manager lets go of what it was left. */
static void on_signal(int fd, UNUSED short what, void *context)
{
    struct daemon *daemon = context;
    struct signalfd_siginfo signal = {0};
    UNUSED const ssize_t got = read(fd, &signal, sizeof(signal));

    if (!store_is_open(daemon->runtime.store))
        daemon->stopping = true;
    else if (signal.ssi_signo == SIGHUP)
        reload_unasked(daemon);
    else
        handover_begin(daemon);
}

static int prepare_network(struct daemon *daemon)
{
    const struct roll *roll = daemon->runtime.roll;
    const struct config *config = roll->config;

    int r = devices_find(&daemon->runtime.devices, config, &roll->self);
    if (r == 0)
        r = guards_start(&roll->self, &daemon->runtime.devices);
    if (r < 0)
        return r;
    ucx_configure(config, &roll->self, daemon->runtime.devices.rdma);

    /* Each data worker's listener, and each data or service worker's own TCP port. */
    const unsigned needed = 2 * config->workers + 1;
    for (uint32_t rail = 0; rail < daemon->runtime.devices.count && r == 0 && config->data_port_low; rail++) {
        struct address address = daemon->runtime.devices.each[rail].address;
        address.port = config->data_port_low;
        r = worker_find_ports(&address, config->data_port_high, needed);
        if (r < 0)
            log_error("fewer than %u of the data_ports %u-%u are free on %s: %s", needed,
                      config->data_port_low, config->data_port_high, address.host, strerror(-r));
    }
    return r ?: worker_check_ucx(&daemon->runtime.devices.own);
}

static int daemon_start(struct daemon *daemon, const char *socket_path)
{
    const struct roll *roll = daemon->runtime.roll;
    const struct peers_owner peers_owner = {daemon, on_notice, on_node_found, on_node_lost, on_beat};
    const struct engine_owner engine_owner = {
        .context = daemon,
        .added = on_added,
        .removed = on_removed,
        .out_of_memory = on_out_of_memory,
        .route_failed = on_route_failed,
        .link_changed = on_link_changed,
        .met = on_met,
        .restrained = on_restrained,
    };

    int r = store_open(&daemon->runtime.store) ?: discard_start() ?: diagnosis_new(&daemon->status, &daemon->diagnosis);
    if (r == 0)
        r = listener_new(&daemon->clients, socket_path, &daemon->listener);
    if (r == 0 && roll_is_cluster(roll))
        r = prepare_network(daemon);
    if (r == 0)
        r = peers_new(roll, &daemon->runtime.devices, daemon->runtime.base, &peers_owner,
                      &daemon->runtime.peers);
    if (r == 0)
        r = crew_start(&daemon->runtime.crew, roll, &daemon->runtime.devices, daemon->runtime.base,
                       &engine_owner);
    if (r == 0 && roll_is_cluster(roll))
        r = guards_serve_ports();
    if (r == 0)
        r = pulse_new(daemon, &daemon->pulse);
    if (r == 0)
        r = books_new(&daemon->status.books) ?: exporter_new(&daemon->status, &daemon->status.exporter);
    if (r < 0)
        return r;

    handover_inherit(daemon);
    accounts_set_limits(&daemon->runtime.accounts, roll->config);
    books_disregard_past(daemon->status.books, &daemon->status);
    peers_preconnect(daemon->runtime.peers);
    return 0;
}

/* The data threads go first, so that clients which see the daemon gone have their buffers back. Peers
 * learn of it from their endpoints. */
static void daemon_stop(struct daemon *daemon)
{
    daemon->groups.stopping = daemon->stopping;
    listener_free(daemon->listener);
    exporter_free(daemon->status.exporter);
    crew_stop(&daemon->runtime.crew);
    coach_free(daemon->tuner.coach);
    recruit_stop(&daemon->tuner);
    while (daemon->groups.by_generation)
        group_free(daemon->groups.by_generation);
    lobbies_free(&daemon->joins);
    home_free(&daemon->joins);
    while (daemon->clients.list)
        client_free(daemon->clients.list);
    diagnosis_free(daemon->diagnosis);
    books_free(daemon->status.books);
    peers_free(daemon->runtime.peers);
    survey_clear(&daemon->status.survey);
    free(daemon->groups.endings);
    accounts_free(&daemon->runtime.accounts);
    pulse_free(daemon->pulse);
    store_free(daemon->runtime.store);
}

static void serve(struct daemon *daemon)
{
    const uint32_t nodes = roll_listed_count(daemon->runtime.roll);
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

int daemon_run(struct roll *roll, const char *socket_path)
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
        .runtime = {.roll = roll, .base = base, .accounts.sharing = SHARING_INIT},
        .clients = {.runtime = &daemon.runtime, .owner = {&daemon, on_request, on_client_closing}},
        .groups = {.runtime = &daemon.runtime, .owner = {&daemon.joins, on_group_broken, is_joining}},
        .joins = {.runtime = &daemon.runtime, .groups = &daemon.groups},
        .status = {.runtime = &daemon.runtime,
                   .clients = &daemon.clients,
                   .groups = &daemon.groups,
                   .joins = &daemon.joins,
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
