/* Compares ranks' signatures, and describes a mismatch. */
#include "proto/shm/sig_check.h"

#include <inttypes.h>
#include <stdio.h>

static bool is_faulty(const struct sig_sample *sample)
{
    return sample->signature.fault != FAULT_NONE;
}

static bool is_more_common(const struct sig_sample *a, const struct sig_sample *b)
{
    if (is_faulty(a) != is_faulty(b))
        return is_faulty(b);
    return a->votes != b->votes ? a->votes > b->votes : a->rank < b->rank;
}

/* Merges `sample` into `kept` and returns true, if `kept` is empty or has the same signature. */
static bool merge_if_same(struct sig_sample *kept, const struct sig_sample *sample)
{
    if (kept->votes && !signature_equal(&kept->signature, &sample->signature))
        return false;

    const uint32_t votes = kept->votes + sample->votes;
    if (!kept->votes || sample->rank < kept->rank)
        *kept = *sample;
    kept->votes = votes;
    return true;
}

void sig_check_add(struct sig_check *check, const struct sig_sample *sample)
{
    if (!sample->votes || merge_if_same(&check->common, sample))
        return;

    /* A third signature is kept only if it has a fault, which is the most useful thing to report. */
    if (!merge_if_same(&check->odd, sample) && is_faulty(sample) && !is_faulty(&check->odd))
        check->odd = *sample;

    if (is_more_common(&check->odd, &check->common))
        *check = (struct sig_check){.common = check->odd, .odd = check->common};
}

void sig_check_merge(struct sig_check *check, const struct sig_check *other)
{
    sig_check_add(check, &other->common);
    sig_check_add(check, &other->odd);
}

#define SAY(...) snprintf(text, size, __VA_ARGS__)

static int describe_fault(const struct signature *odd, uint32_t group_size, char *text, size_t size)
{
    const char *type = type_name(odd->type);

    switch (odd->fault) {
    case FAULT_TYPE:
        return SAY("passed type %d, which is no colld_type", (int)odd->count);
    case FAULT_OP:
        return SAY("passed op %d, which is no colld_op", (int)odd->count);
    case FAULT_OP_FOR_TYPE:
        return SAY("passed op %s, which type %s does not have%s", op_name(odd->op), type,
                   odd->op >= OP_MINLOC ? "; it needs a pair of value and index, such as COLLD_FLOAT64_INT"
                                        : "");
    case FAULT_ROOT:
        return SAY("passed root %d, which is not from 0 to %u", odd->root, group_size - 1);
    case FAULT_COUNT:
        return SAY("passed %" PRIu64 " %s, which takes a buffer past the limit of 1 TiB", odd->count, type);
    case FAULT_NULL_INPUT:
    case FAULT_NULL_OUTPUT:
        return SAY("passed a NULL %s for %" PRIu64 " %s", odd->fault == FAULT_NULL_INPUT ? "input" : "output",
                   odd->count, type);
    case FAULT_NULL_INPUT_COUNTS:
    case FAULT_NULL_OUTPUT_COUNTS:
        return SAY("passed NULL for the counts of its %s",
                   odd->fault == FAULT_NULL_INPUT_COUNTS ? "input" : "output");
    case FAULT_OFFSET:
        return SAY("passed an offset that is negative, or takes a buffer past the limit of 1 TiB");
    case FAULT_BLOCKS_OVERLAP:
        return SAY("passed offsets at which blocks of its output overlap");
    case FAULT_INPUT_IN_PLACE:
    case FAULT_OUTPUT_IN_PLACE:
        return SAY("passed COLLD_IN_PLACE as its %s, which must be a buffer on this rank",
                   odd->fault == FAULT_INPUT_IN_PLACE ? "input" : "output");
    case FAULT_INPUT_OVERRUN:
    case FAULT_OUTPUT_OVERRUN:
        return SAY("passed an %s that spans %" PRIu64 " %s and overruns its colld_alloc memory, or was freed",
                   odd->fault == FAULT_INPUT_OVERRUN ? "input" : "output", odd->count, type);
    case FAULT_OVERLAP:
        return SAY(
            "passed an input and an output that overlap, other than as COLLD_IN_PLACE would have them");
    case FAULT_RESOURCES:
        return SAY("could not share its buffers with its daemon");
    case FAULT_GPU:
        return SAY("could not use its GPU");
    case FAULT_FORFEIT:
        return SAY("could not make the call, and its own error says why");
    default:
        return SAY("posted a call that cannot be read");
    }
}

