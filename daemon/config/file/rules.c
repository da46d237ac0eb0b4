/* The [rule NAME] sections. */
#include "daemon/config/file/rules.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "daemon/algorithms/choice.h"
#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/algorithms/patterns/window.h"
#include "daemon/config/error.h"
#include "daemon/config/file/keys.h"
#include "daemon/config/names.h"
#include "proto/base/quantity.h"

#define RENDEZVOUS_ALWAYS 1

/* How to parse and print the ends of a range of sizes or of counts. */
struct range_type {
    int (*parse)(const char *text, uint64_t *end);
    const char *(*format)(uint64_t end, char text[QUANTITY_BYTES]);
    uint64_t open; /* the upper bound when the range omits it */
    const char *description;
};

/* Rejects a fraction without a unit: someone who writes "4.096" does not mean 4 bytes. */
static int parse_bytes(const char *text, uint64_t *bytes)
{
    return strchr(text, '.') && !strpbrk(text, "kmgtKMGT") ? -EINVAL : parse_size(text, bytes);
}

static int parse_count(const char *text, uint64_t *count)
{
    long number;
    const int r = parse_integer(text, 0, INT32_MAX, &number);
    if (r == 0)
        *count = (uint64_t)number;
    return r;
}

static const char *format_count(uint64_t count, char text[QUANTITY_BYTES])
{
    snprintf(text, QUANTITY_BYTES, "%" PRIu64, count);
    return text;
}

static const struct range_type sizes = {parse_bytes, format_size, UINT64_MAX,
                                        "sizes, such as 64K-1M, 1M-, -4K, 8"};
static const struct range_type counts = {parse_count, format_count, UINT32_MAX,
                                         "counts, such as 4-16, 8-, -4, 6"};

