/* Generates the nftables rules that protect the daemon's ports. */
#include "daemon/firewall.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>

#include "daemon/config/passwd.h"
#include "daemon/transport/host/device.h"
#include "daemon/util/log.h"

#define SERVICE_USER "colld"
#define MATCH_SYN "tcp flags & (syn | ack) == syn"
#define REJECT "reject with tcp reset"

/* Creates an empty table first, because deleting a missing one is an error. nft applies a file atomically. */
#define REMOVE_TABLE "table inet colld\ndelete table inet colld\n"

/* An address family, in nft's keywords. */
struct family {
    const char *header, *type;
};

static const struct family families[] = {{"ip", "ipv4_addr"}, {"ip6", "ipv6_addr"}};

/* The subnet of a rail on which the peers' addresses are not in the configuration. */
struct subnet {
    char device[IF_NAMESIZE];
    struct address address; /* this node's */
    int bits;
};

struct firewall {
    const struct config *config;
    struct identity self;
    uid_t user;
    struct address *nodes; /* with their service ports; the host is empty if the lookup has failed */
    bool admits_any_host;
    struct subnet subnets[DEVICES_MAX];
    uint32_t subnet_count;
    char data_ports[sizeof("65535-65535")];
};

static const struct family *family_of(const struct address *address)
{
    return &families[strchr(address->host, ':') != NULL];
}

/* The running daemon is not asked: under systemd that would start it, and its socket's owner is root. */
static int find_user(struct firewall *firewall, const char *user, char error[CONFIG_ERROR_BYTES])
{
    if (user)
        return uid_find(user, &firewall->user, error);
    if (uid_find(SERVICE_USER, &firewall->user, error) < 0)
        firewall->user = geteuid();
    return 0;
}

/* An unresolved node may come up at any moment, and the rules could not tell it from any other host.
 * Refusing it would fail its first job, so every host is accepted until the rules are regenerated. */
static void find_nodes(struct firewall *firewall)
{
    for (uint32_t i = 0; i < firewall->config->node_count; i++) {
        const struct node *node = &firewall->config->nodes[i];
        struct sockaddr_storage socket = firewall->self.address;
        const int r = i == firewall->self.node ? 0 : node_resolve(node, &socket);
        if (r == 0) {
            firewall->nodes[i] = address_from_socket(&socket);
            continue;
        }

        firewall->nodes[i].port = node->port;
        firewall->admits_any_host = true;
        log_warning("cannot look up node \"%s\": %s; so the firewall's rules admit every host", node->host,
                    gai_strerror(r));
    }
}

static int prefix_bits(const struct sockaddr *mask)
{
    const bool ipv4 = mask->sa_family == AF_INET;
    const uint8_t *bytes = ipv4 ? (const void *)&((const struct sockaddr_in *)mask)->sin_addr
                                : (const void *)&((const struct sockaddr_in6 *)mask)->sin6_addr;
    int bits = 0;
    for (size_t i = 0; i < (ipv4 ? sizeof(struct in_addr) : sizeof(struct in6_addr)); i++)
        bits += __builtin_popcount(bytes[i]);
    return bits;
}

static void add_subnet(struct firewall *firewall, const struct device *device, const struct ifaddrs *all)
{
    for (const struct ifaddrs *interface = all; interface; interface = interface->ifa_next) {
        if (!interface->ifa_netmask || !device_is_at(device, interface))
            continue;
        struct subnet subnet = {0};
        snprintf(subnet.address.host, sizeof(subnet.address.host), "%s", device->address.host);
        memcpy(subnet.device, device->name, IF_NAMESIZE);
        subnet.bits = prefix_bits(interface->ifa_netmask);
        firewall->subnets[firewall->subnet_count++] = subnet;
        return;
    }
}

