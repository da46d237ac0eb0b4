/* Finds out what UCX expects of an RDMA port. */
#include "daemon/transport/ucp/lane.h"

#include <dlfcn.h>
#include <uct/api/uct.h>

#include "daemon/transport/ports/interpose.h"
#include "proto/base/clock.h"

static __typeof__(uct_iface_query) *real_query;
static _Thread_local Pb__Lane *caught;

__attribute__((constructor)) static void find_real_query(void)
{
    real_query = dlsym(RTLD_NEXT, "uct_iface_query");
}

void lane_catch(Pb__Lane *lane)
{
    caught = lane;
    if (lane)
        pb__lane__init(lane);
}

INTERPOSED ucs_status_t uct_iface_query(uct_iface_h iface, uct_iface_attr_t *iface_attr)
{
    const ucs_status_t status = real_query(iface, iface_attr);
    /* TCP can connect to an interface, and RC cannot. */
    if (status != UCS_OK || !caught || iface_attr->cap.flags & UCT_IFACE_FLAG_CONNECT_TO_IFACE)
        return status;

    const uint64_t overhead = (uint64_t)(iface_attr->overhead * SECOND);
    if (!caught->bandwidth || overhead < caught->overhead) {
        caught->latency = (uint64_t)(iface_attr->latency.c * SECOND + 0.5);
        caught->overhead = overhead;
        caught->bandwidth = (uint64_t)(iface_attr->bandwidth.dedicated + iface_attr->bandwidth.shared);
    }
    return status;
}
