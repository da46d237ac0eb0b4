/* Collects the facts about this daemon that "collctl doctor" checks. */
#include "daemon/status/health.h"

#include <dirent.h>
#include <errno.h>

#include "daemon/status/answers.h"
#include "daemon/status/exporter.h"
#include "daemon/status/staleness.h"
#include "daemon/transport/links/unlisted.h"
#include "proto/base/clock.h"
#include "proto/base/limit.h"

DEFINE_CLEANUP(DIR *, closedir)

static uint64_t count_files(void)
{
    CLEANUP(closedir) DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        return errno == EMFILE ? limit_get(RLIMIT_NOFILE) : 0;

    uint64_t count = 0;
    for (const struct dirent *file; (file = readdir(directory));)
        count += *file->d_name != '.';
    return count;
}

static bool is_up(const struct device *device, const struct ifaddrs *all)
{
    for (const struct ifaddrs *interface = all; interface; interface = interface->ifa_next)
        if (interface->ifa_flags & IFF_RUNNING && device_is_at(device, interface))
            return true;
    return false;
}

static Pb__DeviceInfo describe_device(const struct device *device, const struct ifaddrs *all)
{
    Pb__DeviceInfo info = PB__DEVICE_INFO__INIT;
    info.name = (char *)device->name;
    info.address = (char *)device->address.host;
    info.up = is_up(device, all);
    return info;
}

static void list_uses(const struct client *client, Pb__Health *health)
{
    for (const struct account *account = client->runtime->accounts.by_uid; account;
         account = account->hh.next) {
        for (size_t i = 0; i < RESOURCE_COUNT && client_may_see(client, account->uid); i++) {
            Pb__Use *use = health->uses[health->n_uses++];
            use->uid = account->uid;
            use->resource = (char *)resource_names[i];
            use->used = account->used[i];
            use->limit = account->limits[i];
        }
    }
}

/* The parts of a Health message, and the memory that they point to. */
struct caller_list {
    struct unlisted_caller callers[UNLISTED_MAX];
    Pb__UnlistedCaller messages[UNLISTED_MAX], *listed[UNLISTED_MAX];
};

struct pending_changes {
    Pb__PendingChanges message;
    struct changes at_reload, at_restart;
    char error[CONFIG_ERROR_BYTES];
};

static uint64_t seconds_since(int64_t then)
{
    return (uint64_t)((clock_now() - then) / SECOND);
}

static void list_unlisted_callers(const struct node_table *table, struct caller_list *list,
                                  Pb__Health *health)
{
    health->unlisted_callers = list->listed;
    health->n_unlisted_callers = unlisted_read(table, list->callers);
    for (size_t i = 0; i < health->n_unlisted_callers; i++) {
        list->messages[i] = (Pb__UnlistedCaller){PB_BASE(unlisted_caller), .node = list->callers[i].node,
                                                 .seconds_ago = seconds_since(list->callers[i].called)};
        list->listed[i] = &list->messages[i];
    }
}

struct port_list {
    Pb__RdmaPortInfo messages[DEVICES_MAX], *listed[DEVICES_MAX];
};

static void list_rdma_ports(const struct rdma_ports *ports, struct port_list *list, Pb__Health *health)
{
    health->no_rdma = (char *)ports->why_none;
    health->unselected_port = (char *)ports->unselected;
    health->refused_registrations = memory_pinning_stats().refusals;
    health->rdma_ports = list->listed;
    for (const struct rdma_port *port = ports->each; port < ports->each + DEVICES_MAX; port++) {
        if (!*port->name)
            continue;
        Pb__RdmaPortInfo *info = &list->messages[health->n_rdma_ports];
        *info = (Pb__RdmaPortInfo){PB_BASE(rdma_port_info), .name = (char *)port->name,
                                   .error = (char *)port->error, .active = rdma_port_is_active(port->name)};
        list->listed[health->n_rdma_ports++] = info;
    }
}