static int find_subnets(struct firewall *firewall)
{
    struct devices devices;
    const int r = devices_find(&devices, firewall->config, &firewall->self, false);
    if (r < 0)
        return r;

    CLEANUP(freeifaddrs) struct ifaddrs *all = NULL;
    if (getifaddrs(&all) < 0) {
        log_error("cannot list this node's network devices: %m");
        return -EIO;
    }
    for (uint32_t rail = 0; rail < devices.count; rail++)
        if (strcmp(devices.each[rail].address.host, devices.own.address.host) != 0)
            add_subnet(firewall, &devices.each[rail], all);
    return 0;
}

static void print_set(const struct firewall *firewall, const struct family *family, bool with_ports,
                      FILE *file)
{
    fprintf(file, "\tset %s_%s {\n\t\ttype %s%s\n", family->header, with_ports ? "services" : "nodes",
            family->type, with_ports ? " . inet_service" : "");

    bool empty = true;
    for (uint32_t i = 0; i < firewall->config->node_count; i++) {
        const struct address *node = &firewall->nodes[i];
        if (!*node->host || family_of(node) != family)
            continue;
        /* nft takes no IPv6 scope. */
        fprintf(file, "%s\t\t\t%.*s", empty ? "\t\telements = {\n" : "", (int)strcspn(node->host, "%"),
                node->host);
        if (with_ports)
            fprintf(file, " . %u", node->port);
        fprintf(file, ", # %s\n", firewall->config->nodes[i].name);
        empty = false;
    }
    fprintf(file, "%s\t}\n\n", empty ? "" : "\t\t}\n");
}

/* `end` is saddr or daddr. */
static void print_subnets(const struct firewall *firewall, const char *end, const char *verdict, FILE *file)
{
    for (const struct subnet *subnet = firewall->subnets; subnet < firewall->subnets + firewall->subnet_count;
         subnet++) {
        fprintf(file, "\t\t# The peers' addresses on %s are not in colld.conf, so its whole subnet counts.\n",
                subnet->device);
        const char *const ports[] = {firewall->data_ports, "@service_ports"};
        for (size_t i = 0; i < LENGTH(ports); i++)
            fprintf(file, "\t\t%s %s %s/%d tcp dport %s %s\n", family_of(&subnet->address)->header, end,
                    subnet->address.host, subnet->bits, ports[i], verdict);
    }
}

static void print_cluster_chains(const struct firewall *firewall, FILE *file)
{
    fputs("\tchain admit_from_cluster {\n", file);
    for (const struct family *family = families; family < families + LENGTH(families); family++)
        fprintf(file, "\t\t%s saddr @%s_nodes accept\n", family->header, family->header);
    print_subnets(firewall, "saddr", "accept", file);
    if (firewall->admits_any_host)
        fputs("\t\taccept # any host may be an unresolved node\n", file);

    fputs("\t}\n\n\tchain refuse_to_cluster {\n", file);
    for (const struct family *family = families; family < families + LENGTH(families); family++) {
        const char *ip = family->header;
        fprintf(file, "\t\t%s daddr . tcp dport @%s_services " REJECT "\n", ip, ip);
        fprintf(file, "\t\t%s daddr @%s_nodes tcp dport %s " REJECT "\n", ip, ip, firewall->data_ports);
    }
    print_subnets(firewall, "daddr", REJECT, file);
    fputs("\t}\n\n", file);
}

/* A daemon listens at its port on every rail. */
static void print_service_ports(const struct firewall *firewall, FILE *file)
{
    fputs("\tset service_ports {\n\t\ttype inet_service\n\t\telements = { ", file);
    for (uint32_t i = 0; i < firewall->config->node_count; i++)
        if (i == 0 || firewall->nodes[i].port != firewall->nodes[i - 1].port)
            fprintf(file, "%s%u", i ? ", " : "", firewall->nodes[i].port);
    fputs(" }\n\t}\n\n", file);
}

