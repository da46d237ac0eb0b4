/* Parses the list of a cluster's nodes. */
#include "daemon/config/nodes.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <search.h>
#include <string.h>

#include "daemon/config/error.h"
#include "daemon/config/lists.h"
#include "proto/base/quantity.h"

#define DIGITS "0123456789"
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz" DIGITS "-_."

/* The state of expanding one list item, such as "node[01-64]", into entries. */
struct expansion {
    struct config *config;
    void **seen; /* the names to skip, or NULL to skip none */
    const char *item;
    uint32_t entry_count; /* including the skipped ones */
    char entry[NODE_NAME_BYTES];
    char *error;
};

struct range {
    unsigned long first, last;
    int width;
};

static bool starts_with_ipv6(const char *text)
{
    return text[0] == '[' && text[strcspn(text, ":]")] == ':';
}

/* Reads the host at the start of `entry`, in canonical form so that all nodes spell it alike. Returns the
 * rest of the entry, or NULL if the host is invalid. */
static const char *read_host(const char *entry, char host[NODE_NAME_BYTES])
{
    struct in6_addr address;
    if (starts_with_ipv6(entry)) {
        const size_t length = strcspn(entry, "]");
        snprintf(host, NODE_NAME_BYTES, "%.*s", (int)length - 1, entry + 1);
        if (!entry[length] || inet_pton(AF_INET6, host, &address) != 1)
            return NULL;
        inet_ntop(AF_INET6, &address, host, NODE_NAME_BYTES);
        return entry + length + 1;
    }

    const size_t length = strcspn(entry, ":");
    for (size_t i = 0; i < length; i++)
        host[i] = (char)tolower((unsigned char)entry[i]);
    host[length] = '\0';
    if (!isalnum((unsigned char)host[0]) || strspn(host, HOST_CHARACTERS) < length)
        return NULL;
    /* The resolver would take 10.0.0.010 as octal, and a stray 5 as 0.0.0.5. */
    if (strspn(host, DIGITS ".") == length && inet_pton(AF_INET, host, &address) != 1)
        return NULL;
    return entry + length;
}

static int compare_strings(const void *left, const void *right)
{
    return strcmp(left, right);
}

static int append_node(struct expansion *expansion, const char *host, uint16_t port)
{
    struct config *config = expansion->config;
    char name[NODE_NAME_BYTES], *error = expansion->error;
    const int length = snprintf(name, sizeof(name), strchr(host, ':') ? "[%s]" : "%s", host);
    if (port != config->port)
        snprintf(name + length, sizeof(name) - length, ":%u", port);

    const bool repeated = expansion->seen && tfind(name, expansion->seen, compare_strings);
    if (++expansion->entry_count > NODES_MAX || (!repeated && config->node_count == NODES_MAX))
        return REFUSE(error, "a cluster has at most %d nodes", NODES_MAX);
    if (repeated)
        return 0;

    if (powerof2(config->node_count)) { /* or zero: the array is full */
        struct node *nodes = reallocarray(config->nodes, MAX(2 * config->node_count, 1), sizeof(*nodes));
        if (!nodes)
            return refuse_for_memory(error);
        config->nodes = nodes;
    }
    struct node *node = &config->nodes[config->node_count++];
    *node = (struct node){.name = strdup(name), .host = strdup(host), .port = port};
    if (!node->name || !node->host ||
        (expansion->seen && !tsearch(node->name, expansion->seen, compare_strings)))
        return refuse_for_memory(error);
    return 0;
}

static int add_entry(struct expansion *expansion)
{
    const char *entry = expansion->entry;
    char *error = expansion->error;
    struct in6_addr address;
    if (inet_pton(AF_INET6, entry, &address) == 1)
        return REFUSE(error, "an IPv6 address goes in brackets, as in \"[%s]\"", entry);

    char host[NODE_NAME_BYTES];
    const char *rest = read_host(entry, host);
    if (!rest)
        return REFUSE(error, "\"%s\" is neither a host name nor an address", entry);

    long port = expansion->config->port;
    if (*rest && (*rest != ':' || parse_integer(rest + 1, 1, UINT16_MAX, &port) < 0))
        return REFUSE(error, "\"%s\" does not end in a port from 1 to 65535", entry);
    return append_node(expansion, host, (uint16_t)port);
}

