/* [limits], and the [user NAME] sections. */
#include "daemon/config/file/user_limits.h"

#include "daemon/config/error.h"
#include "daemon/config/file/keys.h"
#include "daemon/config/passwd.h"
#include "proto/base/quantity.h"
#include "proto/shm/layout.h"

#define MEMORY_MIN MIB /* a smaller value probably lacks its unit */
#define WEIGHT_MAX 1000

/* Returns the limits to fill. [limits] is parsed before any user is added, so both can share
 * parse_memory. */
static void *being_parsed(struct config *config)
{
    return config->user_count ? &config->users[config->user_count - 1].limits : &config->limits;
}

static int parse_memory(struct config *config, const struct value *value)
{
    struct user_limits *limits = being_parsed(config);
    uint64_t bytes = MEMORY_AUTO;
    if (!value_is(value, "auto") && (parse_size(value->text, &bytes) < 0 || bytes < MEMORY_MIN))
        return REFUSE(value->error, "\"%s\" is neither a size of 1M or more, such as 64G, nor \"auto\"",
                      value->text);
    limits->memory = bytes;
    return 0;
}

static const char *format_memory(uint64_t bytes, char text[QUANTITY_BYTES])
{
    return bytes == MEMORY_AUTO ? "auto" : format_size(bytes, text);
}

static void print_memory(const struct config *config, FILE *file)
{
    char text[QUANTITY_BYTES];
    fputs(format_memory(config->limits.memory, text), file);
}

const struct section limits_section = {
    .name = "limits",
    .heading = "[limits]",
    {
        {"memory_per_user", "auto", parse_memory, .print = print_memory},
        {"groups_per_user", "8192", NUMBER(struct config, limits.groups, "a number of groups", 1, INT32_MAX)},
        {"connections_per_user", "4096",
         NUMBER(struct config, limits.connections, "a number of connections", 1, INT32_MAX)},
        {"regions_per_user", "8192",
         NUMBER(struct config, limits.regions, "a number of regions", 1, INT32_MAX)},
        {"calls_in_flight", "1024",
         NUMBER(struct config, limits.calls_in_flight, "a number of calls", 1, CALLS_IN_FLIGHT)},
    },
};

const struct section user_section = {
    .name = "user",
    .heading = "[user NAME]",
    {
        {"weight", NUMBER(struct user_limits, weight, "a weight", 1, WEIGHT_MAX)},
        {"memory", .parse = parse_memory},
        {"groups", NUMBER(struct user_limits, groups, "a number of groups", 1, INT32_MAX)},
        {"connections", NUMBER(struct user_limits, connections, "a number of connections", 1, INT32_MAX)},
        {"regions", NUMBER(struct user_limits, regions, "a number of regions", 1, INT32_MAX)},
        {"calls_in_flight",
         NUMBER(struct user_limits, calls_in_flight, "a number of calls", 1, CALLS_IN_FLIGHT)},
    },
    .instance = being_parsed,
};

int user_add(struct config *config, const char *name, char error[CONFIG_ERROR_BYTES])
{
    struct user user = {.limits = config->limits};
    snprintf(user.name, sizeof(user.name), "%s", name);
    const int r = uid_find(name, &user.uid, error);
    if (r < 0)
        return r;

    const struct user *same = config_find_user(config, user.uid);
    if (same)
        return REFUSE(error, "uid %u already has a section, [user %s]; keep one of the two", user.uid,
                      same->name);

    struct user *users = reallocarray(config->users, config->user_count + 1, sizeof(*users));
    if (!users)
        return refuse_for_memory(error);
    config->users = users;
    users[config->user_count++] = user;
    return 0;
}

void user_print(const struct user *user, FILE *file)
{
    const struct user_limits *limits = &user->limits;
    char text[QUANTITY_BYTES];
    fprintf(file, "[user %s]\n", user->name);
    fprintf(file, "weight = %u\n", limits->weight);
    fprintf(file, "memory = %s\n", format_memory(limits->memory, text));
    fprintf(file, "groups = %u\n", limits->groups);
    fprintf(file, "connections = %u\n", limits->connections);
    fprintf(file, "regions = %u\n", limits->regions);
    fprintf(file, "calls_in_flight = %u\n", limits->calls_in_flight);
}
