/* The UCP context of one worker. */
#include "daemon/transport/ucp/context.h"

#include <string.h>

#include "daemon/transport/host/ucx.h"

/* A zero-copy send needs no registration here, so it pays sooner than UCX estimates. */
static ucs_status_t configure_tcp(ucp_config_t *config, const char *interface)
{
    return ucp_config_modify(config, "NET_DEVICES", interface) ?: ucp_config_modify(config, "TLS", "tcp") ?: ucp_config_modify(config, "ZCOPY_THRESH", getenv("UCX_ZCOPY_THRESH") ?: "8k");
}

/* Sets a key of UCX's verbs layer, unless the administrator has set its variable. Early versions know such
 * keys without their prefix. */
static ucs_status_t set_verbs_key(ucp_config_t *config, const char *variable, const char *value)
{
    const char *prefix = ucx_release() < UCX_RELEASE(1, 15) ? "UCX_IB_" : "UCX_";
    return getenv(variable) ? UCS_OK : ucp_config_modify(config, variable + strlen(prefix), value);
}

static ucs_status_t select_network(ucp_config_t *config, const struct rdma_port *port)
{
    char gid_index[16], partition[16];
    snprintf(gid_index, sizeof(gid_index), "%d", port->gid_index);
    snprintf(partition, sizeof(partition), "%#x", port->partition);

    if (port->partition)
        return set_verbs_key(config, "UCX_IB_PKEY", partition);
    return port->gid_index < 0 ? UCS_OK : set_verbs_key(config, "UCX_IB_GID_INDEX", gid_index);
}

/* UCX connects over TCP, and then moves the endpoint to the port, which it finds faster. It must register
 * nothing on its own, so only a rendezvous avoids the copy. In that, the receiver reads. Most adapters lack
 * one of the transports, which is not worth a warning. */
static ucs_status_t configure_rdma(ucp_config_t *config, const char *interface, const struct rdma_port *port)
{
    char devices[RDMA_NAME_BYTES + IF_NAMESIZE];
    snprintf(devices, sizeof(devices), "%s,%s", port->name, interface);
    const char *const settings[][2] = {
        {"NET_DEVICES", devices},     {"TLS", rdma_transports()}, {"CM_USE_ALL_DEVICES", "y"},
        {"MAX_RNDV_RAILS", "1"},      {"ZCOPY_THRESH", "inf"},    {"RNDV_SCHEME", "get_zcopy"},
        {"WARN_INVALID_CONFIG", "n"},
    };

    ucs_status_t status = select_network(config, port);
    for (size_t i = 0; i < LENGTH(settings) && status == UCS_OK; i++)
        status = ucp_config_modify(config, settings[i][0], settings[i][1]);
    return status;
}

ucs_status_t context_new(const struct worker_device *device, ucp_context_h *out)
{
    const ucp_params_t features = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
        .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP | (device->is_for_data ? UCP_FEATURE_RMA : 0),
        /* Whichever thread frees a region unregisters it. */
        .mt_workers_shared = device->port != NULL,
    };
    ucp_config_t *config;

    ucs_status_t status = ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return status;
    status = device->port ? configure_rdma(config, device->interface, device->port)
                          : configure_tcp(config, device->interface);
    status = status ?: ucp_config_modify(config, "SOCKADDR_TLS_PRIORITY", "tcp") ?: ucp_init(&features, config, out);
    ucp_config_release(config);
    return status;
}
