/* This node's network devices, as UCX is to use them. They are checked here, since UCX itself starts
 * regardless and then fails each connection with some other complaint. */
#pragma once

#include "daemon/config/identity.h"
#include "daemon/transport/host/address.h"

struct device {
    char name[IF_NAMESIZE];
    char ucx_names[512]; /* with commas */
    struct address address; /* where its workers listen */
    bool rdma;
};

struct devices {
    struct device own; /* that has the node's address, for the service worker */
    uint32_t count; /* of rails */
    struct device each[RAILS_MAX];
    bool rdma; /* any of them */
};

/* Logs what it found, or what is wrong. */
int devices_find(struct devices *devices, const struct config *config, const struct identity *identity);

struct ifaddrs;

/* Whether this entry of getifaddrs has the device's address. */
bool device_is_at(const struct device *device, const struct ifaddrs *interface);