#define CUSTOM "a user-defined op or a type that colld lacks"

static const char *qualifier_of(const struct signature *signature)
{
    return signature_is_custom(signature) ? " with " CUSTOM : "";
}

static int describe_difference(const struct signature *odd, const struct signature *common, uint32_t rank,
                               char *text, size_t size)
{
    if (strcmp(signature_name(odd), signature_name(common)) != 0)
        return SAY("called %s%s, where rank %u called %s%s", signature_name(odd), qualifier_of(odd), rank,
                   signature_name(common), qualifier_of(common));
    if (signature_is_custom(odd) && !signature_is_custom(common))
        return SAY("passed " CUSTOM ", where rank %u passed %s of %s", rank, op_name(common->op),
                   type_name(common->type));
    if (signature_is_custom(common) && !signature_is_custom(odd))
        return SAY("passed %s of %s, where rank %u passed " CUSTOM, op_name(odd->op), type_name(odd->type),
                   rank);
    if (signature_equal(odd, common))
        return SAY("is out of step with rank %u: one did not block, or has left an earlier one unmatched",
                   rank);
    if (odd->type != common->type && !odd->count && !common->count)
        return SAY("passed type %s, where rank %u passed %s", type_name(odd->type), rank,
                   type_name(common->type));
    if (odd->type != common->type)
        return SAY("passed %" PRIu64 " %s, where rank %u passed %" PRIu64 " %s", odd->count,
                   type_name(odd->type), rank, common->count, type_name(common->type));
    if (odd->count != common->count)
        return SAY("passed %" PRIu64 " %s, where rank %u passed %" PRIu64, odd->count, type_name(odd->type),
                   rank, common->count);
    if (odd->op != common->op)
        return SAY("passed op %s, where rank %u passed %s", op_name(odd->op), rank, op_name(common->op));
    return SAY("passed root %d, where rank %u passed root %d", odd->root, rank, common->root);
}

/* Appends what a rank with valid arguments passed instead, where there is such a value. */
static int describe_contrast(enum fault fault, const struct sig_sample *common, char *text, size_t size)
{
    const struct signature *valid = &common->signature;

    switch (fault) {
    case FAULT_TYPE:
    case FAULT_COUNT:
        if (!valid->count)
            return 0;
        return SAY(", where rank %u passed %" PRIu64 " %s", common->rank, valid->count,
                   type_name(valid->type));
    case FAULT_OP:
    case FAULT_OP_FOR_TYPE:
        return SAY(", where rank %u passed %s of %s", common->rank, op_name(valid->op),
                   type_name(valid->type));
    case FAULT_ROOT:
        return SAY(", where rank %u passed root %d", common->rank, valid->root);
    default:
        return 0;
    }
}

void pair_describe_mismatch(const struct sig_check *check, const char *receiver, char *text, size_t size)
{
    const struct signature *sent = &check->odd.signature;
    const bool own = check->odd.rank == check->common.rank;
    SAY("sends %" PRIu64 " %s to %s, %s expects %" PRIu64, sent->count, type_name(sent->type),
        own ? "itself" : receiver, own ? "but" : "which", check->common.signature.count);
}

void signature_describe_mismatch(const struct signature *odd, const struct sig_sample *common,
                                 uint32_t group_size, char *text, size_t size)
{
    if (odd->fault == FAULT_NONE) {
        const struct signature own = signature_shown(*odd), other = signature_shown(common->signature);
        describe_difference(&own, &other, common->rank, text, size);
        return;
    }

    const size_t length = (size_t)describe_fault(odd, group_size, text, size);
    if (common && length < size)
        describe_contrast(odd->fault, common, text + length, size - length);
}
