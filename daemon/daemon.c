/* Starts the daemon's parts, routes news between them, and stops them. */
#include "daemon/daemon.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>

#include "daemon/clients/client.h"
#include "daemon/clients/discard.h"
#include "daemon/clients/listener.h"
#include "daemon/clients/turns.h"
#include "daemon/control/books.h"
#include "daemon/control/exporter.h"
#include "daemon/descriptors.h"
#include "daemon/diagnosis/diagnosis.h"
#include "daemon/drill/coach.h"
#include "daemon/drill/recruit.h"
#include "daemon/group/absence.h"
#include "daemon/group/failure.h"
#include "daemon/group/farewell.h"
#include "daemon/group/formation.h"
#include "daemon/group/home.h"
#include "daemon/group/lobby.h"
#include "daemon/group/meeting.h"
#include "daemon/group/overdue.h"
#include "daemon/group/pause.h"
#include "daemon/group/shrink.h"
#include "daemon/log.h"
#include "daemon/service/handover.h"
#include "daemon/service/pulse.h"
#include "daemon/service/reload.h"
#include "daemon/transport/guards.h"
#include "daemon/transport/ucx.h"
#include "daemon/transport/worker.h"
#include "proto/base/clock.h"
#include "proto/base/limit.h"

static void on_notice(void *daemon, uint32_t node, Pb__Notice **taken)
{
    const Pb__Notice *notice = *taken;

    switch (notice->kind_case) {
    case PB__NOTICE__KIND_OFFER:
        return home_take_offer(daemon, node, taken);
    case PB__NOTICE__KIND_REFUSAL:
        return lobby_take_refusal(daemon, notice->refusal);
    case PB__NOTICE__KIND_HOSTS:
        return lobby_take_hosts(daemon, node, taken);
    case PB__NOTICE__KIND_CIRCLE_WANTED:
        return lobby_offer_circle(daemon, node, notice->circle_wanted);
    case PB__NOTICE__KIND_CENSUS:
        return shrink_answer_census(daemon, node, notice->census);
    case PB__NOTICE__KIND_HEADCOUNT:
        return home_take_headcount(daemon, node, notice->headcount);
    case PB__NOTICE__KIND_OVERDUE:
        return overdue_take(daemon, notice->overdue);
    case PB__NOTICE__KIND_FORMED:
    case PB__NOTICE__KIND_PASSED:
        return formation_take(daemon, node, taken);
    case PB__NOTICE__KIND_READY:
        return formation_take_ready(daemon, node, notice->ready);
    case PB__NOTICE__KIND_BREAKAGE:
        return failure_take_breakage(daemon, notice->breakage);
    case PB__NOTICE__KIND_MEETING:
        return meeting_take(daemon, node, notice->meeting);
    case PB__NOTICE__KIND_FAREWELL:
        return farewell_take(daemon, node, notice->farewell);
    case PB__NOTICE__KIND_PAUSE:
        return absence_take(daemon, node, notice->pause);
    case PB__NOTICE__KIND_PAUSED:
        return pause_take_answer(daemon, node, notice->paused);
    case PB__NOTICE__KIND_WORKERS:
        return crew_preconnect(&((struct daemon *)daemon)->crew, node, notice->workers);
    case PB__NOTICE__KIND_ENLIST:
        return recruit_enlist(daemon, node, notice->enlist);
    case PB__NOTICE__KIND_DISMISS:
        return recruit_dismiss(daemon, notice->dismiss);
    case PB__NOTICE__KIND_DRILL:
        return recruit_take_drill(daemon, taken);
    case PB__NOTICE__KIND_REPORT:
        return coach_take_report(daemon, node, notice->report);
    case PB__NOTICE__KIND_HEARING:
        return diagnosis_hear(((struct daemon *)daemon)->diagnosis, node, taken);
    default:
        return;
    }
}

static void on_node_found(void *context, uint32_t node)
{
    struct daemon *daemon = context;

    if (daemon->roll->config->preconnect)
        crew_introduce(&daemon->crew, daemon->roll, daemon->peers, node);
    lobbies_reconsider(daemon);
}

static void on_node_lost(void *context, uint32_t node, const char *why, int64_t until)
{
    struct daemon *daemon = context;

    failure_lose_node(daemon, node, why, until);
    if (until == NEVER)
        crew_drop_node(&daemon->crew, node);
    home_lose_node(daemon, node, why, until);
    lobbies_lose_node(daemon, node, why);
    coach_lose_node(daemon, node, why);
    recruit_lose_node(daemon, node);
    diagnosis_lose_node(daemon->diagnosis, node, why);
}

static void on_beat(void *daemon)
{
    meetings_listen(daemon);
}

static void on_route_failed(void *daemon, uint32_t handle, uint32_t party, uint32_t rail, const char *why)
{
    failure_lose_route(group_by_handle(daemon, handle), party, rail, why);
}

static void on_link_changed(void *daemon, const struct link_report *report)
{
    survey_note(&((struct daemon *)daemon)->survey, report);
}

static void on_met(void *daemon, uint32_t handle, uint32_t party)
{
    meeting_begin(group_by_handle(daemon, handle), party);
}

