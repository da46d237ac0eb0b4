/* Prepares this node's network at startup, and decides whether it has RDMA. */
#pragma once

#include "daemon/runtime/runtime.h"

/* Chooses the devices and the RDMA ports, and configures UCX. Call it before any worker is created. Returns
 * 0, or logs the failure and returns -errno. */
int network_prepare(struct runtime *runtime);

/* Logs which ports the data threads have opened, and why they have not opened others. Call it once they
 * exist. Returns 0, or -ENODEV if colld.conf demands RDMA and a port is missing. */
int network_settle_rdma(const struct runtime *runtime);