/* Daemons that share an address share the table, so it has the ports of them all. */
static void print_own_ports(const struct firewall *firewall, FILE *file)
{
    fputs("\tset own_ports {\n\t\ttype inet_service\n\t\tflags interval\n\t\telements = { ", file);
    for (uint32_t i = 0; i < firewall->config->node_count; i++)
        if (strcmp(firewall->nodes[i].host, firewall->nodes[firewall->self.node].host) == 0)
            fprintf(file, "%u, ", firewall->nodes[i].port);
    fprintf(file, "%s }\n\t}\n\n", firewall->data_ports);
}

static const char hooks[] =
    "\t# Only the cluster's nodes may connect. What comes by lo has passed the output chain.\n"
    "\tchain input {\n"
    "\t\ttype filter hook input priority filter\n"
    "\t\t" MATCH_SYN " iifname != \"lo\" tcp dport @own_ports jump {\n"
    "\t\t\tjump admit_from_cluster\n"
    "\t\t\t" REJECT "\n"
    "\t\t}\n"
    "\t}\n\n"
    "\t# Only the daemon's user may connect to a node, this one included.\n"
    "\tchain output {\n"
    "\t\ttype filter hook output priority filter\n"
    "\t\t" MATCH_SYN " jump {\n"
    "\t\t\tmeta skuid $daemon_uid accept\n"
    "\t\t\toifname \"lo\" tcp dport @own_ports " REJECT "\n"
    "\t\t\tjump refuse_to_cluster\n"
    "\t\t}\n"
    "\t}\n\n"
    "\t# A container behind this node's NAT would pass for the node.\n"
    "\tchain forward {\n"
    "\t\ttype filter hook forward priority filter\n"
    "\t\t" MATCH_SYN " jump {\n"
    "\t\t\tjump admit_from_cluster\n"
    "\t\t\tjump refuse_to_cluster\n"
    "\t\t}\n"
    "\t}\n";

static void print_table(const struct firewall *firewall, FILE *file)
{
    fprintf(file, "# colld's rules for node %s. \"nft -f\" loads them in place of any earlier ones.\n",
            firewall->self.name);
    /* load-firewall looks for these lines, and tries again while there are any. */
    for (uint32_t i = 0; i < firewall->config->node_count; i++)
        if (!*firewall->nodes[i].host)
            fprintf(file, "# Unresolved: %s\n", firewall->config->nodes[i].name);
    fprintf(file, "define daemon_uid = %u\n\n" REMOVE_TABLE "table inet colld {\n", firewall->user);
    print_own_ports(firewall, file);
    print_service_ports(firewall, file);
    for (const struct family *family = families; family < families + LENGTH(families); family++) {
        print_set(firewall, family, false, file);
        print_set(firewall, family, true, file);
    }
    print_cluster_chains(firewall, file);
    fprintf(file, "%s}\n", hooks);
}

int firewall_print(const struct config *config, const char *name, const char *user, FILE *file)
{
    if (!config->node_count) {
        log_warning("no cluster is configured, so these rules guard nothing; is --config missing?");
        fputs(
            "# No cluster is configured, so colld opens no port. This removes any earlier rules.\n" REMOVE_TABLE,
            file);
        return 0;
    }
    if (!config->data_port_low) {
        log_error("with \"data_ports = any\" the daemon may listen on any port, which no rule can guard; "
                  "give a range, such as 7471-7598");
        return -EINVAL;
    }

    CLEANUP(free) struct address *nodes = calloc(config->node_count, sizeof(*nodes));
    struct firewall firewall = {.config = config, .nodes = nodes};
    char error[CONFIG_ERROR_BYTES] = "out of memory";
    if (!nodes || find_user(&firewall, user, error) < 0 ||
        identity_locate(config, name, &firewall.self, error) < 0) {
        log_error("%s", error);
        return -EINVAL;
    }
    snprintf(firewall.data_ports, sizeof(firewall.data_ports), "%u-%u", config->data_port_low,
             config->data_port_high);

    find_nodes(&firewall);
    const int r = find_subnets(&firewall);
    if (r == 0)
        print_table(&firewall, file);
    return r;
}
