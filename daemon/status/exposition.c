/* Writes metrics in Prometheus's text format, and as JSON. */
#include "daemon/status/exposition.h"

void expose_family(struct exposition *out, const char *name, const char *type, const char *help)
{
    out->family = name;
    out->failed |= fprintf(out->text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type) < 0;
    if (!out->json)
        return;
    out->failed |=
        json_object_set_new(out->json, name,
                            json_pack("{s:s, s:s, s:[]}", "type", type, "help", help, "samples")) < 0;
    out->samples = json_object_get(json_object_get(out->json, name), "samples");
}

static void encode(struct exposition *out, const char *suffix, const char *const *labels, double value)
{
    json_t *object = json_object();
    for (; labels && *labels; labels += 2)
        out->failed |= json_object_set_new(object, labels[0], json_string(labels[1])) < 0;
    json_t *sample =
        json_pack("{s:s+, s:o, s:f}", "name", out->family, suffix, "labels", object, "value", value);
    out->failed |= json_array_append_new(out->samples, sample) < 0;
}

void expose_part(struct exposition *out, const char *suffix, const char *const *labels, double value)
{
    fprintf(out->text, "%s%s", out->family, suffix);
    for (const char *const *label = labels; label && *label; label += 2)
        fprintf(out->text, "%s%s=\"%s\"%s", label == labels ? "{" : "", label[0], label[1],
                label[2] ? "," : "}");
    out->failed |= fprintf(out->text, " %.15g\n", value) < 0;
    if (out->json)
        encode(out, suffix, labels, value);
}

void expose(struct exposition *out, const char *const *labels, double value)
{
    expose_part(out, "", labels, value);
}
