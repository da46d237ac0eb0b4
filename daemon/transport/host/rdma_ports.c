/* Chooses the ports for this node's RDMA rails. */
#include "daemon/transport/host/rdma_ports.h"

#include <arpa/inet.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>

#include "daemon/transport/host/ucx_list.h"

#define ADAPTERS "/sys/class/infiniband/"
#define ATTRIBUTE_BYTES 64
#define DEFAULT_PARTITION 0x7fff

static void globfree_cleanup(glob_t *found)
{
    globfree(found);
}

/* Reads the first line of a file in sysfs, and returns `text`. That is empty if the file cannot be read. */
PRINTF(2) static const char *read_attribute(char text[ATTRIBUTE_BYTES], const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);

    FILE *file = fopen(path, "re");
    if (!file || fscanf(file, "%63[^\n]", text) != 1)
        *text = '\0';
    if (file)
        fclose(file);
    return text;
}

static const char *read_port(char text[ATTRIBUTE_BYTES], const char *name, const char *attribute)
{
    const int adapter = (int)strcspn(name, ":");
    return read_attribute(text, ADAPTERS "%.*s/ports/%s/%s", adapter, name, name + adapter + 1, attribute);
}

static bool port_has(const char *name, const char *attribute, const char *value)
{
    return strcmp(read_port((char[ATTRIBUTE_BYTES]){0}, name, attribute), value) == 0;
}

bool rdma_port_is_active(const char *name)
{
    return port_has(name, "state", "4: ACTIVE");
}

/* This host's ports, by name. */
struct host_ports {
    char names[64][RDMA_NAME_BYTES];
    size_t count;
};

/* Leaves out iWARP adapters, which UCX cannot use. */
static void list_host_ports(struct host_ports *host)
{
    CLEANUP(globfree) glob_t found = {0};
    glob(ADAPTERS "*/ports/*", 0, NULL, &found);

    host->count = 0;
    for (size_t i = 0; i < found.gl_pathc && host->count < LENGTH(host->names); i++) {
        char adapter[RDMA_NAME_BYTES - 4], number[4], type[ATTRIBUTE_BYTES];
        if (sscanf(found.gl_pathv[i], ADAPTERS "%27[^/]/ports/%3s", adapter, number) == 2 &&
            !strstr(read_attribute(type, ADAPTERS "%s/node_type", adapter), "RNIC"))
            snprintf(host->names[host->count++], RDMA_NAME_BYTES, "%s:%s", adapter, number);
    }
}

static bool gid_is_address(const char *gid, const struct address *address)
{
    char text[sizeof(address->host) + 8];
    struct in6_addr own, listed;

    /* An IPv4 address has a GID in its IPv6 form. */
    snprintf(text, sizeof(text), "%s%.*s",
             strchr(address->host, ':') ? "" : "::ffff:", (int)strcspn(address->host, "%"), address->host);
    return inet_pton(AF_INET6, text, &own) == 1 && inet_pton(AF_INET6, gid, &listed) == 1 &&
           IN6_ARE_ADDR_EQUAL(&own, &listed);
}

/* A RoCE port has GIDs for each interface on it, VLANs and bonds included. Returns the best one for a rail,
 * or -1. That is one for the rail's own address, and of RoCE v2, which can be routed. */
static int find_gid(const char *name, const struct device *device)
{
    CLEANUP(globfree) glob_t found = {0};
    char path[PATH_MAX], text[ATTRIBUTE_BYTES];
    const int adapter = (int)strcspn(name, ":");
    int best = -1, best_score = -1;

    snprintf(path, sizeof(path), ADAPTERS "%.*s/ports/%s/gid_attrs/ndevs/*", adapter, name,
             name + adapter + 1);
    glob(path, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (strcmp(read_attribute(text, "%s", found.gl_pathv[i]), device->interface) != 0)
            continue;
        const int index = (int)strtol(strrchr(found.gl_pathv[i], '/') + 1, NULL, 10);
        snprintf(path, sizeof(path), "gids/%d", index);
        int score = 2 * gid_is_address(read_port(text, name, path), &device->address);
        snprintf(path, sizeof(path), "gid_attrs/types/%d", index);
        score += port_has(name, path, "RoCE v2");
        if (score > best_score) {
            best = index;
            best_score = score;
        }
    }
    return best;
}