static void list_dead_rails(const struct status *status, Pb__Health *health)
{
    for (const struct dead_rail *dead = status->dead_rails; dead; dead = dead->next)
        *health->dead_rails[health->n_dead_rails++] = (Pb__DeadRail){
            PB_BASE(dead_rail), .device = (char *)runtime_rail_name(status->runtime, dead->rail),
            .node = (char *)node_table_name(status->runtime->node_table, dead->node),
            .error = (char *)dead->why, .seconds_ago = seconds_since(dead->since)};
}

static void list_resumes(const struct resume_stats *stats, Pb__Health *health)
{
    for (enum resume_cause cause = 0; cause < RESUME_CAUSES; cause++)
        if (stats->counts[cause])
            *health->resumes[health->n_resumes++] =
                (Pb__ResumeCount){PB_BASE(resume_count), .cause = (char *)resume_cause_text(cause),
                                  .is_fault = resume_cause_is_fault(cause), .count = stats->counts[cause],
                                  .seconds_ago = seconds_since(stats->last[cause])};
}

static Pb__PendingChanges *find_pending_changes(const struct config *running, struct pending_changes *pending)
{
    Pb__PendingChanges *message = &pending->message;
    pb__pending_changes__init(message);
    if (staleness_compare_config(running, &pending->at_reload, &pending->at_restart, pending->error) < 0) {
        message->error = pending->error;
        return message;
    }
    message->at_reload = pending->at_reload.names;
    message->n_at_reload = pending->at_reload.count;
    message->at_restart = pending->at_restart.names;
    message->n_at_restart = pending->at_restart.count;
    return message;
}

void answer_health(struct status *status, struct client *client, const Pb__Request *request)
{
    const char *path = status->runtime->node_table->config->path;
    const size_t most = (size_t)RESOURCE_COUNT * HASH_COUNT(status->runtime->accounts.by_uid);
    CLEANUP(free) Pb__Use **uses = message_array_new(&pb__use__descriptor, most);
    CLEANUP(free) char *directory = get_current_dir_name();
    CLEANUP(freeifaddrs) struct ifaddrs *interfaces = NULL;
    CLEANUP(free)
    Pb__DeadRail **dead_rails =
        message_array_new(&pb__dead_rail__descriptor, dead_rails_count(status->dead_rails));
    CLEANUP(free) Pb__ResumeCount **resumes = message_array_new(&pb__resume_count__descriptor, RESUME_CAUSES);
    if (!uses || !dead_rails || !resumes)
        return client_refuse_for_memory(client, request->id);
    if (status->runtime->devices.count && getifaddrs(&interfaces) < 0)
        return client_refuse(client, request->id, PB__STATUS__SYSTEM,
                             "it cannot list the network devices: %m");

    Pb__Health health = PB__HEALTH__INIT;
    health.config = (char *)(path ?: "");
    health.directory = directory ?: "/";
    health.uid = geteuid();
    health.files = count_files();
    health.files_limit = limit_get(RLIMIT_NOFILE);
    health.metrics_error = (char *)exporter_error(status->exporter);
    health.uses = uses;
    list_uses(client, &health);
    health.dead_rails = dead_rails;
    list_dead_rails(status, &health);
    health.resumes = resumes;
    list_resumes(&status->groups->resumes, &health);
    health.replaced_executable = (char *)(staleness_replaced_executable() ?: "");

    struct port_list ports;
    list_rdma_ports(&status->runtime->rdma_ports, &ports, &health);
    struct caller_list callers;
    list_unlisted_callers(status->runtime->node_table, &callers, &health);

    /* Loading may block the main thread, and an error quotes the file. So it takes the right to reload. */
    struct pending_changes pending;
    if (client_may_see(client, geteuid()))
        health.pending = find_pending_changes(status->runtime->node_table->config, &pending);

    Pb__DeviceInfo devices[DEVICES_MAX], *listed[RAILS_MAX];
    health.devices = listed;
    for (uint32_t rail = 0; rail < status->runtime->devices.count; rail++) {
        devices[rail] = describe_device(&status->runtime->devices.each[rail], interfaces);
        listed[health.n_devices++] = &devices[rail];
    }

    client_reply(client, request->id, REPLY(HEALTH, .health = &health), -1);
}
