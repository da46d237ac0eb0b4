/* The configured nodes and this daemon's place among them. */
#include "daemon/transport/roll.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>

#include "daemon/log.h"

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const struct node *const *)a)->name, (*(const struct node *const *)b)->name);
}

int roll_open(struct roll *roll, const struct config *config, const char *name)
{
    char error[CONFIG_ERROR_BYTES];
    *roll = (struct roll){.config = config};
    const int r = identity_find(config, name, &roll->self, error);
    if (r < 0) {
        log_error("%s", error);
        return r;
    }
    randombytes_buf(&roll->incarnation, sizeof(roll->incarnation));

    roll->by_name = calloc(roll_count(roll), sizeof(*roll->by_name));
    if (!roll->by_name)
        return -ENOMEM;
    for (uint32_t node = 0; node < config->node_count; node++)
        roll->by_name[node] = &config->nodes[node];
    qsort(roll->by_name, config->node_count, sizeof(*roll->by_name), compare_names);

    for (uint32_t node = 0; node < config->node_count; node++) {
        const uint8_t key[crypto_shorthash_KEYBYTES] = {0};
        uint64_t hash;
        crypto_shorthash((uint8_t *)&hash, (const uint8_t *)config->nodes[node].name,
                         strlen(config->nodes[node].name), key);
        roll->digest ^= hash;
    }
    return 0;
}

void roll_close(struct roll *roll)
{
    free(roll->by_name);
    sodium_memzero(roll->self.key, sizeof(roll->self.key));
}

uint32_t roll_find(const struct roll *roll, const char *name)
{
    if (strcmp(name, roll->self.name) == 0)
        return roll->self.node;

    const struct node *wanted = &(struct node){.name = (char *)name};
    const struct node **found =
        bsearch(&wanted, roll->by_name, roll->config->node_count, sizeof(*roll->by_name), compare_names);
    return found ? (uint32_t)(*found - roll->config->nodes) : ROLL_UNKNOWN;
}
