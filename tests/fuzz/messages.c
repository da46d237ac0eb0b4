/* Makes and changes protobuf messages as the input says.
 * NOLINTBEGIN(misc-no-recursion): messages nest, and the input's end leaves every further one empty. */
#include "tests/fuzz/messages.h"

#include <stdalign.h>
#include <string.h>
#include <utlist.h>

#include "daemon/algorithms/algorithms.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/names.h"

#define LIST_MAX 4
#define TEXT_BYTES_MAX 1100

typedef ProtobufCFieldDescriptor field_type;

static struct allocation {
    struct allocation *next;
    alignas(max_align_t) char bytes[];
} * allocations;

static void *allocate(UNUSED void *context, size_t size)
{
    struct allocation *allocation = calloc(1, sizeof(*allocation) + size);
    REQUIRE(allocation);
    LL_PREPEND(allocations, allocation);
    return allocation->bytes;
}

static void keep(UNUSED void *context, UNUSED void *memory)
{
}

void messages_forget(void)
{
    struct allocation *all = TAKE(allocations), *allocation, *next;
    LL_FOREACH_SAFE(all, allocation, next)
        free(allocation);
}

static const char *draw_algorithm(void)
{
    size_t count = 0;
    while (algorithms[count])
        count++;
    return algorithms[input_below(count)]->name;
}

/* The text is usually one that is meaningful in this field. */
static const char *draw_text(const field_type *field)
{
    if (!input_one_in(4)) {
        if (strcmp(field->name, "algorithm") == 0)
            return input_one_in(2) ? draw_algorithm() : "";
        if (strcmp(field->name, "host") == 0)
            return input_one_in(4) ? SECOND_RAIL_HOST : NODE_HOST;
        return strstr(field->name, "node") || field->label == PROTOBUF_C_LABEL_REPEATED
                   ? INPUT_AMONG(node_names)
                   : INPUT_AMONG(group_names);
    }

    char *text = allocate(NULL, TEXT_BYTES_MAX + 1);
    if (input_one_in(2))
        memset(text, 'x', input_below(TEXT_BYTES_MAX + 1));
    input_bytes(text, 8);
    return text;
}

static size_t value_bytes(const field_type *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(uint64_t);
    default:
        return sizeof(uint32_t);
    }
}

static void draw_value(const field_type *field, void *value)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        *(void **)value = message_draw(field->descriptor);
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        *(const char **)value = draw_text(field);
    } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
        uint8_t *bytes = allocate(NULL, 32);
        *(ProtobufCBinaryData *)value = (ProtobufCBinaryData){input_bytes(bytes, 32), bytes};
    } else {
        const uint64_t number = field->type == PROTOBUF_C_TYPE_BOOL ? input_one_in(3) : input_number();
        memcpy(value, &number, value_bytes(field));
    }
}

static void *value_of(void *message, const field_type *field)
{
    return (char *)message + field->offset;
}

/* The length of a list, or the field that a oneof has. */
static void *quantifier_of(void *message, const field_type *field)
{
    return (char *)message + field->quantifier_offset;
}

static bool is_choice(const field_type *field)
{
    return field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
}

static void draw_field(void *message, const field_type *field)
{
    void *value = value_of(message, field);

    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        const size_t count = *(size_t *)quantifier_of(message, field) = input_below(LIST_MAX);
        char *list = *(char **)value = allocate(NULL, count * value_bytes(field));
        for (size_t i = 0; i < count; i++)
            draw_value(field, list + i * value_bytes(field));
    } else if (is_choice(field)) {
        *(uint32_t *)quantifier_of(message, field) = field->id;
        draw_value(field, value);
    } else if (field->type == PROTOBUF_C_TYPE_MESSAGE && input_below(4) == 0) {
        *(void **)value = NULL;
    } else {
        draw_value(field, value);
    }
}

void *message_draw(const ProtobufCMessageDescriptor *type)
{
    void *message = allocate(NULL, type->sizeof_message);
    uint32_t choices = 0;

    protobuf_c_message_init(type, message);
    for (unsigned i = 0; i < type->n_fields; i++)
        choices += is_choice(&type->fields[i]);
    uint32_t chosen = choices ? input_below(choices + 1) : 0;
    for (unsigned i = 0; i < type->n_fields; i++)
        if (!is_choice(&type->fields[i]) || chosen-- == 0)
            draw_field(message, &type->fields[i]);
    return message;
}

static void edit_value(const field_type *field, void *value)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        message_edit(*(void **)value);
    else
        draw_value(field, value);
}

/* Changes an element, drops it, or repeats it at the end. */
static void edit_list(void *message, const field_type *field)
{
    size_t *count = quantifier_of(message, field);
    char **list = value_of(message, field);
    const size_t bytes = value_bytes(field);
    char *element = *list + input_below(*count) * bytes;

    if (!input_one_in(3)) {
        edit_value(field, element);
    } else if (input_one_in(2)) {
        memmove(element, *list + --*count * bytes, bytes);
    } else {
        *list = memcpy(allocate(NULL, (*count + 1) * bytes), *list, *count * bytes);
        memcpy(*list + (*count)++ * bytes, element, bytes);
    }
}

/* A oneof keeps its kind, if it has one. */
void message_edit(void *message)
{
    const ProtobufCMessageDescriptor *type = ((ProtobufCMessage *)message)->descriptor;
    const field_type *field = type->n_fields ? &type->fields[input_below(type->n_fields)] : NULL;
    if (field && is_choice(field) && *(uint32_t *)quantifier_of(message, field))
        field = protobuf_c_message_descriptor_get_field(type, *(uint32_t *)quantifier_of(message, field));
    if (!field)
        return;

    void *value = value_of(message, field);
    const bool listed = field->label == PROTOBUF_C_LABEL_REPEATED;
    if (listed && *(size_t *)quantifier_of(message, field))
        edit_list(message, field);
    else if (!listed && field->type == PROTOBUF_C_TYPE_MESSAGE && *(void **)value && !input_one_in(8))
        edit_value(field, value);
    else
        draw_field(message, field);
}

void *message_unpack(const ProtobufCMessageDescriptor *type, const void *bytes, size_t size)
{
    return protobuf_c_message_unpack(type, &(ProtobufCAllocator){allocate, keep, NULL}, size, bytes);
}

ProtobufCBinaryData message_pack(const void *message)
{
    uint8_t *bytes = allocate(NULL, protobuf_c_message_get_packed_size(message));
    return (ProtobufCBinaryData){protobuf_c_message_pack(message, bytes), bytes};
}
/* NOLINTEND(misc-no-recursion) */
