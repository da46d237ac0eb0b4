/* Translates an MPI call's buffers, counts and datatypes into libcolld's arguments. */
#include "client/mpi/offload/translation.h"

#include "client/mpi/base/error.h"

#define REFUSE(translation, class, format, ...) \
    error_new(class, "%s: rank %d " format, collective_name((translation)->call->collective), \
              (translation)->communicator->rank, ##__VA_ARGS__)

/* Neither MPI nor colld can count further. */
#define BYTES_MAX ((MPI_Count)1 << 60)

static bool is_involved(const struct call *call, int rank, enum side side)
{
    const enum who who = collectives[call->collective].sides[side].who;
    return who == WHO_ALL || who == (rank == call->root ? WHO_ROOT : WHO_BUT_ROOT);
}

bool translation_reads_side(const struct call *call, int rank, enum side side)
{
    return collectives[call->collective].reduces ||
           (is_involved(call, rank, side) && call->sides[side].buffer != MPI_IN_PLACE);
}

/* Returns the type of a reduction if that is predefined, and otherwise NULL. */
static const struct datatype *predefined_operand(const struct translation *translation)
{
    return translation->arithmetic.is_derived ? NULL : translation->arithmetic.element;
}

/* An empty block's type does not matter, and may be none. */
static int find_type(const struct translation *translation, MPI_Datatype handle, MPI_Count count,
                     struct datatype *type)
{
    if (count < 0)
        return REFUSE(translation, MPI_ERR_COUNT, "passed the count %lld", (long long)count);
    if (count == 0)
        return MPI_SUCCESS;

    if (predefined_operand(translation))
        *type = *translation->arithmetic.element;
    else if (handle != type->handle || handle == MPI_DATATYPE_NULL)
        if (handle == MPI_DATATYPE_NULL || datatype_describe(handle, count, type) != MPI_SUCCESS)
            return REFUSE(translation, MPI_ERR_TYPE, "passed no valid datatype");

    MPI_Count bytes;
    if (__builtin_mul_overflow(count, type->size, &bytes) ||
        __builtin_mul_overflow(bytes, translation->communicator->size, &bytes) || bytes > BYTES_MAX)
        return REFUSE(translation, MPI_ERR_COUNT, "passed the count %lld, which is too large",
                      (long long)count);
    return MPI_SUCCESS;
}

static const struct datatype no_type = {.handle = MPI_DATATYPE_NULL, .is_dense = true};

static size_t colld_count(const struct translation *translation, MPI_Count count, const struct datatype *type)
{
    if (translation->arithmetic.is_derived)
        return (size_t)(count * type->size / translation->arithmetic.element->size);
    return (size_t)(translation->arithmetic.element ? count : count * type->size);
}

static int open_even(struct translation *translation, struct operand *operand, const struct message *message,
                     int blocks)
{
    struct datatype type = no_type;
    const int code = find_type(translation, message->type, message->count, &type);
    if (code != MPI_SUCCESS)
        return code;

    operand->count = colld_count(translation, message->count, &type);
    if (type.is_dense || !operand->count)
        return MPI_SUCCESS;
    packed_begin(&operand->packed, 1, predefined_operand(translation));
    packed_add(&operand->packed, operand->data, message->count * blocks, &type);
    return packed_allocate(&operand->packed, &operand->data);
}

static MPI_Count displacement_of(const struct call *call, const struct message *message, int index,
                                 const struct datatype *type)
{
    return call_number(call, message->displacements, index) * (message->types ? 1 : type->extent);
}

/* Blocks without displacements lie back to back. */
static int pack_varied(struct translation *translation, struct operand *operand,
                       const struct message *message)
{
    const struct call *call = translation->call;
    const int size = translation->communicator->size;
    struct datatype type = no_type;
    MPI_Count end = 0;

    if (!packed_begin(&operand->packed, size, predefined_operand(translation)))
        return error_out_of_memory();
    for (int i = 0; i < size; i++) {
        if (!operand->counts[i])
            continue;
        const MPI_Count count = call_number(call, message->counts, i);
        find_type(translation, message_type(message, i), count, &type);
        const MPI_Count start = message->displacements ? displacement_of(call, message, i, &type) : end;
        packed_add(&operand->packed, displace(message->buffer, start), count, &type);
        end = start + count * type.extent;
    }
    return packed_allocate(&operand->packed, &operand->data);
}

/* Displacements may be negative, and colld's offsets may not. */
static void place_varied(const struct translation *translation, struct operand *operand,
                         const struct message *message, const struct datatype *type)
{
    const int size = translation->communicator->size;
    MPI_Count lowest = BYTES_MAX;

    operand->offsets = operand->counts + size;
    for (int i = 0; i < size; i++)
        if (operand->counts[i])
            lowest = MIN(lowest, displacement_of(translation->call, message, i, type));
    for (int i = 0; i < size; i++)
        operand->offsets[i] =
            operand->counts[i] ? (size_t)(displacement_of(translation->call, message, i, type) - lowest) : 0;
    if (message->buffer && lowest != BYTES_MAX)
        operand->data = displace(message->buffer, lowest);
}

static bool blocks_ascend(const struct translation *translation, const struct message *message)
{
    const struct call *call = translation->call;
    MPI_Count end = -BYTES_MAX;

    for (int i = 0; message->displacements && i < translation->communicator->size; i++) {
        const MPI_Count count = call_number(call, message->counts, i),
                        start = call_number(call, message->displacements, i);
        if (count && start < end)
            return false;
        end = count ? start + count : end;
    }
    return true;
}

static int open_varied(struct translation *translation, struct operand *operand,
                       const struct message *message)
{
    const struct call *call = translation->call;
    const int size = translation->communicator->size;
    struct datatype type = no_type;
    if (!message->counts || (!message->displacements && !translation->arithmetic.element))
        return REFUSE(translation, MPI_ERR_ARG, "passed NULL for its counts or displacements");

    operand->counts = translation->communicator->table + 2 * (operand - translation->operands) * size;
    for (int i = 0; i < size; i++) {
        const MPI_Count count = call_number(call, message->counts, i);
        const int code = find_type(translation, message_type(message, i), count, &type);
        if (code != MPI_SUCCESS)
            return code;
        operand->counts[i] = colld_count(translation, count, &type);
    }

    /* colld refuses overlapping output blocks. MPI forbids them too, but its implementations do not check. */
    const bool may_overlap =
        operand == &translation->operands[OUTPUT] && !blocks_ascend(translation, message);
    if (message->types || !type.is_dense || may_overlap)
        return pack_varied(translation, operand, message);
    if (message->displacements)
        place_varied(translation, operand, message, &type);
    return MPI_SUCCESS;
}

/* This rank's own block of a message that has one for each rank, and has been opened. */
static struct message own_block(const struct translation *translation, const struct message *message)
{
    const struct call *call = translation->call;
    const int rank = translation->communicator->rank;
    const MPI_Count count = message->counts ? call_number(call, message->counts, rank) : message->count;
    struct datatype type = no_type;

    find_type(translation, message->type, count, &type);
    const MPI_Count start =
        message->counts ? displacement_of(call, message, rank, &type) : rank * count * type.extent;
    return (struct message){
        .buffer = displace(message->buffer, start), .count = count, .type = message->type};
}

static int open_side(struct translation *translation, enum side side, const struct message *message)
{
    const struct collective_info *info = &collectives[translation->call->collective];
    struct operand *operand = &translation->operands[side];
    const struct communicator *communicator = translation->communicator;

    operand->is_given = true;
    operand->data = (void *)message->buffer;
    if (info->sides[side].per_rank)
        return info->varied ? open_varied(translation, operand, message)
                            : open_even(translation, operand, message, communicator->size);
    if (!message->counts)
        return open_even(translation, operand, message, 1);

    struct message own = *message;
    own.count = call_number(translation->call, message->counts, communicator->rank);
    return open_even(translation, operand, &own, 1);
}

/* colld can take the input from the output, unless that has been replaced by a packed one. */
static int open_in_place(struct translation *translation)
{
    const struct call *call = translation->call;
    const struct collective_info *info = &collectives[call->collective];
    struct operand *input = &translation->operands[INPUT], *output = &translation->operands[OUTPUT];
    struct message message = call->sides[OUTPUT];
    int code = MPI_SUCCESS;

    if (info->reduces && (output->is_given || info->family == FAMILY_SCAN)) {
        code = open_side(translation, INPUT, &message);
    } else if (output->packed.memory && info->sides[OUTPUT].per_rank) {
        message = info->sides[INPUT].per_rank ? message : own_block(translation, &message);
        return open_side(translation, INPUT, &message);
    }
    if (!input->packed.memory && !(input->is_given && output->packed.memory))
        input->data = COLLD_IN_PLACE;
    return code;
}

static int open_sides(struct translation *translation)
{
    const struct call *call = translation->call;
    const int rank = translation->communicator->rank;
    int code = MPI_SUCCESS;

    if (call->sides[OUTPUT].buffer == MPI_IN_PLACE)
        translation->operands[OUTPUT].data = COLLD_IN_PLACE;
    else if (is_involved(call, rank, OUTPUT))
        code = open_side(translation, OUTPUT, &call->sides[OUTPUT]);
    if (code != MPI_SUCCESS || !is_involved(call, rank, INPUT))
        return code;
    return call->sides[INPUT].buffer == MPI_IN_PLACE ? open_in_place(translation)
                                                     : open_side(translation, INPUT, &call->sides[INPUT]);
}

int translation_open(struct translation *translation, const struct call *call,
                     const struct communicator *communicator, struct arithmetic arithmetic)
{
    struct operand *input = &translation->operands[INPUT], *output = &translation->operands[OUTPUT];

    translation->call = call;
    translation->communicator = communicator;
    translation->arithmetic = arithmetic;
    for (enum side side = INPUT; side < SIDES; side++) {
        struct operand *operand = &translation->operands[side];
        operand->is_given = false;
        operand->data = (void *)call->sides[side].buffer;
        operand->count = 0;
        operand->counts = operand->offsets = NULL;
        packed_clear(&operand->packed);
    }

    const int code = open_sides(translation);
    if (code != MPI_SUCCESS)
        return code;
    if (input->is_given && output->is_given && input->count != output->count &&
        !collectives[call->collective].varied)
        return REFUSE(translation, MPI_ERR_TRUNCATE, "sends blocks of %zu bytes, but expects blocks of %zu",
                      input->count, output->count);
    if (!input->is_given && !output->is_given && call->collective != COLLECTIVE_BARRIER)
        return REFUSE(translation, MPI_ERR_BUFFER, "passed MPI_IN_PLACE where it must pass a buffer");
    return input->packed.memory ? packed_pack(&input->packed) : MPI_SUCCESS;
}

int translation_close(struct translation *translation, int code)
{
    struct packed *input = &translation->operands[INPUT].packed,
                  *output = &translation->operands[OUTPUT].packed;

    if (code == MPI_SUCCESS && output->memory)
        code = packed_unpack(output);
    if (input->pieces)
        packed_close(input);
    if (output->pieces)
        packed_close(output);
    return code;
}
