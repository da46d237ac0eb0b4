/* collctl reload. */
#include <stdio.h>

#include "client/ctl/common/report.h"
#include "client/ctl/common/rpc.h"

static json_t *list_names(char *const *names, size_t count)
{
    json_t *list = must(json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, format_text(names[i]));
    return list;
}

static void print_names(const char *heading, char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf("%s%s%s", i ? ", " : heading, names[i], i + 1 == count ? "\n" : "");
}

enum exit_code verb_reload(const struct options *options)
{
    CLEANUP(answer) struct answer answer = {0};
    const enum exit_code code = rpc_get(options->socket, PB__REQUEST__KIND_RELOAD, ASK_TIMEOUT, &answer);
    if (code != EXIT_OK)
        return fail(code, "%s", answer.error);

    const Pb__Reloaded *reloaded = answer.reply->reload;
    if (options->json) {
        report_json(json_pack("{s:o, s:o, s:o}", "file", format_text(reloaded->file), "applied",
                              list_names(reloaded->applied, reloaded->n_applied), "needs_restart",
                              list_names(reloaded->deferred, reloaded->n_deferred)));
        return EXIT_OK;
    }
    printf("reloaded %s%s\n", reloaded->file,
           reloaded->n_applied || reloaded->n_deferred ? "" : "; nothing has changed");
    print_names("applied: ", reloaded->applied, reloaded->n_applied);
    print_names("left for \"systemctl restart colld\": ", reloaded->deferred, reloaded->n_deferred);
    return EXIT_OK;
}
