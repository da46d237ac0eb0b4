/* The keys of [cluster]. */
#include <ctype.h>
#include <libgen.h>
#include <string.h>

#include "daemon/config/error.h"
#include "daemon/config/file/keys.h"
#include "daemon/config/nodes.h"
#include "daemon/config/nodes_file.h"
#include "proto/base/clock.h"
#include "proto/base/quantity.h"

#define DEVICE_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.:+"

/* A relative path is resolved against the directory of the configuration file. */
static int parse_path(const struct value *value, char **path)
{
    if (!value->text[0] || strchr("\"'~$", value->text[0]) || strstr(value->text, "\u201C") ||
        strstr(value->text, "\u2018"))
        return REFUSE(value->error,
                      "\"%.200s\" is not the path of a file; write it in full, bare or in straight quotes",
                      value->text);
    if (strstr(value->text, "# "))
        return REFUSE(value->error, "\"%.200s\" is not the path of a file; put a space before a comment",
                      value->text);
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

static int parse_key_file(struct config *config, const struct value *value)
{
    return parse_path(value, &config->key_file);
}

static int check_service_port(const struct config *config, uint16_t port, char *error)
{
    if (port < config->data_port_low || port > config->data_port_high)
        return 0;
    return REFUSE(error, "port %u is among data_ports, %u-%u; move one or the other", port,
                  config->data_port_low, config->data_port_high);
}

static int parse_devices(struct config *config, const struct value *value)
{
    if (value_is(value, "auto") || value_is(value, "none"))
        return 0;

    CLEANUP(free) char *copy = strdup(value->text);
    if (!copy)
        return refuse_for_memory(value->error);
    char *rest = copy;
    for (const char *device; (device = strtok_r(NULL, LIST_SEPARATORS, &rest));) {
        if (device[strspn(device, DEVICE_CHARACTERS)])
            return REFUSE(value->error, "\"%.64s\" is not the name of a device; write a list as eth0, eth1",
                          device);
        if (strlen(device) >= IF_NAMESIZE)
            return REFUSE(value->error, "\"%s\" is too long for the name of a device", device);
        for (uint32_t i = 0; i < config->device_count; i++)
            if (strcmp(config->devices[i], device) == 0)
                return REFUSE(value->error, "%s is listed twice", device);
        if (config->device_count == DEVICES_MAX)
            return REFUSE(value->error, "there may be at most %d", DEVICES_MAX);
        memcpy(config->devices[config->device_count++], device, strlen(device));
    }
    return 0;
}

static enum word_kind classify_device(const char *word)
{
    const bool valid = !word[strspn(word, DEVICE_CHARACTERS)] && strlen(word) < IF_NAMESIZE;
    /* A word that starts with a digit is far more likely to be a speed, such as 100G. */
    if (!valid || !isalpha((unsigned char)*word) || strcasecmp(word, "auto") == 0 ||
        strcasecmp(word, "none") == 0)
        return WORD_OTHER;
    return list_classify_name(word);
}

static void print_devices(const struct config *config, FILE *file)
{
    for (uint32_t i = 0; i < config->device_count; i++)
        fprintf(file, "%s%s", i ? ", " : "", config->devices[i]);
}

static int parse_rdma(struct config *config, const struct value *value)
{
    bool yes;
    if (value_is(value, "auto"))
        return 0;
    if (value_boolean(value, &yes) < 0)
        return REFUSE(value->error, "\"%s\" is not auto, yes or no", value->text);
    config->rdma = yes ? RDMA_YES : RDMA_NO;
    return 0;
}

static void print_rdma(const struct config *config, FILE *file)
{
    fputs(config->rdma == RDMA_AUTO ? "auto" : config->rdma == RDMA_YES ? "yes" : "no", file);
}

static int parse_data_ports(struct config *config, const struct value *value)
{
    if (value_is(value, "any"))
        return 0;

    char first[6], last[6], excess;
    long low, high;
    if (sscanf(value->text, "%5[0-9] - %5[0-9]%c", first, last, &excess) != 2 ||
        parse_integer(first, 1, UINT16_MAX, &low) < 0 || parse_integer(last, low, UINT16_MAX, &high) < 0)
        return REFUSE(value->error, "\"%s\" is neither a range of ports, such as 7471-7598, nor \"any\"",
                      value->text);

    const uint32_t needed = 2 + 2 * config->workers * MAX(config->device_count, 1);
    if (high - low + 1 < needed)
        return REFUSE(value->error,
                      "%ld-%ld is too narrow; the daemon needs at least %u ports, "
                      "which is 2 + 2 x workers x devices",
                      low, high, needed);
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
    uint32_t port;
    const int r = value_number(value, "a port", 1, UINT16_MAX, &port);
    if (r < 0)
        return r;
    config->port = (uint16_t)port;
    return check_service_port(config, config->port, value->error);
}

static void print_port(const struct config *config, FILE *file)
{
    fprintf(file, "%u", config->port);
}

static int check_node_ports(const struct config *config, char *error)
{
    int r = 0;
    for (uint32_t i = 0; r == 0 && i < config->node_count; i++)
        r = check_service_port(config, config->nodes[i].port, error);
    return r;
}

static int parse_nodes(struct config *config, const struct value *value)
{
    if (value_is(value, "none"))
        return 0;
    return nodes_parse(config, value->text, value->error) ?: check_node_ports(config, value->error);
}

static int parse_nodes_file(struct config *config, const struct value *value)
{
    if (!value->text[0] || value_is(value, "none"))
        return 0;
    if (config->node_count)
        return REFUSE(value->error, "nodes is set too; keep one of the two");
    return parse_path(value, &config->nodes_file)
               ?: nodes_file_read(config, config->nodes_file, value->error)
               ?: check_node_ports(config, value->error);
}

static void print_nodes_file(const struct config *config, FILE *file)
{
    fputs(config->nodes_file ?: "", file);
}

static bool has_nodes_file(const struct config *config)
{
    return config->nodes_file;
}

static enum word_kind classify_node(const char *word)
{
    struct config scratch = {0};
    const int r = nodes_parse(&scratch, word, (char[CONFIG_ERROR_BYTES]){0});
    nodes_free(&scratch);
    return r < 0 || strcasecmp(word, "none") == 0 ? WORD_OTHER : list_classify_name(word);
}

static void print_nodes(const struct config *config, FILE *file)
{
    for (uint32_t i = 0; i < config->node_count; i++)
        fprintf(file, "%s%s", i ? ", " : "", config->nodes[i].name);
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
    if (timeout < TIMEOUT_MIN)
        return REFUSE(value->error, "%s would take busy peers for dead; use 100ms or more", value->text);
    config->peer_timeout = timeout - timeout % MILLISECOND;
    return 0;
}

const struct section cluster_section = {
    .name = "cluster",
    .heading = "[cluster]",
    {
        {"devices", "", parse_devices, print_devices, .classify = classify_device},
        {"rdma", "auto", parse_rdma, .print = print_rdma},
        {"data_ports", "7471-7598", parse_data_ports, .print = print_data_ports},
        {"port", "7470", parse_port, .print = print_port},
        {"nodes", "", parse_nodes, print_nodes, .classify = classify_node, .is_derived = has_nodes_file},
        {"nodes_file", "", parse_nodes_file, .print = print_nodes_file},
        {"key_file", "/etc/colld/cluster.key", parse_key_file, .print = print_key_file},
        {"peer_timeout", "30s", parse_peer_timeout, FIELD(KEY_DURATION, peer_timeout)},
        {"preconnect", "no", FIELD(KEY_BOOLEAN, preconnect)},
        {"idle_timeout", "5min", FIELD(KEY_TIMEOUT, idle_timeout)},
    },
};
