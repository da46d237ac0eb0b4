/* collctl algorithms and collctl explain: lists the algorithms, and shows which one a call would use. */
#include "client/ctl/common/report.h"
#include "client/ctl/common/rpc.h"
#include "proto/base/quantity.h"
#include "proto/shm/collective.h"

static const struct column algorithm_columns[] = {
    {"collective", "COLLECTIVE", .format = FORMAT_TEXT},
    {"algorithm", "ALGORITHM", .format = FORMAT_TEXT},
    {"uses_radix", "RADIX", .format = FORMAT_YES_NO},
    {"uses_window", "WINDOW", .format = FORMAT_YES_NO},
    {"rule_only", "RULE-ONLY", .format = FORMAT_YES_NO},
    {"summary", "SUMMARY", .format = FORMAT_TEXT},
    {0},
};

static const struct column choice_columns[] = {
    {"collective", "Collective", .format = FORMAT_TEXT},
    {"size", "Size", .format = FORMAT_BYTES},
    {"nodes", "Nodes", .format = FORMAT_NUMBER},
    {"ranks_per_node", "Ranks per node", .format = FORMAT_NUMBER},
    {"root", "Root's node", .format = FORMAT_NUMBER},
    {"algorithm", "Algorithm", FORMAT_TEXT, ZERO_ABSENT},
    {"radix", "Radix", FORMAT_NUMBER, ZERO_ABSENT},
    {"window", "Window", FORMAT_NUMBER, ZERO_ABSENT},
    {"segment_bytes", "Segment size", FORMAT_BYTES, ZERO_ABSENT},
    {"segments", "Segments", FORMAT_NUMBER, ZERO_ABSENT},
    {"depth", "Depth", FORMAT_NUMBER, ZERO_ABSENT},
    {"rendezvous_bytes", "Rendezvous from", FORMAT_BYTES, ZERO_ABSENT},
    {"seconds", "Predicted time", FORMAT_SECONDS, ZERO_ABSENT},
    {"reason", "Reason", .format = FORMAT_TEXT},
    {"rule", NULL, FORMAT_TEXT, ZERO_ABSENT},
    {"agreement_radix", NULL, FORMAT_NUMBER, ZERO_ABSENT},
    {"node", .format = FORMAT_NUMBER},
    {"steps_left_out", .format = FORMAT_NUMBER},
    {0},
};

static const struct column candidate_columns[] = {
    {"algorithm", "ALGORITHM", .format = FORMAT_TEXT},
    {"seconds", "TIME", FORMAT_SECONDS, ZERO_ABSENT},
    {"radix", "RADIX", FORMAT_NUMBER, ZERO_ABSENT},
    {"window", "WINDOW", FORMAT_NUMBER, ZERO_ABSENT},
    {"segment_bytes", "SEGMENT", FORMAT_BYTES, ZERO_ABSENT},
    {"segments", NULL, FORMAT_NUMBER, ZERO_ABSENT},
    {"depth", "DEPTH", FORMAT_NUMBER, ZERO_ABSENT},
    {"rounds", "ROUNDS", FORMAT_NUMBER, ZERO_ABSENT},
    {"messages", "MESSAGES", FORMAT_NUMBER, ZERO_ABSENT},
    {"bytes", "BYTES", FORMAT_BYTES, ZERO_BLANK},
    {"note", "NOTE", FORMAT_TEXT, ZERO_BLANK},
    {0},
};

static const struct column step_columns[] = {
    {"step", "STEP", .format = FORMAT_NUMBER},
    {"kind", "KIND", .format = FORMAT_TEXT},
    {"peer", "PEER", .format = FORMAT_NUMBER},
    {"span", "BUFFER[OFFSET, LENGTH]", .format = FORMAT_SPAN},
    {"credit", "CREDIT", FORMAT_YES_NO, ZERO_BLANK},
    {"after", "AFTER", FORMAT_RANGES, ZERO_BLANK},
    {"sources", "SOURCES", FORMAT_SPANS, ZERO_BLANK},
    {"sources_left_out", "SOURCES LEFT OUT", FORMAT_NUMBER, ZERO_BLANK},
    {0},
};