/* An IPoIB interface names its adapter, and counts that adapter's ports from 0. It may be under a bond. */
static bool carries_ipoib(const char *name, const struct device *device)
{
    CLEANUP(globfree) glob_t found = {0};
    char pattern[PATH_MAX], text[ATTRIBUTE_BYTES];
    const int adapter = (int)strcspn(name, ":");

    snprintf(pattern, sizeof(pattern), "/sys/class/net/%s/{,lower_*/}device/infiniband/%.*s",
             device->interface, adapter, name);
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        read_attribute(text, "%.*s/dev_port", (int)(strstr(path, "/device/infiniband/") - path), path);
        if (strtol(text, NULL, 10) + 1 == strtol(name + adapter + 1, NULL, 10))
            return true;
    }
    return false;
}

static void select_port(struct rdma_port *port, const char *name, int gid_index)
{
    snprintf(port->name, sizeof(port->name), "%s", name);
    port->gid_index = gid_index;
    port->partition = 0;
}

/* The top bit of a P_Key only says whether the port is a full member. */
static int partition_of(const struct device *device)
{
    char text[ATTRIBUTE_BYTES];
    const long key = strtol(read_attribute(text, "/sys/class/net/%s/pkey", device->interface), NULL, 16) &
                     DEFAULT_PARTITION;
    return key == DEFAULT_PARTITION ? 0 : (int)key;
}

/* A bond may have several ports behind it. This takes the first that is active. */
static void select_behind(struct rdma_port *port, const struct device *device, const struct host_ports *host)
{
    for (size_t i = 0; i < host->count && !(*port->name && rdma_port_is_active(port->name)); i++) {
        const char *name = host->names[i];
        const bool is_infiniband = port_has(name, "link_layer", "InfiniBand");
        const int gid_index = is_infiniband ? -1 : find_gid(name, device);
        if (is_infiniband ? carries_ipoib(name, device) : gid_index >= 0)
            select_port(port, name, gid_index);
    }
    port->partition = partition_of(device);
}

/* The nodes of an InfiniBand cluster are often listed by their Ethernet addresses. With one active
 * InfiniBand port there is no doubt which is meant. */
static void select_sole_infiniband(struct rdma_port *port, const struct host_ports *host)
{
    const char *sole = NULL;
    for (size_t i = 0; i < host->count; i++) {
        if (!port_has(host->names[i], "link_layer", "InfiniBand") || !rdma_port_is_active(host->names[i]))
            continue;
        if (sole)
            return;
        sole = host->names[i];
    }
    if (sole)
        select_port(port, sole, -1);
}

static void select_configured(struct rdma_ports *ports, const struct config *config,
                              const struct devices *devices, const struct host_ports *host)
{
    for (uint32_t place = 0; place < MAX(config->device_count, 1); place++) {
        const struct device *device = &devices->each[MIN(place, devices->count - 1)];
        if (device_names_rdma_port(config->devices[place]))
            select_port(&ports->each[place], config->devices[place], -1);
        else if (strcmp(device->name, device->interface) == 0)
            select_behind(&ports->each[place], device, host);
    }
    if (!config->device_count && !*ports->each[0].name)
        select_sole_infiniband(&ports->each[0], host);
}

/* The ports that UCX_NET_DEVICES names replace the selected one, in the order of their names. */
static void apply_ucx_net_devices(struct rdma_ports *ports, const char *listed, const struct host_ports *host)
{
    const struct rdma_port selected = ports->each[0];
    uint32_t count = 0;

    if (!ucx_list_allows(listed, selected.name))
        *ports->each[0].name = '\0';
    for (size_t i = 0; i < host->count && count < DEVICES_MAX && !ucx_list_is_open(listed); i++) {
        if (!ucx_list_allows(listed, host->names[i]))
            continue;
        if (strcmp(host->names[i], selected.name) == 0)
            ports->each[count++] = selected;
        else
            select_port(&ports->each[count++], host->names[i], -1);
    }
}