/* Reads "7" or "01-64" and the spaces around it. Returns the ',' or ']' that follows, or NULL. */
static const char *read_range(const char *text, struct range *range)
{
    char first[10], last[10];
    int length = 0;
    const int numbers = sscanf(text, " %9[0-9] %n- %9[0-9] %n", first, &length, last, &length);
    if (numbers < 1 || (text[length] != ',' && text[length] != ']'))
        return NULL;

    range->first = strtoul(first, NULL, 10);
    range->last = strtoul(numbers == 2 ? last : first, NULL, 10);
    range->width = (int)strlen(first);
    return range->first <= range->last ? text + length : NULL;
}

/* Adds each entry that is the first `used` bytes of expansion->entry followed by an expansion of `rest`.
 * NOLINTNEXTLINE(misc-no-recursion): every level lengthens the entry, which is bounded. */
static int expand(struct expansion *expansion, size_t used, const char *rest)
{
    const size_t address = starts_with_ipv6(rest);
    const size_t literal = address + strcspn(rest + address, "[");
    if (used + literal >= NODE_NAME_BYTES)
        return REFUSE(expansion->error, "\"%.40s...\" is longer than %d characters", expansion->item,
                      NODE_NAME_BYTES - 1);
    used += snprintf(expansion->entry + used, NODE_NAME_BYTES - used, "%.*s", (int)literal, rest);
    if (!rest[literal])
        return add_entry(expansion);

    const char *end = strchrnul(rest + literal, ']');
    for (const char *cursor = rest + literal; cursor != end;) {
        struct range range;
        cursor = *end ? read_range(cursor + 1, &range) : NULL;
        if (!cursor)
            return REFUSE(expansion->error, "\"%.200s\" has a bad range; write it as in node[01-64,70]",
                          expansion->item);

        for (unsigned long number = range.first; number <= range.last; number++) {
            const int digits =
                snprintf(expansion->entry + used, NODE_NAME_BYTES - used, "%0*lu", range.width, number);
            const int r = expand(expansion, used + digits, end + 1);
            if (r < 0)
                return r;
        }
    }
    return 0;
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp(((const struct node *)left)->name, ((const struct node *)right)->name);
}

static int check_distinct(const struct config *config, char *error)
{
    if (config->node_count < 2)
        return 0;

    CLEANUP(free) struct node *sorted = calloc(config->node_count, sizeof(*sorted));
    if (!sorted)
        return refuse_for_memory(error);
    memcpy(sorted, config->nodes, config->node_count * sizeof(*sorted));
    qsort(sorted, config->node_count, sizeof(*sorted), compare_names);

    for (uint32_t i = 1; i < config->node_count; i++)
        if (compare_names(&sorted[i - 1], &sorted[i]) == 0)
            return REFUSE(error, "\"%s\" is listed twice", sorted[i].name);
    return 0;
}

static int add_list(struct config *config, const char *list, void **seen, char *error)
{
    while (*(list += strspn(list, LIST_SEPARATORS))) {
        CLEANUP(free) char *item = strndup(list, list_item_length(list));
        if (!item)
            return refuse_for_memory(error);
        list += strlen(item);

        const int r = expand(
            &(struct expansion){.config = config, .seen = seen, .item = item, .error = error}, 0, item);
        if (r < 0)
            return r;
    }
    return 0;
}

int nodes_parse(struct config *config, const char *list, char error[CONFIG_ERROR_BYTES])
{
    return add_list(config, list, NULL, error) ?: check_distinct(config, error);
}

int nodes_merge(struct config *config, const char *list, void **seen, char error[CONFIG_ERROR_BYTES])
{
    return add_list(config, list, seen, error);
}

/* The names belong to the nodes. */
static void keep_name(UNUSED void *name)
{
}

void nodes_forget(void *seen)
{
    tdestroy(seen, keep_name);
}

void nodes_sort(struct config *config)
{
    qsort(config->nodes, config->node_count, sizeof(*config->nodes), compare_names);
}

void nodes_free(struct config *config)
{
    for (uint32_t i = 0; i < config->node_count; i++) {
        free(config->nodes[i].name);
        free(config->nodes[i].host);
    }
    free(TAKE(config->nodes));
    config->node_count = 0;
}
