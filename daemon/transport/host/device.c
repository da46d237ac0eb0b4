/* Chooses the network interfaces for this node's TCP rails. */
#include "daemon/transport/host/device.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>

#include "daemon/transport/host/ucx_list.h"
#include "daemon/util/log.h"

static struct address address_of(const struct ifaddrs *interface)
{
    struct sockaddr_storage socket = {0};
    memcpy(&socket, interface->ifa_addr, socket_address_bytes(interface->ifa_addr));
    return address_from_socket(&socket);
}

/* Returns the device's first usable address. A rail uses it, unless the device has the node's own address. */
static const struct ifaddrs *first_address(const struct ifaddrs *all, const char *device, sa_family_t family)
{
    for (const struct ifaddrs *interface = all; interface; interface = interface->ifa_next) {
        const struct sockaddr_in6 *address = (const void *)interface->ifa_addr;
        if (address && address->sin6_family == family && strcmp(interface->ifa_name, device) == 0 &&
            (family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&address->sin6_addr)))
            return interface;
    }
    return NULL;
}

static int find_address(struct device *device, const struct identity *identity, const struct ifaddrs *all)
{
    if (strcmp(device->name, identity->interface) == 0) {
        device->address = address_from_socket(&identity->address);
        return 0;
    }

    const struct ifaddrs *first = first_address(all, device->name, identity->address.ss_family);
    if (!first) {
        log_error(
            "there is no device %s with an IPv%d address here; check \"devices\" in colld.conf, which writes an RDMA port with its number, as in mlx5_0:1",
            device->name, identity->address.ss_family == AF_INET ? 4 : 6);
        return -ENODEV;
    }
    if (first->ifa_flags & IFF_LOOPBACK) {
        log_error("other nodes cannot reach the device %s; check \"devices\" in colld.conf", device->name);
        return -EADDRNOTAVAIL;
    }
    device->address = address_of(first);
    return 0;
}

/* Returns an interface that the list allows and other nodes can reach, or NULL. Candidates are ordered by
 * their place in the list and then by name, so that every node makes the same choice. */
static const char *choose_interface(const char *listed, const struct identity *identity,
                                    const struct ifaddrs *all)
{
    const char *chosen = NULL;
    for (const struct ifaddrs *each = all; each && !identity_is_on_loopback(identity);
         each = each->ifa_next) {
        const char *name = each->ifa_name;
        if (!ucx_list_allows(listed, name) || each != first_address(all, name, identity->address.ss_family) ||
            (each->ifa_flags & (IFF_LOOPBACK | IFF_RUNNING)) != IFF_RUNNING || strchr(name, ':'))
            continue;
        if (!chosen ||
            (ORDER(ucx_list_find(listed, name), ucx_list_find(listed, chosen)) ?: strcmp(name, chosen)) < 0)
            chosen = name;
    }
    return chosen;
}

bool device_names_rdma_port(const char *entry)
{
    return strchr(entry, ':');
}

/* An RDMA port in "devices" needs a TCP rail only to keep the place of a later interface, or if there is no
 * other. */
static uint32_t count_tcp_rails(const struct config *config)
{
    uint32_t count = MAX(config->device_count, 1);
    while (count > 1 && device_names_rdma_port(config->devices[count - 1]))
        count--;
    return count;
}

/* UCX_NET_DEVICES may replace the interface of a node that lists at most one device. Each rail gets exactly
 * one, since UCX pairs two wrongly between hosts. */
static const char *interface_of_rail(uint32_t rail, const struct config *config,
                                     const struct identity *identity, const struct ifaddrs *all)
{
    const char *listed = ucx_list_get("UCX_NET_DEVICES"), *name = config->devices[rail];
    if (!config->device_count || device_names_rdma_port(name))
        name = identity->interface;
    if (config->device_count > 1 || ucx_list_allows(listed, name))
        return name;
    return choose_interface(listed, identity, all) ?: name;
}

/* The rail keeps its place, since peers match rails by their order. Its workers listen on the node's own
 * device, where the peers' workers for that rail may or may not reach them. */
static void replace_missing(struct device *device, const struct device *own)
{
    log_warning("the running jobs go on without the rail %s; restart the daemon once that is back",
                device->name);
    device->address = own->address;
    memcpy(device->interface, own->interface, IF_NAMESIZE);
}

int devices_find(struct devices *devices, const struct config *config, const struct identity *identity,
                 bool has_jobs)
{
    CLEANUP(freeifaddrs) struct ifaddrs *all = NULL;
    if (getifaddrs(&all) < 0) {
        log_error("cannot list this node's network devices: %m");
        return -EIO;
    }

    *devices = (struct devices){.count = count_tcp_rails(config)};
    memcpy(devices->own.name, identity->interface, IF_NAMESIZE);
    memcpy(devices->own.interface, identity->interface, IF_NAMESIZE);
    devices->own.address = address_from_socket(&identity->address);

    for (uint32_t rail = 0, missing = 0; rail < devices->count; rail++) {
        struct device *device = &devices->each[rail];
        snprintf(device->name, IF_NAMESIZE, "%s", interface_of_rail(rail, config, identity, all));
        memcpy(device->interface, device->name, IF_NAMESIZE);
        const int r = find_address(device, identity, all);
        if (r == -ENODEV && has_jobs && ++missing < devices->count)
            replace_missing(device, &devices->own);
        else if (r < 0)
            return r;
        log_info("rail %u is at %s, on %s", rail, device->address.host, device->interface);
    }
    return 0;
}

bool device_is_at(const struct device *device, const struct ifaddrs *interface)
{
    char host[sizeof(device->address.host)];
    return interface->ifa_addr &&
           getnameinfo(interface->ifa_addr, sizeof(struct sockaddr_in6), host, sizeof(host), NULL, 0,
                       NI_NUMERICHOST) == 0 &&
           strcmp(host, device->address.host) == 0;
}