/* Only RC has a queue pair for each peer. UD and DC would take packets from anyone on the fabric. */
const char *rdma_transports(void)
{
    static const char *const aliases[][4] = {{"rc_verbs", "rc_v", "rc", "ib"},
                                             {"rc_mlx5", "rc_x", "rc", "ib"}};
    static const char *const values[] = {NULL, "rc_verbs,tcp", "rc_mlx5,tcp", "rc_verbs,rc_mlx5,tcp"};
    const char *listed = ucx_list_get("UCX_TLS");
    unsigned allowed = 0;

    for (size_t transport = 0; transport < LENGTH(aliases); transport++) {
        bool is_named = false;
        for (size_t i = 0; i < LENGTH(aliases[0]); i++)
            is_named |= ucx_list_find(listed, aliases[transport][i]) >= 0;
        allowed |= (unsigned)(is_named != ucx_list_is_open(listed)) << transport;
    }
    return values[allowed];
}

void rdma_port_refuse(struct rdma_port *port, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (rdma_port_is_usable(port))
        vsnprintf(port->error, sizeof(port->error), format, arguments);
    va_end(arguments);
}

uint32_t rdma_ports_count(const struct rdma_ports *ports)
{
    uint32_t count = 0;
    for (uint32_t place = 0; place < DEVICES_MAX; place++)
        count += rdma_port_is_usable(&ports->each[place]);
    return count;
}

static void check_port(struct rdma_port *port)
{
    char state[ATTRIBUTE_BYTES];
    if (!*read_port(state, port->name, "state"))
        rdma_port_refuse(
            port, "there is no such port here, as \"rdma link\" shows; check \"devices\" in colld.conf");
    else if (!rdma_port_is_active(port->name))
        rdma_port_refuse(port, "its state was %s when the daemon started",
                         state + strspn(state, "0123456789: "));
}

static void explain_none(struct rdma_ports *ports, const struct devices *devices,
                         const struct host_ports *host)
{
    const char *listed = ucx_list_get("UCX_NET_DEVICES");
    bool has_allowed = false;

    for (size_t i = 0; i < host->count && !*ports->unselected; i++) {
        has_allowed |= ucx_list_allows(listed, host->names[i]);
        if (ucx_list_allows(listed, host->names[i]) && rdma_port_is_active(host->names[i]))
            memcpy(ports->unselected, host->names[i], RDMA_NAME_BYTES);
    }
    if (has_allowed)
        snprintf(ports->why_none, RDMA_ERROR_BYTES, "none of this node's RDMA ports is behind %s%s",
                 devices->each[0].name, devices->count > 1 ? " or its other devices" : "");
    else
        snprintf(ports->why_none, RDMA_ERROR_BYTES, "%s",
                 host->count ? "UCX_NET_DEVICES allows none of this node's RDMA ports"
                             : "this node has no RDMA port");
}

/* Returns why the settings rule RDMA out, or NULL. */
static const char *find_veto(const struct config *config, const struct identity *identity)
{
    if (config->rdma == RDMA_NO)
        return "colld.conf has rdma = no";
    if (!rdma_transports())
        return "UCX_TLS does not allow rc, which is the only RDMA transport that colld uses";
    return identity_is_on_loopback(identity) && !config->device_count ? "this node is on loopback" : NULL;
}

void rdma_ports_find(struct rdma_ports *ports, const struct config *config, const struct identity *identity,
                     const struct devices *devices)
{
    const char *veto = find_veto(config, identity);
    struct host_ports host;
    bool has_any = false;

    *ports = (struct rdma_ports){0};
    if (veto) {
        snprintf(ports->why_none, RDMA_ERROR_BYTES, "%s", veto);
        return;
    }
    list_host_ports(&host);
    select_configured(ports, config, devices, &host);
    if (config->device_count <= 1)
        apply_ucx_net_devices(ports, ucx_list_get("UCX_NET_DEVICES"), &host);

    for (uint32_t place = 0; place < DEVICES_MAX; place++) {
        struct rdma_port *port = &ports->each[place];
        port->device = devices->each[MIN(place, devices->count - 1)];
        /* An interface and its port may both be listed. */
        for (uint32_t earlier = 0; earlier < place; earlier++)
            if (strcmp(ports->each[earlier].name, port->name) == 0 &&
                (port->gid_index < 0 || ports->each[earlier].gid_index < 0) &&
                port->partition == ports->each[earlier].partition)
                *port->name = '\0';
        if (*port->name)
            check_port(port);
        has_any |= *port->name != '\0';
    }
    if (!has_any)
        explain_none(ports, devices, &host);
}
