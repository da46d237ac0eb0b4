/* Chooses the network devices that UCX uses. */
#include "daemon/transport/host/device.h"

#include <errno.h>
#include <glob.h>
#include <netdb.h>
#include <string.h>

#include "daemon/util/log.h"

#define ALL_RDMA_PORTS "/sys/class/infiniband/*/ports/*"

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

/* Adds each RDMA port that the pattern finds, as "mlx5_0:1". */
static void add_rdma_ports(struct device *device, const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);

    for (size_t i = 0; i < found.gl_pathc; i++) {
        char adapter[64], port[8];
        const size_t length = strlen(device->ucx_names);
        if (sscanf(strstr(found.gl_pathv[i], "/infiniband/"), "/infiniband/%63[^/]/ports/%7s", adapter,
                   port) == 2 &&
            length + strlen(adapter) + strlen(port) + 2 < sizeof(device->ucx_names)) {
            snprintf(device->ucx_names + length, sizeof(device->ucx_names) - length, ",%s:%s", adapter, port);
            device->rdma = true;
        }
    }
    globfree(&found);
}

static int find_address(struct device *device, const struct identity *identity, const struct ifaddrs *all)
{
    if (strcmp(device->name, identity->interface) == 0) {
        device->address = address_from_socket(&identity->address);
        return 0;
    }

    const struct ifaddrs *first = first_address(all, device->name, identity->address.ss_family);
    if (!first) {
        log_error("there is no device %s with an IPv%d address here; check \"devices\" in colld.conf",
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

/* A configured interface gets the RDMA ports of its own adapter. If none is configured, UCX gets all
 * ports. */
static int find_device(struct device *device, const char *configured, const struct identity *identity,
                       const struct ifaddrs *all)
{
    *device = (struct device){.address = address_from_socket(&identity->address)};
    snprintf(device->name, sizeof(device->name), "%s", configured ? configured : identity->interface);
    memcpy(device->ucx_names, device->name, sizeof(device->name));

    /* An RDMA device is named with its port, as in mlx5_0:1, and is not a network interface. Peers connect
     * to the node's own address, and UCX accepts there only if it is given that interface too. */
    device->rdma = strchr(device->name, ':');
    if (device->rdma) {
        snprintf(device->ucx_names + strlen(device->name), IF_NAMESIZE + 1, ",%s", identity->interface);
        return 0;
    }

    char pattern[96];
    snprintf(pattern, sizeof(pattern), "/sys/class/net/%s/device/infiniband/*/ports/*", device->name);
    add_rdma_ports(device, configured ? pattern : ALL_RDMA_PORTS);
    return find_address(device, identity, all);
}

/* Returns the device's offset in a UCX_NET_DEVICES list, or -1 if the list excludes it. A leading ^ means
 * "all but". */
static int place_in(const char *listed, const char *name)
{
    const bool negated = *listed == '^';
    for (const char *entry = listed + negated; *entry; entry += *entry == ',') {
        const size_t length = strcspn(entry, ",");
        if (length == strlen(name) && strncmp(entry, name, length) == 0)
            return negated ? -1 : (int)(entry - listed);
        entry += length;
    }
    return negated || strcasecmp(listed, "all") == 0 ? 0 : -1;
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
        if (place_in(listed, name) < 0 || each != first_address(all, name, identity->address.ss_family) ||
            (each->ifa_flags & (IFF_LOOPBACK | IFF_RUNNING)) != IFF_RUNNING || strchr(name, ':'))
            continue;
        if (!chosen || (ORDER(place_in(listed, name), place_in(listed, chosen)) ?: strcmp(name, chosen)) < 0)
            chosen = name;
    }
    return chosen;
}

/* Selects the RDMA ports that `listed` allows, and exactly one interface. UCX needs one to connect, and
 * with two it pairs them wrongly between hosts. The interface is the rail's own, unless `listed` excludes
 * it and allows another. */
static void apply_ucx_net_devices(struct device *device, const char *listed, const struct identity *identity,
                                  const struct ifaddrs *all)
{
    const char *interface = strchr(device->name, ':') ? identity->interface : device->name;
    const char *other = place_in(listed, interface) < 0 ? choose_interface(listed, identity, all) : NULL;
    if (other) {
        snprintf(device->name, sizeof(device->name), "%s", interface = other);
        find_address(device, identity, all);
    }

    struct device host = {0};
    add_rdma_ports(&host, ALL_RDMA_PORTS);
    int length = snprintf(device->ucx_names, sizeof(device->ucx_names), "%.*s", IF_NAMESIZE, interface);
    for (char *rest = host.ucx_names, *port; (port = strtok_r(NULL, ",", &rest));)
        if (place_in(listed, port) >= 0 && (size_t)length + strlen(port) + 1 < sizeof(device->ucx_names))
            length += sprintf(device->ucx_names + length, ",%s", port);
}

/* The rail keeps its place, since peers match rails by their order. Its workers listen on the node's own
 * device, where the peers' workers for that rail may or may not reach them. */
static void replace_missing(struct device *device, const struct device *own)
{
    log_warning("the running jobs go on without the rail %s; restart the daemon once that is back",
                device->name);
    device->address = own->address;
    device->rdma = false;
    memcpy(device->ucx_names, own->ucx_names, sizeof(device->ucx_names));
}

int devices_find(struct devices *devices, const struct config *config, const struct identity *identity,
                 bool has_jobs)
{
    CLEANUP(freeifaddrs) struct ifaddrs *all = NULL;
    if (getifaddrs(&all) < 0) {
        log_error("cannot list this node's network devices: %m");
        return -EIO;
    }

    *devices = (struct devices){.count = MAX(config->device_count, 1)};
    memcpy(devices->own.name, identity->interface, IF_NAMESIZE);
    memcpy(devices->own.ucx_names, identity->interface, IF_NAMESIZE);
    devices->own.address = address_from_socket(&identity->address);

    for (uint32_t rail = 0, missing = 0; rail < devices->count; rail++) {
        struct device *device = &devices->each[rail];
        const int r = find_device(device, config->device_count ? config->devices[rail] : NULL, identity, all);
        if (r == -ENODEV && has_jobs && ++missing < devices->count)
            replace_missing(device, &devices->own);
        else if (r < 0)
            return r;
        const char *listed = getenv("UCX_NET_DEVICES");
        if (devices->count == 1 && listed && *listed)
            apply_ucx_net_devices(device, listed, identity, all);
        devices->rdma |= device->rdma;
        log_info("rail %u is at %s, with the UCX devices %s", rail, device->address.host, device->ucx_names);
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
