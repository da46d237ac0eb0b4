/* Parses colld-bench's command line. */
#include "client/bench/options.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "client/bench/usage.h"
#include "proto/base/quantity.h"

static const char usage[] =
    "Usage: colld-bench COLLECTIVE [OPTION]...\n"
    "Times and checks a collective. Start one for each rank: collctl run -n 4 -- colld-bench allreduce\n"
    "\n"
    "  -b, --minbytes SIZE       the first size (8)\n"
    "  -e, --maxbytes SIZE       the last size (32M)\n"
    "  -f, --stepfactor N        multiply each size by this (2)\n"
    "  -i, --stepbytes SIZE      add this to each size instead\n"
    "      --sizes SIZE,...      exactly these sizes instead\n"
    "  -d, --datatype TYPE|all   (float32)\n"
    "  -o, --op OP|all           (sum)\n"
    "  -r, --root RANK|all       or rotate, for the next rank in each call (0)\n"
    "  -n, --iters N             timed calls (20)\n"
    "      --time DURATION       as many timed calls as fit in this instead\n"
    "  -w, --warmup_iters N      calls before those (5)\n"
    "  -c, --check N             checked calls after those (1)\n"
    "      --buffers KIND        shared, from colld_alloc, or heap (shared)\n"
    "      --placement WHERE     out of place, in place or both: out, in, both (both)\n"
    "      --overlap DURATION    post, compute for this long, wait; report the time added\n"
    "      --persistent          prepare each call once, and time its starts\n"
    "      --json                print JSON\n"
    "  -h, --help\n"
    "      --version\n";

enum {
    OPTION_SIZES = UCHAR_MAX + 1,
    OPTION_TIME,
    OPTION_BUFFERS,
    OPTION_PLACEMENT,
    OPTION_OVERLAP,
    OPTION_PERSISTENT,
    OPTION_JSON,
    OPTION_VERSION,
};

static const char short_options[] = ":b:e:f:i:d:o:r:n:w:c:g:t:h";
static const struct option long_options[] = {
    {"minbytes", required_argument, NULL, 'b'},
    {"maxbytes", required_argument, NULL, 'e'},
    {"stepfactor", required_argument, NULL, 'f'},
    {"stepbytes", required_argument, NULL, 'i'},
    {"sizes", required_argument, NULL, OPTION_SIZES},
    {"datatype", required_argument, NULL, 'd'},
    {"op", required_argument, NULL, 'o'},
    {"root", required_argument, NULL, 'r'},
    {"iters", required_argument, NULL, 'n'},
    {"time", required_argument, NULL, OPTION_TIME},
    {"warmup_iters", required_argument, NULL, 'w'},
    {"check", required_argument, NULL, 'c'},
    {"ngpus", required_argument, NULL, 'g'},
    {"nthreads", required_argument, NULL, 't'},
    {"buffers", required_argument, NULL, OPTION_BUFFERS},
    {"placement", required_argument, NULL, OPTION_PLACEMENT},
    {"overlap", required_argument, NULL, OPTION_OVERLAP},
    {"persistent", no_argument, NULL, OPTION_PERSISTENT},
    {"json", no_argument, NULL, OPTION_JSON},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {0},
};

#define UNSET SIZE_MAX

/* The sizes, as the flags describe them. */
struct sweep {
    size_t first, last; /* or UNSET */
    size_t factor, step; /* the step counts only when the factor is 1 */
    char *list;
};

static _Noreturn void refuse(const char *text, const char *expected)
{
    usage_error("\"%s\" is not %s; see --help", text, expected);
}

static size_t size_from(const char *text)
{
    uint64_t bytes;
    if (parse_size(text, &bytes) < 0)
        refuse(text, "a size, such as 4096 or 64K");
    return bytes;
}

static int64_t duration_from(const char *text)
{
    int64_t span;
    if (parse_duration(text, &span) < 0)
        refuse(text, "a duration, such as 200ms");
    return span;
}

static long integer_from(const char *text, long low, long high)
{
    long value;
    if (parse_integer(text, low, high, &value) < 0)
        usage_error("\"%s\" is not a whole number from %ld to %ld; see --help", text, low, high);
    return value;
}

static bool is(const char *text, const char *word)
{
    return word && strcmp(text, word) == 0;
}

static const struct collective *collective_from(const char *text)
{
    for (const struct collective *collective = all_collectives; collective->name; collective++)
        if (is(text, collective->name))
            return collective;
    refuse(text, "a collective");
}

static const struct type *type_from(const char *text)
{
    for (const struct type *type = all_types; type->name; type++)
        if ((is(text, type->name) || is(text, type->alias)) && backend_has_type(type->id))
            return type;
    refuse(text, "a type");
}

static const struct op *op_from(const char *text)
{
    for (const struct op *op = all_ops; op->name; op++)
        if (is(text, op->name) && backend_has_op(op->id))
            return op;
    refuse(text, "an op");
}

static long root_from(const char *text)
{
    if (is(text, "all"))
        return ALL_ROOTS;
    return is(text, "rotate") ? ROTATING_ROOT : integer_from(text, 0, INT_MAX);
}

static void set_buffers(struct options *options, const char *text)
{
    if (!is(text, "heap") && !is(text, "shared"))
        refuse(text, "heap or shared");
    options->heap = is(text, "heap");
}

static void set_placement(struct options *options, const char *text)
{
    if (!is(text, "out") && !is(text, "in") && !is(text, "both"))
        refuse(text, "out, in or both");
    options->first_placement = is(text, "in") ? IN_PLACE : OUT_OF_PLACE;
    options->last_placement = is(text, "out") ? OUT_OF_PLACE : IN_PLACE;
}

