/* Hands the running jobs from one daemon to the next. */
#include "daemon/handover.h"

#include <systemd/sd-daemon.h>

#include "daemon/group/restore.h"
#include "daemon/resource/ulimits.h"
#include "daemon/transport/host/ucx.h"
#include "daemon/util/log.h"
#include "daemon/util/state_file.h"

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

    close_cleanup(&daemon->record_fd);
    const int fd = daemon->record_fd = state_file_create();
    daemon->fd_bundle = fd_bundle_new(daemon->runtime.store, FD_BUNDLE_DAEMON, 1);
    fd_bundle_put(&daemon->fd_bundle, ITEM_RECORD, 0, state_file_write(fd, 0, &saved.base) >= 0 ? fd : -1);
}

/* A daemon appends this to its record when it exits in order, and the next one removes it again. */
static const Pb__SavedDaemon exit_mark = {PB_BASE(saved_daemon), .has_exited = true};

static void take_exit_mark(struct daemon *daemon, const Pb__SavedDaemon *saved)
{
    const off_t length =
        lseek(daemon->record_fd, 0, SEEK_END) - (off_t)pb__saved_daemon__get_packed_size(&exit_mark);

    daemon->groups.resumes.follows_crash = !saved->has_exited;
    if (saved->has_exited && ftruncate(daemon->record_fd, length) < 0)
        log_warning("cannot update the daemon's record: %m");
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
    const int fd = daemon->record_fd = fd_bundle_take(daemon->fd_bundle, ITEM_RECORD, NULL);
    CLEANUP(message_free)
    Pb__SavedDaemon *saved = state_file_read(fd, 0, lseek(fd, 0, SEEK_END), &pb__saved_daemon__descriptor);
    /* A record that fits is kept, since a crash while it was being replaced would lose the jobs. */
    if (can_take_over(daemon, saved)) {
        take_exit_mark(daemon, saved);
    } else {
        drop_fd_bundles(daemon->runtime.store, FD_BUNDLE_CLIENT);
        drop_fd_bundles(daemon->runtime.store, FD_BUNDLE_GROUP);
        fd_bundle_free(daemon->fd_bundle);
        save_daemon_record(daemon);
    }

    for (struct fd_bundle *bundle; (bundle = store_inherit(daemon->runtime.store, FD_BUNDLE_CLIENT));)
        client_inherit(&daemon->clients, bundle);
    for (struct fd_bundle *bundle; (bundle = store_inherit(daemon->runtime.store, FD_BUNDLE_GROUP));)
        group_inherit(&daemon->groups, &daemon->clients, bundle);
    groups_resume_inherited(&daemon->groups);
    if (daemon->groups.by_generation)
        log_info("groups taken over from the last daemon: %u", HASH_COUNT(daemon->groups.by_generation));
}

static bool awaits_first_request(const struct client *client)
{
    return !client->first_id && !client->regions;
}

/* A normal shutdown would disconnect the clients. */
void handover_exit(struct daemon *daemon)
{
    sd_notify(false, "STOPPING=1");
    for (struct client *client = daemon->clients.list; client; client = client->next)
        if (awaits_first_request(client))
            client_save(client, 0, -1);

    state_file_write(daemon->record_fd, lseek(daemon->record_fd, 0, SEEK_END), &exit_mark.base);
    store_flush();
    log_info("stopping; groups that go on if this is a restart: %u",
             HASH_COUNT(daemon->groups.by_generation));
    ucx_exit(ulimits_exit_status());
}
