/* Compares a reloaded configuration with the running one. */
#include "daemon/config/file/diff.h"

#include <errno.h>
#include <string.h>

#include "daemon/config/file/rules.h"
#include "daemon/config/file/user_limits.h"
#include "daemon/config/nodes.h"

static void print_users(const struct config *config, FILE *file)
{
    for (uint32_t i = 0; i < config->user_count; i++)
        user_print(&config->users[i], file);
}

static void print_rules(const struct config *config, FILE *file)
{
    for (size_t i = 0; i < config->tuning.n_rules; i++)
        rule_print(config->tuning.rules[i], file);
}

static char *text_of(const struct key *key, const struct config *config)
{
    char *text = NULL;
    size_t length;
    FILE *file = open_memstream(&text, &length);
    if (file) {
        key_print(key, config, file);
        fclose(file);
    }
    return text;
}

static void add_if_changed(struct changes *changes, const struct key *key, const struct config *one,
                           const struct config *other)
{
    CLEANUP(free) char *first = text_of(key, one);
    CLEANUP(free) char *second = text_of(key, other);
    if (!first || !second || strcmp(first, second) != 0)
        changes->names[changes->count++] = (char *)key->name;
}

static void list_changes(struct changes *changes, const struct config *one, const struct config *other)
{
    for (size_t i = 0; i < FIXED_SECTIONS; i++)
        for (const struct key *key = sections[i]->keys; key->name; key++)
            if (!key->is_ignored)
                add_if_changed(changes, key, one, other);
    add_if_changed(changes, &(struct key){"[user]", .print = print_users}, one, other);
    add_if_changed(changes, &(struct key){"[rule]", .print = print_rules}, one, other);
}

static int copy_nodes(struct config *fresh, const struct config *running)
{
    free(TAKE(fresh->nodes_file));
    if (running->nodes_file && !(fresh->nodes_file = strdup(running->nodes_file)))
        return -ENOMEM;

    nodes_free(fresh);
    fresh->nodes = calloc(running->node_count + 1, sizeof(*fresh->nodes));
    if (!fresh->nodes)
        return -ENOMEM;
    for (uint32_t i = 0; i < running->node_count; i++) {
        const struct node *node = &running->nodes[i];
        const struct node copy = fresh->nodes[fresh->node_count++] =
            (struct node){strdup(node->name), strdup(node->host), node->port};
        if (!copy.name || !copy.host)
            return -ENOMEM;
    }
    return 0;
}

/* These settings were used to set up threads, ports and timers, so they change only at a restart. */
static int keep_restart_only_settings(struct config *fresh, const struct config *running)
{
    const bool keeps_nodes = fresh->port != running->port || !fresh->node_count != !running->node_count;

    fresh->workers = running->workers;
    fresh->pin = running->pin;
    memcpy(fresh->pin_cpus, running->pin_cpus, sizeof(fresh->pin_cpus));
    fresh->port = running->port;
    fresh->data_port_low = running->data_port_low;
    fresh->data_port_high = running->data_port_high;
    fresh->device_count = running->device_count;
    memcpy(fresh->devices, running->devices, sizeof(fresh->devices));
    fresh->rdma = running->rdma;
    fresh->peer_timeout = running->peer_timeout;
    fresh->idle_timeout = running->idle_timeout;
    memcpy(fresh->metrics_host, running->metrics_host, sizeof(fresh->metrics_host));
    fresh->metrics_port = running->metrics_port;
    free(fresh->key_file);
    if (!(fresh->key_file = strdup(running->key_file)))
        return -ENOMEM;
    return keeps_nodes ? copy_nodes(fresh, running) : 0;
}

int config_prepare_reload(struct config *fresh, const struct config *running, struct changes *applied,
                          struct changes *deferred)
{
    struct changes all = {0};
    list_changes(&all, running, fresh);
    const int r = keep_restart_only_settings(fresh, running);
    if (r < 0)
        return r;

    *applied = *deferred = (struct changes){0};
    list_changes(applied, running, fresh);
    for (size_t i = 0, next = 0; i < all.count; i++) {
        if (next < applied->count && applied->names[next] == all.names[i])
            next++;
        else
            deferred->names[deferred->count++] = all.names[i];
    }
    return 0;
}