static void print_help(void)
{
    printf("%s\nCollectives:", usage);
    for (const struct collective *collective = all_collectives; collective->name; collective++)
        printf(" %s", collective->name);
    printf("\nTypes:");
    for (const struct type *type = all_types; type->name; type++)
        if (backend_has_type(type->id))
            printf(" %s", type->name);
    printf("\nOps:");
    for (const struct op *op = all_ops; op->name; op++)
        if (backend_has_op(op->id))
            printf(" %s", op->name);
    printf("\n");
}

static void apply(struct options *options, struct sweep *sweep, int option, char *text)
{
    switch (option) {
    case 'b':
        sweep->first = size_from(text);
        break;
    case 'e':
        sweep->last = size_from(text);
        break;
    case 'f':
        sweep->factor = integer_from(text, 1, INT_MAX);
        break;
    case 'i':
        sweep->step = size_from(text);
        sweep->factor = 1;
        break;
    case OPTION_SIZES:
        sweep->list = text;
        break;
    case 'd':
        options->type = is(text, "all") ? NULL : type_from(text);
        break;
    case 'o':
        options->op = is(text, "all") ? NULL : op_from(text);
        break;
    case 'r':
        options->root = root_from(text);
        break;
    case 'n':
        options->effort.iterations = integer_from(text, 1, ITERATIONS_MAX);
        break;
    case OPTION_TIME:
        options->effort.budget = duration_from(text);
        break;
    case 'w':
        options->effort.warmups = integer_from(text, 0, ITERATIONS_MAX);
        break;
    case 'c':
        options->effort.checks = integer_from(text, 0, ITERATIONS_MAX);
        break;
    case 'g': /* nccl-tests' usual "-g 1 -t 1" means one rank to a process, as here */
    case 't':
        integer_from(text, 1, 1);
        break;
    case OPTION_BUFFERS:
        set_buffers(options, text);
        break;
    case OPTION_PLACEMENT:
        set_placement(options, text);
        break;
    case OPTION_OVERLAP:
        options->overlap = true;
        options->work = duration_from(text);
        break;
    case OPTION_PERSISTENT:
        options->persistent = true;
        break;
    case OPTION_JSON:
        options->json = true;
        break;
    case 'h':
        print_help();
        exit(EXIT_SUCCESS);
    case OPTION_VERSION:
        puts("colld-bench " COLLD_VERSION);
        exit(EXIT_SUCCESS);
    }
}

static void add_size(struct options *options, size_t bytes)
{
    if (options->size_count == SIZES_MAX)
        usage_error("that makes more than %d sizes; take longer steps", SIZES_MAX);
    options->sizes[options->size_count++] = bytes;
}

static size_t size_after(const struct sweep *sweep, size_t bytes)
{
    if (sweep->factor == 1)
        return bytes + sweep->step;
    return bytes > SIZE_MAX / sweep->factor ? SIZE_MAX : MAX(1, bytes * sweep->factor);
}

static void add_range(struct options *options, const struct sweep *sweep)
{
    const size_t first = sweep->first != UNSET ? sweep->first : MIN(8, sweep->last);
    const size_t last = sweep->last != UNSET ? sweep->last : MAX(32 * MIB, first);
    if (first > last)
        usage_error("the first size, %zu, is larger than the last, %zu", first, last);

    for (size_t bytes = first; bytes <= last; bytes = size_after(sweep, bytes))
        add_size(options, bytes);
}

static void add_sizes(struct options *options, struct sweep *sweep)
{
    if (options->collective->traits & NO_DATA)
        add_size(options, 0);
    else if (!sweep->list)
        add_range(options, sweep);
    else
        while (sweep->list)
            add_size(options, size_from(strsep(&sweep->list, ",")));
}

/* Replaces getopt's own message, which every rank would print. `word` is the last argument that getopt
 * finished, so it is not the bad one if that is in the middle of a cluster of short options. */
static _Noreturn void refuse_option(int complaint, const char *word)
{
    if (complaint == ':')
        usage_error("%s needs a value; see --help", word);
    if (optopt > 0 && optopt <= UCHAR_MAX && !strchr(short_options, optopt))
        usage_error("\"-%c\" is not an option; see --help", optopt);
    refuse(word, "an option");
}

/* Drops what the collective has no use for, and refuses what cannot be run. */
static void reconcile(struct options *options)
{
    const struct collective *collective = options->collective;
    if (collective->traits & NO_DATA)
        options->type = type_from("byte");
    if (!(collective->traits & REDUCES))
        options->op = &op_none;
    if (!(collective->traits & ROOTED))
        options->root = 0;

    if (options->type && options->op && !(options->op->kinds & options->type->kind))
        usage_error("%s has no %s; choose another op with -o", options->type->name, options->op->name);
    if (options->op && !collective_can_check(collective, options->op))
        usage_error("%s cannot be checked with %s; choose another op with -o", collective->name,
                    options->op->name);
    if (options->persistent && !backend_plans)
        usage_error("calls through %s cannot be persistent", backend_name);
}

void options_parse(struct options *options, int argc, char **argv)
{
    struct sweep sweep = {.first = UNSET, .last = UNSET, .factor = 2, .step = MIB};
    *options = (struct options){
        .type = type_from("float32"),
        .op = op_from("sum"),
        .last_placement = IN_PLACE,
        .effort = {.warmups = 5, .iterations = 20, .checks = 1},
    };

    for (int option; (option = getopt_long(argc, argv, short_options, long_options, NULL)) != -1;) {
        if (option == '?' || option == ':')
            refuse_option(option, argv[optind - 1]);
        apply(options, &sweep, option, optarg);
    }
    if (optind != argc - 1)
        usage_error("name one collective, such as allreduce; see --help");

    options->collective = collective_from(argv[optind]);
    reconcile(options);
    add_sizes(options, &sweep);
}
