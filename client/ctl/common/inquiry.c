/* Helpers for the verbs that send an inquiry, a query that the daemon forwards to every node. */
#include "client/ctl/common/inquiry.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/quantity.h"

#define SILENT_NODES_MAX 8

static void set_owner(Pb__Inquiry *inquiry, uint32_t uid)
{
    inquiry->owner_case = PB__INQUIRY__OWNER_UID;
    inquiry->uid = uid;
}

enum exit_code inquiry_read(const struct options *options, Pb__Topic topic, Pb__Inquiry *inquiry)
{
    pb__inquiry__init(inquiry);
    inquiry->topic = topic;
    inquiry->calls = topic == PB__TOPIC__HISTORY ? (uint32_t)options->calls : 0;
    inquiry->name = options->operands[0] ?: "";
    if (options->operands[0] && !*inquiry->name)
        return fail(EXIT_USAGE, "a group's name cannot be empty");
    if (!options->user)
        return EXIT_OK;

    long uid;
    const struct passwd *user;
    if (parse_integer(options->user, 0, UINT32_MAX, &uid) == 0)
        set_owner(inquiry, (uint32_t)uid);
    else if ((user = getpwnam(options->user)))
        set_owner(inquiry, user->pw_uid);
    else
        return fail(EXIT_USAGE, "there is no user \"%s\"", options->user);
    return EXIT_OK;
}

enum exit_code inquire(const struct options *options, Pb__Inquiry *inquiry, struct answer *answer)
{
    const enum exit_code code = rpc_inquire(options->socket, inquiry, answer);
    return code ? fail(code, "%s", answer->error) : EXIT_OK;
}

void inquiry_warn_of_gaps(const Pb__Findings *findings)
{
    fflush(stdout);
    for (size_t i = 0; i < MIN(findings->n_silent, SILENT_NODES_MAX); i++)
        fail(EXIT_FAILED, "node %s does not answer: %s", findings->silent[i]->node,
             findings->silent[i]->error);
    if (findings->n_silent > SILENT_NODES_MAX)
        fail(EXIT_FAILED, "nor do %zu more, which --json lists", findings->n_silent - SILENT_NODES_MAX);
    if (findings->cut)
        fail(EXIT_FAILED, "there is too much to tell, and some is left out: name one group, or fewer calls");
}

enum exit_code inquiry_find_owner(const struct options *options, Pb__Inquiry *inquiry, struct answer *answer)
{
    Pb__Inquiry lookup = *inquiry;
    lookup.topic = PB__TOPIC__WHY;
    const enum exit_code code = inquire(options, &lookup, answer);

    for (size_t i = 0; !code && i < answer->reply->inquire->n_groups; i++) {
        const Pb__Finding *group = answer->reply->inquire->groups[i];
        if (group->ending_case || strcmp(group->name, inquiry->name) != 0)
            continue;
        if (inquiry->owner_case && inquiry->uid != group->uid)
            return fail(EXIT_USAGE, "users %u and %u both have a group \"%s\": say whose, with --user",
                        inquiry->uid, group->uid, group->name);
        set_owner(inquiry, group->uid);
    }
    return code;
}
