/* Whether UCX will be able to carry this node's traffic on its device. */
#include "daemon/transport/device.h"

#include <errno.h>
#include <ifaddrs.h>
#include <string.h>

#include "daemon/log.h"
#include "daemon/transport/address.h"

DEFINE_CLEANUP(struct ifaddrs *, freeifaddrs)

static struct address address_of(const struct ifaddrs *interface)
{
    struct sockaddr_storage socket = {0};
    memcpy(&socket, interface->ifa_addr,
           interface->ifa_addr->sa_family == AF_INET ? sizeof(struct sockaddr_in)
                                                     : sizeof(struct sockaddr_in6));
    return address_from_socket(&socket);
}

/* The address that UCX's TCP transport listens on. */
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

int device_check(const struct identity *identity)
{
    /* An RDMA device is written with its port, as mlx5_0:1, and is no network interface. */
    CLEANUP(freeifaddrs) struct ifaddrs *all = NULL;
    if (strchr(identity->device, ':') || getifaddrs(&all) < 0)
        return 0;

    const struct ifaddrs *first = first_address(all, identity->device, identity->address.ss_family);
    if (!first) {
        log_error("there is no device %s with an IPv%d address here; check \"devices\" in colld.conf",
                  identity->device, identity->address.ss_family == AF_INET ? 4 : 6);
        return -ENODEV;
    }

    /* Data may go over another network than the node's own, but not over loopback. */
    const struct address own = address_from_socket(&identity->address), used = address_of(first);
    const bool elsewhere = strcmp(identity->device, identity->interface) != 0;
    if (elsewhere ? !(first->ifa_flags & IFF_LOOPBACK) : strcmp(own.host, used.host) == 0)
        return 0;

    log_error(
        "this node's address is %s, but on device %s UCX can use only %s; list the node by that address "
        "(daemons on one machine differ by port), or choose another device",
        own.host, identity->device, used.host);
    return -EADDRNOTAVAIL;
}