/* Leaves `*end` alone if `text` is blank. */
static int parse_end(const struct range_type *type, char *text, uint64_t *end)
{
    for (size_t length = strlen(text); length && isblank((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return *text ? type->parse(text + strspn(text, " \t"), end) : 0;
}

static int value_range(const struct value *value, const struct range_type *type, uint64_t *low,
                       uint64_t *high)
{
    *low = 0;
    *high = type->open;
    if (value_is(value, "any"))
        return 0;

    CLEANUP(free) char *copy = strdup(value->text);
    if (!copy)
        return refuse_for_memory(value->error);
    char *last = copy, *first = strsep(&last, "-");
    if (!strpbrk(value->text, "0123456789") || parse_end(type, first, low) < 0 ||
        parse_end(type, last ? last : first, high) < 0)
        return REFUSE(value->error, "\"%s\" is not a range of %s or \"any\"", value->text, type->description);
    if (*low > *high)
        return REFUSE(value->error, "%s is empty, so the rule would match nothing; put the lower end first",
                      value->text);
    return 0;
}

static void print_range(const char *key, const struct range_type *type, uint64_t low, uint64_t high,
                        FILE *file)
{
    char first[QUANTITY_BYTES], last[QUANTITY_BYTES];
    if (low == high)
        fprintf(file, "%s = %s\n", key, type->format(low, first));
    else if (low || high != type->open)
        fprintf(file, "%s = %s-%s\n", key, low ? type->format(low, first) : "",
                high != type->open ? type->format(high, last) : "");
}

static Pb__Rule *last_rule(const Pb__Tuning *tuning)
{
    return tuning->rules[tuning->n_rules - 1];
}

static int parse_collective(struct config *config, const struct value *value)
{
    return value_collectives(value, &last_rule(&config->tuning)->collectives);
}

static int parse_size_range(struct config *config, const struct value *value)
{
    Pb__Rule *rule = last_rule(&config->tuning);
    return value_range(value, &sizes, &rule->size_min, &rule->size_max);
}

static int parse_node_range(struct config *config, const struct value *value)
{
    Pb__Rule *rule = last_rule(&config->tuning);
    uint64_t low, high;
    const int r = value_range(value, &counts, &low, &high);
    rule->nodes_min = (uint32_t)low;
    rule->nodes_max = (uint32_t)high;
    return r;
}

static int parse_algorithm(struct config *config, const struct value *value)
{
    Pb__Rule *rule = last_rule(&config->tuning);
    const char *name;
    const int r = value_algorithm(value, rule->collectives, &name);
    if (r == 0)
        rule->algorithm = (char *)name;
    return r;
}

static int parse_segment(struct config *config, const struct value *value)
{
    uint64_t bytes;
    char low[QUANTITY_BYTES], high[QUANTITY_BYTES];
    if (parse_bytes(value->text, &bytes) < 0 || bytes < SEGMENT_BYTES_MIN || bytes > SEGMENT_BYTES_MAX)
        return REFUSE(value->error, "\"%s\" is not a size from %s to %s", value->text,
                      format_size(SEGMENT_BYTES_MIN, low), format_size(SEGMENT_BYTES_MAX, high));
    last_rule(&config->tuning)->segment = (uint32_t)bytes;
    return 0;
}

static int parse_rendezvous(struct config *config, const struct value *value)
{
    uint64_t bytes = 0;
    if (value_is(value, "never"))
        bytes = RENDEZVOUS_NEVER;
    else if (!value_is(value, "always") && parse_bytes(value->text, &bytes) < 0)
        return REFUSE(value->error, "\"%s\" is not a size, such as 256K, or \"always\" or \"never\"",
                      value->text);
    last_rule(&config->tuning)->rendezvous = MAX(bytes, RENDEZVOUS_ALWAYS);
    return 0;
}

static void *being_parsed(struct config *config)
{
    return last_rule(&config->tuning);
}

const struct section rule_section = {
    .name = "rule",
    .heading = "[rule NAME]",
    {
        {"collective", "all", .parse = parse_collective, .classify = classify_collective},
        {"size", "any", .parse = parse_size_range},
        {"nodes", "any", .parse = parse_node_range},
        {"algorithm", .parse = parse_algorithm},
        {"radix", NUMBER(Pb__Rule, radix, "a radix", 2, RADIX_MAX)},
        {"segment", .parse = parse_segment},
        {"depth", NUMBER(Pb__Rule, depth, "a number of segments", 1, DEPTH_MAX)},
        {"window", NUMBER(Pb__Rule, window, "a number of peers", 1, WINDOW_MAX)},
        {"rendezvous", .parse = parse_rendezvous},
    },
    .instance = being_parsed,
};

int rule_add(Pb__Tuning *tuning, const char *name, char error[CONFIG_ERROR_BYTES])
{
    Pb__Rule **rules = reallocarray(tuning->rules, tuning->n_rules + 1, sizeof(*rules));
    if (!rules)
        return refuse_for_memory(error);
    tuning->rules = rules;

    Pb__Rule *rule = malloc(sizeof(*rule));
    if (!rule)
        return refuse_for_memory(error);
    pb__rule__init(rule);
    rules[tuning->n_rules++] = rule;
    rule->name = strdup(name);
    return rule->name ? 0 : refuse_for_memory(error);
}

int rule_finish(const Pb__Tuning *tuning, char error[CONFIG_ERROR_BYTES])
{
    const Pb__Rule *rule = last_rule(tuning);
    if (*rule->algorithm || rule->radix || rule->segment || rule->depth || rule->window || rule->rendezvous)
        return 0;
    return REFUSE(error,
                  "[rule %s] sets nothing; give it an algorithm, radix, segment, depth, window or rendezvous",
                  rule->name);
}

static void print_match(const Pb__Rule *rule, FILE *file)
{
    char names[CONFIG_ERROR_BYTES] = "";
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++)
        if (rule->collectives >> collective & 1)
            list_append(names, collectives[collective].name);
    fprintf(file, "collective = %s\n", rule->collectives == ALL_COLLECTIVES ? "all" : names);
    print_range("size", &sizes, rule->size_min, rule->size_max, file);
    print_range("nodes", &counts, rule->nodes_min, rule->nodes_max, file);
}

void rule_print(const Pb__Rule *rule, FILE *file)
{
    char text[QUANTITY_BYTES];
    fprintf(file, "[rule %s]\n", rule->name);
    print_match(rule, file);

    if (*rule->algorithm)
        fprintf(file, "algorithm = %s\n", rule->algorithm);
    if (rule->radix)
        fprintf(file, "radix = %u\n", rule->radix);
    if (rule->segment)
        fprintf(file, "segment = %s\n", format_size(rule->segment, text));
    if (rule->depth)
        fprintf(file, "depth = %u\n", rule->depth);
    if (rule->window)
        fprintf(file, "window = %u\n", rule->window);
    if (rule->rendezvous == RENDEZVOUS_NEVER || rule->rendezvous == RENDEZVOUS_ALWAYS)
        fprintf(file, "rendezvous = %s\n", rule->rendezvous == RENDEZVOUS_NEVER ? "never" : "always");
    else if (rule->rendezvous)
        fprintf(file, "rendezvous = %s\n", format_size(rule->rendezvous, text));
}
