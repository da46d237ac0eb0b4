/* Chooses the network interfaces for this node's TCP rails.
 *
 * They are validated here, because UCX starts even with a bad device, and then fails each connection with
 * an unrelated error. */
#pragma once

#include "daemon/config/identity.h"
#include "daemon/transport/host/address.h"

/* Two nodes pair their rails by number. TCP rails count from 0, and RDMA rails from DEVICES_MAX. */
#define RAILS_MAX (2 * DEVICES_MAX)

static inline bool rail_is_rdma(uint32_t rail)
{
    return rail >= DEVICES_MAX;
}

struct device {
    char name[IF_NAMESIZE]; /* of the rail */
    char interface[IF_NAMESIZE]; /* the same, unless that device is missing */
    struct address address; /* where its workers listen */
};

struct devices {
    struct device own; /* the device with the node's address, for the service worker */
    uint32_t count; /* of TCP rails */
    struct device each[DEVICES_MAX];
};

/* Fills in a device for each TCP rail, from colld.conf and UCX_NET_DEVICES. Logs the result or the error.
 * An error would fail any running jobs, so with `has_jobs` it is enough that one device exists. Returns 0 or
 * -errno. */
int devices_find(struct devices *devices, const struct config *config, const struct identity *identity,
                 bool has_jobs);

/* Returns true if an entry of "devices" in colld.conf names an RDMA port, as in mlx5_0:1. */
bool device_names_rdma_port(const char *entry);

/* Returns true if this entry from getifaddrs has the device's address. */
bool device_is_at(const struct device *device, const struct ifaddrs *interface);
