/* Hands the running jobs from one daemon to the next. */
#include "daemon/handover.h"

#include <systemd/sd-daemon.h>

#include "daemon/clients/listener.h"
#include "daemon/group/pause_initiator.h"
#include "daemon/group/restore.h"
#include "daemon/group/save.h"
#include "daemon/join/local_join.h"
#include "daemon/resource/ulimits.h"
#include "daemon/transport/host/ucx.h"
#include "daemon/util/log.h"
#include "daemon/util/state_file.h"
#include "daemon/util/timer.h"

#define POLL_INTERVAL (2 * MILLISECOND)
/* Time for peers to read the last notices before the connections close. */
#define LINGER (10 * MILLISECOND)

struct handover {
    int64_t deadline, settled_since;
    struct event *timer;
};

static bool differs(const Pb__SavedDaemon *saved, const char *what, uint32_t theirs, uint32_t ours)
{
    if (theirs != ours)
        log_error(
            "the jobs of the last daemon are lost: colld %s has version %u of the %s, and colld %s version %u",
            saved->release, theirs, what, COLLD_VERSION, ours);
    return theirs != ours;
}

static bool can_take_over(const struct daemon *daemon, const Pb__SavedDaemon *saved)
{
    if (!saved || differs(saved, "saved state", saved->saved_version, SAVED_VERSION) ||
        differs(saved, "shared memory", saved->board_version, SHM_VERSION) ||
        differs(saved, "socket protocol", saved->socket_version, SOCKET_VERSION))
        return false;
    if (strcmp(saved->node, daemon->runtime.node_table->self.name) == 0)
        return true;
    log_error("the jobs of the last daemon are lost: it was node %s", saved->node);
    return false;
}

static void save_daemon_record(struct daemon *daemon)
{
    Pb__SavedDaemon saved = PB__SAVED_DAEMON__INIT;
    saved.saved_version = SAVED_VERSION;
    saved.board_version = SHM_VERSION;
    saved.socket_version = SOCKET_VERSION;
    saved.release = COLLD_VERSION;
    saved.node = (char *)daemon->runtime.node_table->self.name;

    CLEANUP(close) const int fd = state_file_create();
    daemon->fd_bundle = fd_bundle_new(daemon->runtime.store, FD_BUNDLE_DAEMON, 1);
    fd_bundle_put(&daemon->fd_bundle, ITEM_RECORD, 0, state_file_append(fd, &saved.base) == 0 ? fd : -1);
}

static void drop_fd_bundles(struct store *store, enum fd_bundle_kind kind)
{
    for (struct fd_bundle *bundle; (bundle = store_inherit(store, kind));)
        fd_bundle_free(bundle);
}

void handover_inherit(struct daemon *daemon)
{
    if (!store_is_open(daemon->runtime.store))
        return;

    /* Notices about the previous daemon's joins may still arrive, so its tickets must not be reused. */
    daemon->joins.last_ticket = (uint64_t)clock_now();

    daemon->fd_bundle = store_inherit(daemon->runtime.store, FD_BUNDLE_DAEMON);
    CLEANUP(close) const int fd = fd_bundle_take(daemon->fd_bundle, ITEM_RECORD, NULL);
    CLEANUP(message_free) Pb__SavedDaemon *saved = state_file_read(fd, &pb__saved_daemon__descriptor);
    if (!can_take_over(daemon, saved)) {
        drop_fd_bundles(daemon->runtime.store, FD_BUNDLE_CLIENT);
        drop_fd_bundles(daemon->runtime.store, FD_BUNDLE_GROUP);
    }
    fd_bundle_free(daemon->fd_bundle);
    save_daemon_record(daemon);

    for (struct fd_bundle *bundle; (bundle = store_inherit(daemon->runtime.store, FD_BUNDLE_CLIENT));)
        client_inherit(&daemon->clients, bundle);
    for (struct fd_bundle *bundle; (bundle = store_inherit(daemon->runtime.store, FD_BUNDLE_GROUP));)
        group_inherit(&daemon->groups, &daemon->clients, bundle);
    if (daemon->groups.by_generation)
        log_info("groups taken over from colld %s: %u", saved->release,
                 HASH_COUNT(daemon->groups.by_generation));
}

static bool awaits_first_request(const struct client *client)
{
    return !client->first_id && !client->regions;
}

/* Exits with the threads still running, as in a crash, because a normal shutdown would disconnect the
 * clients. */
__attribute__((noreturn)) static void finish(struct daemon *daemon)
{
    for (struct group *group = daemon->groups.by_generation; group; group = group->hh.next) {
        if (!pause_is_settled(group))
            log_group(LOG_WARNING, group->formation->name, group->formation->uid,
                      "group \"%s\" of user %u has not paused in time", group->formation->name,
                      group->formation->uid);
        group_save_again(group, pause_has_drained(group));
    }
    for (struct client *client = daemon->clients.list; client; client = client->next)
        if (awaits_first_request(client))
            client_save(client);

    store_flush();
    log_info("stopping; groups left to the next daemon: %u", HASH_COUNT(daemon->groups.by_generation));
    ucx_exit(ulimits_exit_status());
}

/* Starts pausing any saved group that is not pausing yet, since earlier offers can still form new ones.
 * Returns true once all have settled and no join remains. */
static bool pause_groups(struct daemon *daemon)
{
    bool settled = !daemon->joins.local_joins;
    for (struct group *group = daemon->groups.by_generation; group; group = group->hh.next) {
        if (!group->fd_bundle)
            continue;
        if (group->announced && (!group->pause || pause_is_resuming(group)))
            pause_begin(group);
        settled &= group->announced && pause_is_settled(group);
    }
    return settled;
}

static void on_poll(UNUSED int fd, UNUSED short what, void *context)
{
    struct daemon *daemon = context;
    struct handover *handover = daemon->handover;
    const int64_t now = clock_now();

    handover->settled_since = pause_groups(daemon) ? MIN(handover->settled_since, now) : NEVER;
    if (handover->settled_since <= now - LINGER || now >= handover->deadline)
        finish(daemon);
    timer_set(handover->timer, POLL_INTERVAL);
}

void handover_begin(struct daemon *daemon)
{
    static struct handover handover;
    if (daemon->handover)
        finish(daemon);

    handover = (struct handover){clock_now() + daemon->runtime.node_table->config->drain_timeout, NEVER,
                                 evtimer_new(daemon->runtime.base, on_poll, daemon)};
    if (!handover.timer)
        finish(daemon);
    daemon->handover = &handover;
    daemon->joins.leaving = true;
    sd_notify(false, "STOPPING=1\nSTATUS=Pausing the groups");
    listener_free(TAKE(daemon->listener));
    local_joins_reconsider(&daemon->joins);
    on_poll(-1, 0, daemon);
}
