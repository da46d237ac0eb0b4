/* Finds this daemon's entry in the list of nodes. */
#include "daemon/config/identity.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <string.h>

#include "daemon/config/error.h"
#include "daemon/config/key_file.h"

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

/* What is known of this daemon before it has found its entry. */
struct self {
    const char *name; /* --name, or else the host name */
    const struct ifaddrs *interfaces;
};

typedef bool node_test(const struct node *node, const struct self *self);

int node_resolve(const struct node *node, struct sockaddr_storage *address)
{
    char port[sizeof("65535")];
    snprintf(port, sizeof(port), "%u", node->port);
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    CLEANUP(freeaddrinfo) struct addrinfo *answers = NULL;
    const int r = getaddrinfo(node->host, port, &hints, &answers);
    if (r != 0)
        return r;

    /* Prefer IPv4. The resolver's order depends on local routes, but all nodes must choose the same. */
    const struct addrinfo *chosen = answers;
    for (const struct addrinfo *answer = answers->ai_next; answer; answer = answer->ai_next)
        if (answer->ai_family == AF_INET && chosen->ai_family != AF_INET)
            chosen = answer;

    *address = (struct sockaddr_storage){0};
    memcpy(address, chosen->ai_addr, chosen->ai_addrlen);
    return 0;
}

/* The bytes of an IPv4 or IPv6 socket address that name the host. */
static const void *host_part(const void *address)
{
    const struct sockaddr_in *ipv4 = address;
    const struct sockaddr_in6 *ipv6 = address;
    return ipv4->sin_family == AF_INET ? (const void *)&ipv4->sin_addr : &ipv6->sin6_addr;
}

static bool is_loopback(const struct sockaddr_storage *address)
{
    const uint8_t *host = host_part(address);
    return address->ss_family == AF_INET ? host[0] == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(host);
}

bool identity_is_on_loopback(const struct identity *identity)
{
    return is_loopback(&identity->address);
}

/* The name of the interface that has `address`, or NULL. */
static const char *interface_with(const struct sockaddr_storage *address, const struct self *self)
{
    if (is_loopback(address))
        return "lo";

    const size_t bytes = address->ss_family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    for (const struct ifaddrs *interface = self->interfaces; interface; interface = interface->ifa_next)
        if (interface->ifa_addr && interface->ifa_addr->sa_family == address->ss_family &&
            memcmp(host_part(interface->ifa_addr), host_part(address), bytes) == 0)
            return interface->ifa_name;
    return NULL;
}

static bool has_name(const struct node *node, const struct self *self)
{
    char with_port[NODE_NAME_BYTES + sizeof(":65535")];
    snprintf(with_port, sizeof(with_port), "%s:%u", node->name, node->port);
    return strcasecmp(self->name, node->name) == 0 || strcasecmp(self->name, with_port) == 0;
}

static bool has_host(const struct node *node, const struct self *self)
{
    return strcasecmp(self->name, node->host) == 0;
}

static bool is_short_for(const char *brief, const char *full)
{
    return strncasecmp(brief, full, strlen(brief)) == 0 && full[strlen(brief)] == '.';
}

static bool has_host_ignoring_domain(const struct node *node, const struct self *self)
{
    return is_short_for(node->host, self->name) || is_short_for(self->name, node->host);
}

static bool has_local_address(const struct node *node, const struct self *self)
{
    struct sockaddr_storage address;
    return node_resolve(node, &address) == 0 && interface_with(&address, self);
}

/* Tries `tests` in order until one matches a node, and returns that node's index. Two matches are an
 * error. Returns -ENOENT, without setting `error`, if there is none. */
static int choose_node(const struct config *config, node_test *const *tests, const struct self *self,
                       char *error)
{
    int chosen = -ENOENT;
    for (; *tests && chosen < 0; tests++) {
        for (uint32_t i = 0; i < config->node_count; i++) {
            if (!(*tests)(&config->nodes[i], self))
                continue;
            if (chosen >= 0)
                return REFUSE(error,
                              "both \"%s\" and \"%s\" in the list of nodes fit this daemon; "
                              "say which it is with --name",
                              config->nodes[chosen].name, config->nodes[i].name);
            chosen = (int)i;
        }
    }
    return chosen;
}

