/* Collects and prints the results of the checks of "collctl doctor". */
#include "client/ctl/doctor/results.h"

#include <stdarg.h>

#include "client/ctl/common/report.h"
#include "client/ctl/common/terminal.h"
#include "client/ctl/common/verb.h"

static const char *const levels[] = {
    [LEVEL_OK] = "ok",
    [LEVEL_UNCHECKED] = "unchecked",
    [LEVEL_WARNING] = "warning",
    [LEVEL_PROBLEM] = "problem",
};

void results_note(struct results *results, enum level level, const char *advice, const char *format, ...)
{
    CLEANUP(free) char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
    va_end(arguments);

    results->counts[level]++;

    if (results->findings) {
        json_array_append_new(
            results->findings,
            must(json_pack("{s:s, s:s, s:o, s:o}", "check", results->check, "level", levels[level], "finding",
                           format_text(text), "advice", advice ? format_text(advice) : json_null())));
        return;
    }
    const char *colour = colour_of(levels[level]);
    printf("%s%-9s%s  %-8s  %s\n", colour ?: "", levels[level], colour ? COLOUR_RESET : "", results->check,
           text);
    if (advice)
        printf("%21s-> %s\n", "", advice);
    fflush(stdout);
}

void results_print(const struct results *results)
{
    const unsigned problems = results->counts[LEVEL_PROBLEM], warnings = results->counts[LEVEL_WARNING];
    if (results->findings)
        report_json(json_pack("{s:i, s:i, s:o}", "problems", problems, "warnings", warnings, "findings",
                              results->findings));
    else
        printf("\n%u problem%s, %u warning%s\n", problems, problems == 1 ? "" : "s", warnings,
               warnings == 1 ? "" : "s");
}
