/* Prints the nftables rules. They come from colld, which alone reads the configuration. */
#include <string.h>

#include "client/ctl/common/report.h"
#include "client/ctl/common/verb.h"
#include "client/ctl/verbs/program.h"

enum exit_code verb_firewall(const struct options *options)
{
    CLEANUP(captured) struct captured rules = {0};
    const int r = program_run_daemon("--firewall", options->config, options->name, options->user, &rules);
    if (r < 0)
        return fail(EXIT_FAILED, "cannot run colld: %s", strerror(-r));

    /* If colld refuses, this says why. */
    fputs(rules.errors, stderr);
    if (rules.status)
        return EXIT_FAILED;
    if (options->json)
        report_json(json_pack("{s:s}", "rules", rules.output));
    else
        fputs(rules.output, stdout);
    return EXIT_OK;
}
