/* The configured nodes and this daemon's place among them. */
#include "daemon/config/roll.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>

#include "daemon/util/log.h"

/* Nodes that reloads may add. */
#define ROOM_TO_GROW 1024

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const struct enrolled *const *)a)->node->name,
                  (*(const struct enrolled *const *)b)->node->name);
}

static uint32_t find(const struct edition *edition, const char *name)
{
    const struct enrolled *wanted = &(struct enrolled){.node = &(struct node){.name = (char *)name}};
    struct enrolled **found =
        bsearch(&wanted, edition->by_name, edition->count, sizeof(*found), compare_names);
    return found ? (uint32_t)(*found - edition->nodes) : ROLL_UNKNOWN;
}

uint64_t node_name_hash(const char *name)
{
    const uint8_t key[crypto_shorthash_KEYBYTES] = {0};
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, (const uint8_t *)name, strlen(name), key);
    return hash;
}

static void edition_free(struct edition *edition)
{
    config_free(edition->owned);
    free(edition->nodes);
    free(edition->by_name);
    free(edition);
}
DEFINE_CLEANUP(struct edition *, edition_free)

static int publish(struct roll *roll, const struct config *config)
{
    const struct edition *last = roll->edition;
    const uint32_t kept = last ? last->count : 0, most = kept + config->node_count + 1;
    CLEANUP(edition_free) struct edition *edition = calloc(1, sizeof(*edition));
    if (!edition || !(edition->nodes = calloc(most, sizeof(*edition->nodes))) ||
        !(edition->by_name = calloc(most, sizeof(*edition->by_name))))
        return -ENOMEM;

    for (; edition->count < kept; edition->count++)
        edition->nodes[edition->count].node = last->nodes[edition->count].node;
    for (uint32_t i = 0; i < config->node_count; i++) {
        const struct node *node = &config->nodes[i];
        const uint32_t index = last ? find(last, node->name) : ROLL_UNKNOWN;
        edition->nodes[index == ROLL_UNKNOWN ? edition->count++ : index] = (struct enrolled){node, true};
        edition->digest ^= node_name_hash(node->name);
    }
    if (edition->count > roll->capacity)
        return -ENOSPC;

    for (uint32_t node = 0; node < edition->count; node++)
        edition->by_name[node] = &edition->nodes[node];
    qsort(edition->by_name, edition->count, sizeof(*edition->by_name), compare_names);
    edition->previous = roll->edition;
    roll->edition = TAKE(edition);
    roll->config = config;
    return 0;
}

int roll_open(struct roll *roll, const struct config *config, const char *name)
{
    char error[CONFIG_ERROR_BYTES];
    *roll = (struct roll){.capacity = config->node_count ? config->node_count + ROOM_TO_GROW : 1};
    const int r = identity_find(config, name, &roll->self, error);
    if (r < 0) {
        log_error("%s", error);
        return r;
    }
    randombytes_buf(&roll->incarnation, sizeof(roll->incarnation));
    return publish(roll, config);
}

int roll_revise(struct roll *roll, struct config **config)
{
    const int r = publish(roll, *config);
    if (r == 0)
        roll->edition->owned = TAKE(*config);
    return r;
}

void roll_close(struct roll *roll)
{
    for (struct edition *edition = roll->edition, *previous; edition; edition = previous) {
        previous = edition->previous;
        edition_free(edition);
    }
    sodium_memzero(roll->self.key, sizeof(roll->self.key));
}

uint32_t roll_find(const struct roll *roll, const char *name)
{
    return strcmp(name, roll->self.name) == 0 ? roll->self.node : find(roll->edition, name);
}
