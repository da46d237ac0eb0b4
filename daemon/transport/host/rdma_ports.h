/* Chooses the ports for this node's RDMA rails, from sysfs. It opens none of them.
 *
 * Each entry of "devices" gives at most one port: the one that it names, or the one behind its interface.
 * Other ports are left alone, since they may belong to a storage network. */
#pragma once

#include "daemon/transport/host/device.h"

#define RDMA_NAME_BYTES 32 /* UCX's limit */
#define RDMA_ERROR_BYTES 320

struct rdma_port {
    char name[RDMA_NAME_BYTES]; /* as in mlx5_0:1; "" if this place has no port */
    int gid_index; /* of the interface's address on RoCE, or -1 to let UCX choose */
    int partition; /* the P_Key of an IPoIB child interface, or 0 to let UCX choose */
    struct device device; /* its workers connect through this, over TCP */
    char error[RDMA_ERROR_BYTES]; /* why it is not used */
    Pb__Lane lane; /* once a worker has opened it */
};

struct rdma_ports {
    struct rdma_port each[DEVICES_MAX];
    char why_none[RDMA_ERROR_BYTES]; /* "" if any place has a port */
    char unselected[RDMA_NAME_BYTES]; /* otherwise, an active port that "devices" could name, if any */
};

/* Selects the ports that colld.conf and UCX's variables ask for. One that cannot work gets an error. */
void rdma_ports_find(struct rdma_ports *ports, const struct config *config, const struct identity *identity,
                     const struct devices *devices);

/* Returns true if there is a port in this place, and nothing is known to be wrong with it. */
static inline bool rdma_port_is_usable(const struct rdma_port *port)
{
    return *port->name && !*port->error;
}

/* Returns the number of such ports. */
uint32_t rdma_ports_count(const struct rdma_ports *ports);

/* Gives a port an error, unless it is unusable already. */
PRINTF(2) void rdma_port_refuse(struct rdma_port *port, const char *format, ...);

/* Returns true if the port's link is up now. */
bool rdma_port_is_active(const char *name);

/* Returns the transports for an RDMA worker, as a value for UCX_TLS. Returns NULL if that variable allows
 * no RC transport. */
const char *rdma_transports(void);
