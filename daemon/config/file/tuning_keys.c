/* The keys of [tuning]. */
#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/config/error.h"
#include "daemon/config/file/keys.h"

#define AUTO(figure, text) .auto_figure = (figure), .tcp_text = (text)

static int parse_rendezvous_bandwidth(struct config *config, const struct value *value)
{
    return value_is(value, "none") ? 0 : value_rate(value, &config->tuning.rendezvous_bandwidth);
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
    .name = "tuning",
    .heading = "[tuning]",
    {
        {"latency", "auto", FIELD(KEY_DELAY, tuning.latency), AUTO(AUTO_LATENCY, "15us")},
        {"overhead", "auto", FIELD(KEY_DELAY, tuning.overhead), AUTO(AUTO_OVERHEAD, "4us")},
        {"bandwidth", "auto", FIELD(KEY_RATE, tuning.bandwidth), AUTO(AUTO_BANDWIDTH, "10Gbit/s")},
        {"memory_bandwidth", "8GB/s", FIELD(KEY_RATE, tuning.memory_bandwidth)},
        {"rendezvous_bandwidth", "auto", parse_rendezvous_bandwidth,
         FIELD(KEY_RATE, tuning.rendezvous_bandwidth), AUTO(AUTO_RENDEZVOUS_BANDWIDTH, "none")},
        {"radix", "auto", parse_radix, .print = print_radix},
        {"avg", "after", parse_avg, .print = print_avg},
    },
};
