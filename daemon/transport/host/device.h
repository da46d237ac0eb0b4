/* Chooses the network devices that UCX uses on this node.
 *
 * They are validated here, because UCX starts even with a bad device, and then fails each connection with
 * an unrelated error. */
#pragma once

#include "daemon/config/identity.h"
#include "daemon/transport/host/address.h"

struct device {
    char name[IF_NAMESIZE];
    char ucx_names[512]; /* comma-separated, as in UCX_NET_DEVICES */
    struct address address; /* where its workers listen */
    bool rdma;
};

struct devices {
    struct device own; /* the device with the node's address, for the service worker */
    uint32_t count; /* of rails */
    struct device each[RAILS_MAX];
    bool rdma; /* true if any rail has RDMA */
};

/* Fills in a device for each rail, from colld.conf and UCX_NET_DEVICES. Logs the result or the error.
 * An error would fail any running jobs, so with `has_jobs` it is enough that one device exists. Returns 0 or
 * -errno. */
int devices_find(struct devices *devices, const struct config *config, const struct identity *identity,
                 bool has_jobs);

/* Returns true if this entry from getifaddrs has the device's address. */
bool device_is_at(const struct device *device, const struct ifaddrs *interface);