enum exit_code read_collective(const char *name, uint32_t *collective)
{
    *collective = collective_find(name);
    if (*collective < COLLECTIVE_COUNT)
        return EXIT_OK;

    CLEANUP(free) char *names = NULL;
    size_t size;
    FILE *stream = must(open_memstream(&names, &size));
    for (unsigned i = 0; i < COLLECTIVE_COUNT; i++)
        fprintf(stream, "%s%s", i ? ", " : "", collective_name(i));
    fclose(stream);
    return fail(EXIT_USAGE, "unknown collective \"%s\"; there are %s", name, names);
}

enum exit_code verb_algorithms(const struct options *options)
{
    const char *name = options->operands[0];
    uint32_t collective = 0;
    if (name && read_collective(name, &collective))
        return EXIT_USAGE;

    Pb__AlgorithmQuery query = PB__ALGORITHM_QUERY__INIT;
    query.collectives = name ? 1U << collective : UINT32_MAX;
    Pb__Request request = REQUEST_OF(ALGORITHMS, .algorithms = &query);

    CLEANUP(answer) struct answer answer = {0};
    const enum exit_code code = rpc_call(options->socket, request, ASK_TIMEOUT, &answer);
    if (code)
        return fail(code, "%s", answer.error);
    report_list(algorithm_columns, &answer.reply->algorithms->base, options->json);
    return EXIT_OK;
}

static enum exit_code read_call(const struct options *options, Pb__CallQuery *call)
{
    const char *size = options->operands[1] ?: EXPLAINED_SIZE;

    call->nodes = (uint32_t)options->nodes;
    call->ranks_per_node = (uint32_t)options->ranks_per_node;
    call->node = (uint32_t)options->node;
    call->root = (uint32_t)options->root;
    call->algorithm = (char *)(options->algorithm ?: "");
    if (read_collective(options->operands[0], &call->collective))
        return EXIT_USAGE;
    if (parse_size(size, &call->size) < 0)
        return fail(EXIT_USAGE, "SIZE is a number of bytes such as 8, 64K or 1G, not \"%s\"", size);
    return EXIT_OK;
}

static json_t *encode_explanation(const Pb__Explanation *explanation)
{
    const ProtobufCMessage *whole = &explanation->base;
    json_t *object = report_object(choice_columns, (struct row){&explanation->choice->base, whole});
    json_object_set_new(object, "candidates", report_array(candidate_columns, whole, "candidates"));
    json_object_set_new(object, "steps", report_array(step_columns, whole, "steps"));
    return object;
}

static void print_explanation(const Pb__Explanation *explanation)
{
    const ProtobufCMessage *whole = &explanation->base;
    report_record(choice_columns, (struct row){&explanation->choice->base, whole});
    if (!explanation->n_candidates)
        return;

    puts("\nTimes are for the whole call; rounds, messages and bytes are a node's most for one segment:");
    report_table(candidate_columns, &whole, 1, "candidates");

    if (explanation->choice->segments)
        printf("\nThe agreement (radix %u) comes first. Then node %u's steps for one segment:\n",
               explanation->agreement_radix, explanation->node);
    else
        printf("\nThe agreement is the whole call. Node %u's steps in it:\n", explanation->node);
    report_table(step_columns, &whole, 1, "steps");
    if (explanation->steps_left_out)
        printf("and %u more, left out\n", explanation->steps_left_out);
}

enum exit_code verb_explain(const struct options *options)
{
    Pb__CallQuery call = PB__CALL_QUERY__INIT;
    if (read_call(options, &call))
        return EXIT_USAGE;
    const Pb__Request request = REQUEST_OF(EXPLAIN, .explain = &call);

    CLEANUP(answer) struct answer answer = {0};
    const enum exit_code code = rpc_call(options->socket, request, ASK_TIMEOUT, &answer);
    if (code)
        return fail(code, "%s", answer.error);

    if (options->json)
        report_json(encode_explanation(answer.reply->explain));
    else
        print_explanation(answer.reply->explain);
    return EXIT_OK;
}