static void on_added(void *daemon, uint32_t handle)
{
    formation_announce(group_by_handle(daemon, handle));
    diagnosis_note_group(((struct daemon *)daemon)->diagnosis);
}

static void on_removed(void *daemon, uint32_t handle)
{
    struct group *group = group_by_handle(daemon, handle);
    farewell_bid(group);
    if (group->formation->n_parties > 1)
        meeting_remember(daemon, &group->breakage);
    books_close_group(group->daemon->books, group);
    diagnosis_remember(group->daemon->diagnosis, group);
    group_free(group);
}

static void on_out_of_memory(void *daemon, uint32_t handle, bool over_limit)
{
    failure_out_of_memory(group_by_handle(daemon, handle), over_limit);
}

static void on_restrained(void *daemon, uint32_t handle, const struct restraint *answer)
{
    absences_take_report(group_by_handle(daemon, handle), answer);
}

/* A stop cannot be told from a restart. After a stop the service manager lets go of what it was left. */
static void on_signal(int fd, UNUSED short what, void *context)
{
    struct daemon *daemon = context;
    struct signalfd_siginfo signal = {0};
    UNUSED const ssize_t got = read(fd, &signal, sizeof(signal));

    if (!store_is_open(daemon->store))
        daemon->stopping = true;
    else if (signal.ssi_signo == SIGHUP)
        reload_unasked(daemon);
    else
        handover_begin(daemon);
}

static int prepare_network(struct daemon *daemon)
{
    const struct roll *roll = daemon->roll;
    const struct config *config = roll->config;

    int r = devices_find(&daemon->devices, config, &roll->self);
    if (r == 0)
        r = guards_start(&roll->self, &daemon->devices);
    if (r < 0)
        return r;
    ucx_configure(config, &roll->self, daemon->devices.rdma);

    /* Each data worker's listener, and each data or service worker's own TCP port. */
    const unsigned needed = 2 * config->workers + 1;
    for (uint32_t rail = 0; rail < daemon->devices.count && r == 0 && config->data_port_low; rail++) {
        struct address address = daemon->devices.each[rail].address;
        address.port = config->data_port_low;
        r = worker_find_ports(&address, config->data_port_high, needed);
        if (r < 0)
            log_error("fewer than %u of the data_ports %u-%u are free on %s: %s", needed,
                      config->data_port_low, config->data_port_high, address.host, strerror(-r));
    }
    return r ?: worker_check_ucx(&daemon->devices.own);
}

static int daemon_start(struct daemon *daemon, const char *socket_path)
{
    const struct roll *roll = daemon->roll;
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

    int r = store_open(&daemon->store) ?: discard_start() ?: diagnosis_new(daemon, &daemon->diagnosis);
    if (r == 0)
        r = listener_new(daemon, socket_path, &daemon->listener);
    if (r == 0 && roll_is_cluster(roll))
        r = prepare_network(daemon);
    if (r == 0)
        r = peers_new(roll, &daemon->devices, daemon->base, &peers_owner, &daemon->peers);
    if (r == 0)
        r = crew_start(&daemon->crew, roll, &daemon->devices, daemon->base, &engine_owner);
    if (r == 0 && roll_is_cluster(roll))
        r = guards_serve_ports();
    if (r == 0)
        r = pulse_new(daemon, &daemon->pulse);
    if (r == 0)
        r = books_new(&daemon->books) ?: exporter_new(daemon, &daemon->exporter);
    if (r < 0)
        return r;

    handover_inherit(daemon);
    accounts_set_limits(&daemon->accounts, roll->config);
    books_disregard_past(daemon->books, daemon);
    peers_preconnect(daemon->peers);
    return 0;
}

/* The data threads go first, so that clients which see the daemon gone have their buffers back. Peers
 * learn of it from their endpoints. */
static void daemon_stop(struct daemon *daemon)
{
    listener_free(daemon->listener);
    exporter_free(daemon->exporter);
    crew_stop(&daemon->crew);
    coach_free(daemon->coach);
    recruit_stop(daemon);
    while (daemon->groups)
        group_free(daemon->groups);
    lobbies_free(daemon);
    home_free(daemon);
    while (daemon->clients)
        client_free(daemon->clients);
    diagnosis_free(daemon->diagnosis);
    books_free(daemon->books);
    peers_free(daemon->peers);
    survey_clear(&daemon->survey);
    free(daemon->endings);
    accounts_free(&daemon->accounts);
    pulse_free(daemon->pulse);
    store_free(daemon->store);
}

static void serve(struct daemon *daemon)
{
    const uint32_t nodes = roll_listed_count(daemon->roll);
    log_info("serving at %s, in a cluster of %u node%s", listener_path(daemon->listener), nodes,
             nodes == 1 ? "" : "s");
    sd_notify(0, "READY=1");

    while (!daemon->stopping) {
        const bool clients_wait = turns_begin(daemon), may_sleep = peers_progress(daemon->peers);
        event_base_loop(daemon->base,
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
        .roll = roll, .base = base, .started = clock_now(), .accounts.sharing = SHARING_INIT};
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
