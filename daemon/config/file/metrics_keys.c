/* The keys of [metrics]. */
#include <arpa/inet.h>
#include <string.h>

#include "daemon/config/error.h"
#include "daemon/config/file/keys.h"
#include "proto/base/quantity.h"

#define EVERY_ADDRESS "::"

/* Reads the `length` bytes before the port's colon. */
static bool read_address(const char *text, size_t length, char host[INET6_ADDRSTRLEN])
{
    if (!length)
        return snprintf(host, INET6_ADDRSTRLEN, EVERY_ADDRESS) > 0;

    const bool bracketed = text[0] == '[' && text[length - 1] == ']';
    const int family = bracketed ? AF_INET6 : AF_INET;
    char bare[INET6_ADDRSTRLEN + 1]; /* anything truncated here is too long for an address anyway */
    snprintf(bare, sizeof(bare), "%.*s", (int)(length - (bracketed ? 2 : 0)), text + bracketed);
    struct in6_addr address;
    return inet_pton(family, bare, &address) == 1 && inet_ntop(family, &address, host, INET6_ADDRSTRLEN);
}

static int parse_listen(struct config *config, const struct value *value)
{
    bool listening = true;
    if (!value->text[0] || value_is(value, "none") || (value_boolean(value, &listening) == 0 && !listening))
        return 0;

    const char *colon = strrchr(value->text, ':');
    long port;
    if (!colon || !read_address(value->text, (size_t)(colon - value->text), config->metrics_host) ||
        parse_integer(colon + 1, 1, UINT16_MAX, &port) < 0)
        return REFUSE(value->error,
                      "\"%.64s\" is neither \"no\" nor a numeric address with a port; write 127.0.0.1:9470, "
                      "[::1]:9470, or :9470 for every address",
                      value->text);

    if (config->node_count &&
        (port == config->port || (port >= config->data_port_low && port <= config->data_port_high)))
        return REFUSE(value->error, "port %ld is taken by %s in [cluster]; move one or the other", port,
                      port == config->port ? "port" : "data_ports");
    config->metrics_port = (uint16_t)port;
    return 0;
}

static void print_listen(const struct config *config, FILE *file)
{
    if (!config->metrics_port)
        fputs("no", file);
    else if (strcmp(config->metrics_host, EVERY_ADDRESS) == 0)
        fprintf(file, ":%u", config->metrics_port);
    else
        fprintf(file, strchr(config->metrics_host, ':') ? "[%s]:%u" : "%s:%u", config->metrics_host,
                config->metrics_port);
}

const struct section metrics_section = {
    .name = "metrics",
    .heading = "[metrics]",
    {
        {"listen", "no", parse_listen, .print = print_listen},
    },
};