static int find_named_node(const struct config *config, const struct self *self, char *error)
{
    static node_test *const tests[] = {has_name, has_host, NULL};
    const int r = choose_node(config, tests, self, error);
    if (r == -ENOENT)
        return REFUSE(error, "--name \"%s\" is not in the list of nodes, which starts with \"%s\"",
                      self->name, config->nodes[0].name);
    return r;
}

static int find_own_node(const struct config *config, const struct self *self, char *error)
{
    static node_test *const tests[] = {has_host, has_host_ignoring_domain, has_local_address, NULL};
    const int r = choose_node(config, tests, self, error);
    if (r == -ENOENT)
        return REFUSE(error,
                      "no node in the list has this machine's name, \"%s\", or one of its addresses; "
                      "add it to nodes in [cluster]",
                      self->name);
    return r;
}

/* Returns the first node that resolves to an address other than loopback, or NULL. */
static const struct node *first_remote_node(const struct config *config)
{
    for (uint32_t i = 0; i < config->node_count; i++) {
        struct sockaddr_storage address;
        if (node_resolve(&config->nodes[i], &address) == 0 && !is_loopback(&address))
            return &config->nodes[i];
    }
    return NULL;
}

static int find_address(const struct config *config, const struct self *self, struct identity *identity,
                        char *error)
{
    const struct node *node = &config->nodes[identity->node];
    const int r = node_resolve(node, &identity->address);
    if (r != 0)
        return REFUSE(error,
                      "cannot look up this node, \"%s\": %s; add it to /etc/hosts, or list its address",
                      node->host, gai_strerror(r));

    char text[INET6_ADDRSTRLEN];
    inet_ntop(identity->address.ss_family, host_part(&identity->address), text, sizeof(text));
    const char *interface = interface_with(&identity->address, self);
    if (!interface)
        return REFUSE(error,
                      "this node, \"%s\", is at %s, which no interface here has; "
                      "compare the list of nodes with \"ip address\"",
                      node->name, text);

    /* Debian's installer maps the host name to 127.0.1.1. */
    const struct node *remote = is_loopback(&identity->address) ? first_remote_node(config) : NULL;
    if (remote)
        return REFUSE(error,
                      "this node, \"%s\", is at the loopback address %s, which \"%s\" cannot reach; "
                      "give its network address in /etc/hosts or in the list of nodes",
                      node->name, text, remote->name);

    snprintf(identity->interface, sizeof(identity->interface), "%.*s", (int)strcspn(interface, ":"),
             interface);
    return 0;
}

static int find_in_cluster(const struct config *config, const char *name, bool named,
                           struct identity *identity, char *error)
{
    CLEANUP(freeifaddrs) struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) < 0)
        return REFUSE(error, "cannot list this machine's addresses: %m");

    const struct self self = {.name = name, .interfaces = interfaces};
    const int node = named ? find_named_node(config, &self, error) : find_own_node(config, &self, error);
    if (node < 0)
        return node;
    identity->node = (uint32_t)node;
    snprintf(identity->name, sizeof(identity->name), "%s", config->nodes[node].name);

    return find_address(config, &self, identity, error);
}

int identity_locate(const struct config *config, const char *name, struct identity *identity,
                    char error[CONFIG_ERROR_BYTES])
{
    if (name && (!*name || strlen(name) >= NODE_NAME_BYTES))
        return REFUSE(error, "--name takes from 1 to %d characters", NODE_NAME_BYTES - 1);

    char host[HOST_NAME_MAX + 1];
    gethostname(host, sizeof(host));
    *identity = (struct identity){0};
    if (config->node_count)
        return find_in_cluster(config, name ? name : host, name != NULL, identity, error);
    snprintf(identity->name, sizeof(identity->name), "%s", name ? name : host);
    return 0;
}

int identity_find(const struct config *config, const char *name, struct identity *identity,
                  char error[CONFIG_ERROR_BYTES])
{
    const int r = identity_locate(config, name, identity, error);
    return r < 0 || !config->node_count ? r : key_file_read(config->key_file, identity->key, error);
}
