/* Prints the results of "collctl tune", as a section of colld.conf or as JSON. */
#include "client/ctl/tune/output.h"

#include <err.h>
#include <string.h>

#include "client/ctl/common/report.h"
#include "client/ctl/tune/fit.h"
#include "proto/base/quantity.h"

#define COMMENT_COLUMNS 100
#define SIZE(bytes) format_size(bytes, (char[QUANTITY_BYTES]){0})
#define EXACT_DIGITS 15

/* A run of sizes that the same setting has won. */
struct rule {
    char name[64];
    enum collective collective, varied; /* the second is COLLECTIVE_COUNT unless it is included */
    uint64_t size_min, size_max;
    const struct finding *first, *end;
};

enum collective varied_form(enum collective collective)
{
    char name[32];
    snprintf(name, sizeof(name), "%sv", collective_name(collective));
    return collective_find(name);
}

/* A rule extends halfway, on a log scale, to the next size on either side, whether or not that was
 * measured. A rule for the smallest size extends down to 0. */
static struct rule rule_from(const struct session *session, const struct series *series,
                             enum collective collective, const struct finding *first)
{
    struct rule rule = {
        .collective = collective, .varied = varied_form(collective), .first = first, .end = first};
    while (rule.end < series->findings + series->count && setting_equal(&rule.end->setting, &first->setting))
        rule.end++;

    rule.size_min = first == series->findings ? 0 : first->size / 2;
    rule.size_max = 2 * rule.end[-1].size;
    /* Adjacent rules must not overlap, or their settings would be merged. */
    if (rule.end < series->findings + series->count && rule.end->gain > 0)
        rule.size_max--;
    if (!session_algorithm(session, rule.varied, first->setting.algorithm))
        rule.varied = COLLECTIVE_COUNT;
    snprintf(rule.name, sizeof(rule.name), "%s from %s on %u nodes", collective_name(collective),
             SIZE(rule.size_min), session->nodes);
    return rule;
}

static size_t make_rules(const struct session *session, const struct advice *advice, struct rule *rules)
{
    size_t count = 0;
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        const struct series *series = &advice->series[collective];
        for (const struct finding *finding = series->findings; finding < series->findings + series->count;) {
            if (finding->gain == 0) {
                finding++;
                continue;
            }
            rules[count] = rule_from(session, series, collective, finding);
            finding = rules[count++].end;
        }
    }
    return count;
}

static void write_nodes(const struct session *session, FILE *out)
{
    fprintf(out, "# Measured by collctl tune in %.0f s, with one rank on each of %u nodes:\n",
            (double)(clock_now() - session->started) / SECOND, session->nodes);
    int column = fprintf(out, "#  ");
    for (uint32_t i = 0; i < session->nodes; i++) {
        if (column > COMMENT_COLUMNS)
            column = fprintf(out, "\n#  ");
        column += fprintf(out, " %s", session->reserved->nodes[i]);
    }
    fputc('\n', out);
}

/* On stderr too, since the advice usually goes to a file. */
static void write_warning(const char *text, FILE *out)
{
    warnx("%s", text);
    fprintf(out, "# Note: %s.\n", text);
}

static void write_warnings(const struct session *session, FILE *out)
{
    if (!fit_measures_bandwidth(session))
        write_warning(
            "bandwidth was not measured, which needs --max-size 1M or more; the daemon's figure is kept",
            out);
    if (!session->reserved->tuned)
        return;
    write_warning(
        "the daemon has settings of its own; replace only the same [tuning] keys, or a rule of the same name",
        out);
    write_warning("where several rules match a call, earlier rules win", out);
}

static void write_preface(const struct session *session, const struct advice *advice, FILE *out)
{
    write_nodes(session, out);
    fprintf(out, "# Algorithms were compared, one-sided ones %s, at sizes a factor of %d apart:\n",
            session->options->one_sided ? "included" : "aside", SIZE_FACTOR);
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        const struct series *series = &advice->series[collective];
        if (!series->wanted)
            continue;
        const uint64_t last = series->findings[series->count - 1].size;
        fprintf(out, "#   %s ", collective_name(collective));
        if (series->count > 1)
            fprintf(out, "from %s to %s", SIZE(series->findings[0].size), SIZE(last));
        else
            fprintf(out, "at %s", SIZE(last));
        fputs(last * SIZE_FACTOR <= session->size_max ? "; more needs a longer --time\n" : "\n", out);
    }
    write_warnings(session, out);
}

static void write_rate(const char *key, uint64_t amount, const char *unit, FILE *out)
{
    fprintf(out, "%s = ", key);
    if (amount)
        format_per_second((double)amount, unit, EXACT_DIGITS, out);
    else
        fputs("none", out);
    fputc('\n', out);
}

