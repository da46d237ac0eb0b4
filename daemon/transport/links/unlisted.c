/* Remembers the callers that are not in the node table. */
#include "daemon/transport/links/unlisted.h"

#include <pthread.h>
#include <string.h>

#include "proto/base/clock.h"

#define REMEMBERED_FOR (600 * SECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct unlisted_caller callers[UNLISTED_MAX]; /* an unused one is all zeros */

static struct unlisted_caller *slot_for(const char *node)
{
    struct unlisted_caller *oldest = callers;
    for (struct unlisted_caller *caller = callers; caller < callers + UNLISTED_MAX; caller++) {
        if (strcmp(caller->node, node) == 0)
            return caller;
        if (caller->called < oldest->called)
            oldest = caller;
    }
    return oldest;
}

void unlisted_note(const char *node)
{
    pthread_mutex_lock(&lock);
    struct unlisted_caller *caller = slot_for(node);
    snprintf(caller->node, sizeof(caller->node), "%s", node);
    caller->called = clock_now();
    pthread_mutex_unlock(&lock);
}

size_t unlisted_read(const struct node_table *table, struct unlisted_caller out[UNLISTED_MAX])
{
    size_t count = 0;
    pthread_mutex_lock(&lock);
    for (const struct unlisted_caller *caller = callers; caller < callers + UNLISTED_MAX; caller++)
        if (*caller->node && clock_now() - caller->called < REMEMBERED_FOR &&
            node_table_find(table, caller->node) == NODE_UNKNOWN)
            out[count++] = *caller;
    pthread_mutex_unlock(&lock);
    return count;
}
