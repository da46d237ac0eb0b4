/* The table of configured nodes. */
#include "daemon/config/node_table.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>

#include "daemon/util/log.h"

/* How many nodes reloads may add in total. */
#define ROOM_TO_GROW 1024

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const struct node_entry *const *)a)->node->name,
                  (*(const struct node_entry *const *)b)->node->name);
}

static uint32_t find(const struct node_table_version *version, const char *name)
{
    const struct node_entry *wanted = &(struct node_entry){.node = &(struct node){.name = (char *)name}};
    struct node_entry **found =
        bsearch(&wanted, version->by_name, version->count, sizeof(*found), compare_names);
    return found ? (uint32_t)(*found - version->nodes) : NODE_UNKNOWN;
}

/* The key is fixed, so that every node computes the same hash. */
static uint64_t node_name_hash(const char *name)
{
    const uint8_t key[crypto_shorthash_KEYBYTES] = {0};
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, (const uint8_t *)name, strlen(name), key);
    return hash;
}

static void version_free(struct node_table_version *version)
{
    config_free(version->owned);
    free(version->nodes);
    free(version->by_name);
    free(version);
}
DEFINE_CLEANUP(struct node_table_version *, version_free)

static int publish(struct node_table *table, const struct config *config)
{
    const struct node_table_version *last = table->version;
    const uint32_t kept = last ? last->count : 0, most = kept + config->node_count + 1;
    CLEANUP(version_free)
    struct node_table_version *version = calloc(1, sizeof(*version));
    if (!version || !(version->nodes = calloc(most, sizeof(*version->nodes))) ||
        !(version->by_name = calloc(most, sizeof(*version->by_name))))
        return -ENOMEM;

    for (; version->count < kept; version->count++)
        version->nodes[version->count].node = last->nodes[version->count].node;
    for (uint32_t i = 0; i < config->node_count; i++) {
        const struct node *node = &config->nodes[i];
        const uint32_t index = last ? find(last, node->name) : NODE_UNKNOWN;
        version->nodes[index == NODE_UNKNOWN ? version->count++ : index] = (struct node_entry){node, true};
        version->digest ^= node_name_hash(node->name);
    }
    if (version->count > table->capacity)
        return -ENOSPC;

    for (uint32_t node = 0; node < version->count; node++)
        version->by_name[node] = &version->nodes[node];
    qsort(version->by_name, version->count, sizeof(*version->by_name), compare_names);
    version->previous = table->version;
    table->version = TAKE(version);
    table->config = config;
    return 0;
}

int node_table_open(struct node_table *table, const struct config *config, const char *name)
{
    char error[CONFIG_ERROR_BYTES];
    *table = (struct node_table){.capacity = config->node_count ? config->node_count + ROOM_TO_GROW : 1};
    const int r = identity_find(config, name, &table->self, error);
    if (r < 0) {
        log_error("%s", error);
        return r;
    }
    randombytes_buf(&table->incarnation, sizeof(table->incarnation));
    return publish(table, config);
}

int node_table_update(struct node_table *table, struct config **config)
{
    const int r = publish(table, *config);
    if (r == 0)
        table->version->owned = TAKE(*config);
    return r;
}

void node_table_close(struct node_table *table)
{
    for (struct node_table_version *version = table->version, *previous; version; version = previous) {
        previous = version->previous;
        version_free(version);
    }
    sodium_memzero(table->self.key, sizeof(table->self.key));
}

uint32_t node_table_find(const struct node_table *table, const char *name)
{
    return strcmp(name, table->self.name) == 0 ? table->self.node : find(table->version, name);
}