static void write_tuning(const Pb__Tuning *tuning, double fit_error, FILE *out)
{
    char text[QUANTITY_BYTES];
    fprintf(out, "\n# With these, the model's predictions were typically within a factor of %.2f.\n",
            fit_error);
    fprintf(out, "[tuning]\nlatency = %s\n", format_duration((int64_t)tuning->latency, text));
    fprintf(out, "overhead = %s\n", format_duration((int64_t)tuning->overhead, text));
    write_rate("bandwidth", 8 * tuning->bandwidth, "bit", out);
    write_rate("memory_bandwidth", tuning->memory_bandwidth, "B", out);
    write_rate("rendezvous_bandwidth", 8 * tuning->rendezvous_bandwidth, "bit", out);
    if (tuning->radix)
        fprintf(out, "radix = %u # as it was\n", tuning->radix);
    if (tuning->avg_before)
        fputs("avg = before # as it was\n", out);
}

static void write_rule(const struct rule *rule, uint32_t nodes, FILE *out)
{
    const struct setting *setting = &rule->first->setting;

    fputc('\n', out);
    for (const struct finding *finding = rule->first; finding < rule->end; finding++)
        fprintf(out, "# At %s, %.2f times as fast as the model's %s.\n", SIZE(finding->size), finding->gain,
                finding->modelled);
    fprintf(out, "[rule %s]\ncollective = %s", rule->name, collective_name(rule->collective));
    if (rule->varied < COLLECTIVE_COUNT)
        fprintf(out, ", %s", collective_name(rule->varied));
    fprintf(out, "\nsize = %s-%s\n", SIZE(rule->size_min), SIZE(rule->size_max));
    fprintf(out, "nodes = %u\nalgorithm = %s\n", nodes, setting->algorithm);
    if (setting->radix)
        fprintf(out, "radix = %u\n", setting->radix);
    if (setting->window)
        fprintf(out, "window = %u\n", setting->window);
    if (setting->segment)
        fprintf(out, "segment = %s\n", SIZE(setting->segment));
    if (setting->depth)
        fprintf(out, "depth = %u\n", setting->depth);
}

static json_t *encode_rule(const struct rule *rule)
{
    json_t *names = json_pack("[s]", collective_name(rule->collective)), *gains = json_array();
    if (rule->varied < COLLECTIVE_COUNT)
        json_array_append_new(names, json_string(collective_name(rule->varied)));
    for (const struct finding *finding = rule->first; finding < rule->end; finding++)
        json_array_append_new(gains, json_pack("{sI sf ss}", "size", (json_int_t)finding->size, "gain",
                                               finding->gain, "over", finding->modelled));

    json_t *object =
        must(json_pack("{ss so sI sI so}", "name", rule->name, "collectives", names, "size_min",
                       (json_int_t)rule->size_min, "size_max", (json_int_t)rule->size_max, "gains", gains));
    setting_encode(&rule->first->setting, object);
    return object;
}

static json_t *encode_tuning(const Pb__Tuning *tuning)
{
    return json_pack("{sI sI sI sI sI}", "latency_ns", (json_int_t)tuning->latency, "overhead_ns",
                     (json_int_t)tuning->overhead, "bandwidth", (json_int_t)tuning->bandwidth,
                     "memory_bandwidth", (json_int_t)tuning->memory_bandwidth, "rendezvous_bandwidth",
                     (json_int_t)tuning->rendezvous_bandwidth);
}

void advice_print(const struct session *session, const struct advice *advice)
{
    struct rule rules[COLLECTIVE_COUNT * SIZES_MAX];
    const size_t count = make_rules(session, advice, rules);

    CLEANUP(free) char *text = NULL;
    size_t length;
    FILE *out = must(open_memstream(&text, &length));
    write_preface(session, advice, out);
    write_tuning(&session->tuning, advice->fit_error, out);
    for (size_t i = 0; i < count; i++)
        write_rule(&rules[i], session->nodes, out);
    if (!count)
        fputs("\n# Nothing clearly beat the model's choices, so there are no rules.\n", out);
    fclose(out);
    if (!session->options->json) {
        fputs(text, stdout);
        return;
    }

    json_t *nodes = json_array(), *encoded = json_array();
    for (uint32_t i = 0; i < session->nodes; i++)
        json_array_append_new(nodes, json_string(session->reserved->nodes[i]));
    for (size_t i = 0; i < count; i++)
        json_array_append_new(encoded, encode_rule(&rules[i]));
    report_json(
        must(json_pack("{so sb sb so sf so ss sO}", "nodes", nodes, "already_tuned", session->reserved->tuned,
                       "bandwidth_measured", fit_measures_bandwidth(session), "tuning",
                       encode_tuning(&session->tuning), "fit_error", advice->fit_error, "rules", encoded,
                       "configuration", text, "measurements", session->measurements)));
}
