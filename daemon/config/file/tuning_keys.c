/* The keys of [tuning]. */
#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/config/error.h"
#include "daemon/config/file/keys.h"
#include "proto/base/clock.h"
#include "proto/base/quantity.h"

static int value_delay(const struct value *value, uint64_t *nanoseconds)
{
    int64_t delay;
    if (parse_duration(value->text, &delay) < 0)
        return REFUSE(value->error, "\"%s\" is not a duration, such as 15us or 800ns", value->text);
    if (delay && !value->text[strspn(value->text, "0123456789. \t")])
        return REFUSE(value->error, "%s could be seconds or microseconds; add the unit, as in %sus",
                      value->text, value->text);
    if (delay > SECOND)
        return REFUSE(value->error, "%s is more than 1s, which is too long for one message", value->text);
    *nanoseconds = (uint64_t)delay;
    return 0;
}

static int value_rate(const struct value *value, uint64_t *rate)
{
    const int r = parse_rate(value->text, rate);
    if (r == -EDOM)
        return REFUSE(value->error, "\"%s\" could be bits or bytes; say which, as in 10Gbit/s or 10GB/s",
                      value->text);
    if (r < 0 || *rate == 0)
        return REFUSE(value->error, "\"%s\" is not a rate above zero, such as 10Gbit/s or 1.2GB/s",
                      value->text);
    return 0;
}

static int parse_latency(struct config *config, const struct value *value)
{
    return value_delay(value, &config->tuning.latency);
}

static void print_latency(const struct config *config, FILE *file)
{
    char text[QUANTITY_BYTES];
    fputs(format_duration((int64_t)config->tuning.latency, text), file);
}

static int parse_overhead(struct config *config, const struct value *value)
{
    return value_delay(value, &config->tuning.overhead);
}

static void print_overhead(const struct config *config, FILE *file)
{
    char text[QUANTITY_BYTES];
    fputs(format_duration((int64_t)config->tuning.overhead, text), file);
}

static int parse_bandwidth(struct config *config, const struct value *value)
{
    return value_rate(value, &config->tuning.bandwidth);
}

static void print_bandwidth(const struct config *config, FILE *file)
{
    char text[QUANTITY_BYTES];
    fputs(format_rate(config->tuning.bandwidth, text), file);
}

static int parse_memory_bandwidth(struct config *config, const struct value *value)
{
    return value_rate(value, &config->tuning.memory_bandwidth);
}

static void print_memory_bandwidth(const struct config *config, FILE *file)
{
    char text[QUANTITY_BYTES];
    fputs(format_rate(config->tuning.memory_bandwidth, text), file);
}

static int parse_rendezvous_bandwidth(struct config *config, const struct value *value)
{
    return value_is(value, "none") ? 0 : value_rate(value, &config->tuning.rendezvous_bandwidth);
}

static void print_rendezvous_bandwidth(const struct config *config, FILE *file)
{
    const uint64_t rate = config->tuning.rendezvous_bandwidth;
    char text[QUANTITY_BYTES];
    fputs(rate ? format_rate(rate, text) : "none", file);
}

static int parse_radix(struct config *config, const struct value *value)
{
    if (value_is(value, "auto"))
        return 0;
    return value_number(value, "\"auto\" or a radix", 2, RADIX_MAX, &config->tuning.radix);
}

static void print_radix(const struct config *config, FILE *file)
{
    if (config->tuning.radix)
        fprintf(file, "%u", config->tuning.radix);
    else
        fputs("auto", file);
}

static int parse_avg(struct config *config, const struct value *value)
{
    config->tuning.avg_before = value_is(value, "before");
    if (!config->tuning.avg_before && !value_is(value, "after"))
        return REFUSE(value->error, "\"%s\" is neither after nor before", value->text);
    return 0;
}

static void print_avg(const struct config *config, FILE *file)
{
    fputs(config->tuning.avg_before ? "before" : "after", file);
}

const struct section tuning_section = {
    "tuning",
    "[tuning]",
    {
        {"latency", "15us", parse_latency, .print = print_latency},
        {"overhead", "4us", parse_overhead, .print = print_overhead},
        {"bandwidth", "10Gbit/s", parse_bandwidth, .print = print_bandwidth},
        {"memory_bandwidth", "8GB/s", parse_memory_bandwidth, .print = print_memory_bandwidth},
        {"rendezvous_bandwidth", "none", parse_rendezvous_bandwidth, .print = print_rendezvous_bandwidth},
        {"radix", "auto", parse_radix, .print = print_radix},
        {"avg", "after", parse_avg, .print = print_avg},
    },
};
