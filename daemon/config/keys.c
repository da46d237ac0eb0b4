/* Every key of colld.conf: where it goes, its default, and how to read and print its value. */
#include "daemon/config/keys.h"

#include <inttypes.h>
#include <libgen.h>
#include <net/if.h>
#include <string.h>

#include "daemon/config/nodes.h"
#include "daemon/config/refusal.h"
#include "proto/base/clock.h"
#include "proto/base/quantity.h"
#include "proto/socket/channel.h"

#define DATA_PORTS_MIN 4
#define PEER_TIMEOUT_MIN (100 * MILLISECOND)

static int parse_boolean(const struct value *value, bool *flag)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < LENGTH(words); i++) {
        if (strcasecmp(value->text, words[i]) == 0) {
            *flag = i % 2;
            return 0;
        }
    }
    return REFUSE(value->error, "\"%s\" is neither yes nor no", value->text);
}

/* A relative path starts from the directory of the file that it was written in. */
static int parse_path(const struct value *value, char **path)
{
    if (!value->text[0] || strchr("\"'~", value->text[0]))
        return REFUSE(value->error, "\"%s\" is not the path of a file", value->text);
    if (value->text[0] == '/') {
        *path = strdup(value->text);
        return *path ? 0 : refuse_for_memory(value->error);
    }

    char directory[PATH_MAX];
    if (!realpath(dirname(strdupa(value->file)), directory))
        return REFUSE(value->error, "cannot find the directory of this file: %m");
    char *joined;
    if (asprintf(&joined, "%s/%s", directory, value->text) < 0)
        return refuse_for_memory(value->error);
    *path = joined;
    return 0;
}

static int check_service_port(const struct config *config, uint16_t port, char *error)
{
    if (port < config->data_port_low || port > config->data_port_high)
        return 0;
    return REFUSE(error, "port %u is among data_ports, %u-%u; move one or the other", port,
                  config->data_port_low, config->data_port_high);
}

static int parse_workers(struct config *config, const struct value *value)
{
    long workers;
    if (parse_integer(value->text, 1, WORKERS_MAX, &workers) < 0)
        return REFUSE(value->error, "\"%s\" is not a number of threads from 1 to %d", value->text,
                      WORKERS_MAX);
    config->workers = (uint32_t)workers;
    return 0;
}

static void print_workers(const struct config *config, FILE *file)
{
    fprintf(file, "%u", config->workers);
}

static int parse_lending(struct config *config, const struct value *value)
{
    return parse_boolean(value, &config->lending);
}

static void print_lending(const struct config *config, FILE *file)
{
    fputs(config->lending ? "yes" : "no", file);
}

static int parse_data_ports(struct config *config, const struct value *value)
{
    if (strcasecmp(value->text, "any") == 0)
        return 0;

    char first[6], last[6], excess;
    long low, high;
    if (sscanf(value->text, "%5[0-9] - %5[0-9]%c", first, last, &excess) != 2 ||
        parse_integer(first, 1, UINT16_MAX, &low) < 0 || parse_integer(last, low, UINT16_MAX, &high) < 0)
        return REFUSE(value->error, "\"%s\" is neither a range of ports, such as 7471-7598, nor \"any\"",
                      value->text);
    if (high - low + 1 < DATA_PORTS_MIN)
        return REFUSE(value->error, "%ld-%ld is too narrow; the daemon needs at least %d ports", low, high,
                      DATA_PORTS_MIN);
    config->data_port_low = (uint16_t)low;
    config->data_port_high = (uint16_t)high;
    return 0;
}

static void print_data_ports(const struct config *config, FILE *file)
{
    if (config->data_port_low)
        fprintf(file, "%u-%u", config->data_port_low, config->data_port_high);
    else
        fputs("any", file);
}

static int parse_port(struct config *config, const struct value *value)
{
    long port;
    if (parse_integer(value->text, 1, UINT16_MAX, &port) < 0)
        return REFUSE(value->error, "\"%s\" is not a port from 1 to 65535", value->text);
    config->port = (uint16_t)port;
    return check_service_port(config, config->port, value->error);
}

static void print_port(const struct config *config, FILE *file)
{
    fprintf(file, "%u", config->port);
}

static int parse_nodes(struct config *config, const struct value *value)
{
    int r = nodes_parse(config, value->text, value->error);
    for (uint32_t i = 0; r == 0 && i < config->node_count; i++)
        r = check_service_port(config, config->nodes[i].port, value->error);
    return r;
}

static void print_nodes(const struct config *config, FILE *file)
{
    for (uint32_t i = 0; i < config->node_count; i++)
        fprintf(file, "%s%s", i ? ", " : "", config->nodes[i].name);
}

static int parse_devices(struct config *config, const struct value *value)
{
    char *rest = strdupa(value->text);
    for (const char *device; (device = strtok_r(NULL, LIST_SEPARATORS, &rest));) {
        if (strlen(device) >= IF_NAMESIZE)
            return REFUSE(value->error, "\"%s\" is too long for the name of a device", device);
        for (uint32_t i = 0; i < config->device_count; i++)
            if (strcmp(config->devices[i], device) == 0)
                return REFUSE(value->error, "%s is listed twice", device);
        if (config->device_count == RAILS_MAX)
            return REFUSE(value->error, "there may be at most %d", RAILS_MAX);
        memcpy(config->devices[config->device_count++], device, strlen(device));
    }
    return 0;
}

static void print_devices(const struct config *config, FILE *file)
{
    for (uint32_t i = 0; i < config->device_count; i++)
        fprintf(file, "%s%s", i ? ", " : "", config->devices[i]);
}

static int parse_key_file(struct config *config, const struct value *value)
{
    return parse_path(value, &config->key_file);
}

static void print_key_file(const struct config *config, FILE *file)
{
    fputs(config->key_file, file);
}

static int parse_peer_timeout(struct config *config, const struct value *value)
{
    int64_t timeout;
    if (parse_duration(value->text, &timeout) < 0)
        return REFUSE(value->error, "\"%s\" is not a duration, such as 5s or 500ms", value->text);
    if (timeout < PEER_TIMEOUT_MIN)
        return REFUSE(value->error, "%s would take busy peers for dead; use 100ms or more", value->text);
    config->peer_timeout = timeout - timeout % MILLISECOND;
    return 0;
}

static void print_peer_timeout(const struct config *config, FILE *file)
{
    if (config->peer_timeout % SECOND)
        fprintf(file, "%" PRId64 "ms", config->peer_timeout / MILLISECOND);
    else
        fprintf(file, "%" PRId64 "s", config->peer_timeout / SECOND);
}

const struct key config_keys[] = {
    {"daemon", "workers", "1", parse_workers, print_workers},
    {"daemon", "lending", "yes", parse_lending, print_lending},
    {"cluster", "data_ports", "7471-7598", parse_data_ports, print_data_ports},
    {"cluster", "port", "7470", parse_port, print_port},
    {"cluster", "nodes", "", parse_nodes, print_nodes},
    {"cluster", "devices", "", parse_devices, print_devices},
    {"cluster", "key_file", "/etc/colld/cluster.key", parse_key_file, print_key_file},
    {"cluster", "peer_timeout", "5s", parse_peer_timeout, print_peer_timeout},
};

const size_t config_key_count = LENGTH(config_keys);
