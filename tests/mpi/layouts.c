/* The datatypes that the random calls choose from. */
#include "layouts.h"

#define INT_BYTES ((MPI_Aint)sizeof(int))

static struct layout derived(MPI_Datatype type, struct layout layout)
{
    MPI_Type_commit(&type);
    layout.type = type;
    layout.derived = true;
    return layout;
}

#define MAP(count, stride, ...) \
    (struct layout) \
    { \
        .ints = count, .extent = stride, .offsets = { __VA_ARGS__ } \
    }

struct layout layout_plain(void)
{
    return (struct layout){.type = MPI_INT, .ints = 1, .extent = 1};
}

struct layout layout_draw(uint64_t *state)
{
    MPI_Datatype type, inner;
    switch (draw(state, 18)) {
    case 0:
        return (struct layout){.type = MPI_2INT, .ints = 2, .extent = 2, .offsets = {0, 1}};
    case 1:
        MPI_Type_dup(MPI_INT, &type);
        return derived(type, MAP(1, 1, 0));
    case 2:
        MPI_Type_contiguous(3, MPI_INT, &type);
        return derived(type, MAP(3, 3, 0, 1, 2));
    case 3:
        MPI_Type_vector(2, 3, 4, MPI_INT, &type);
        return derived(type, MAP(6, 7, 0, 1, 2, 4, 5, 6));
    case 4:
        MPI_Type_vector(3, 1, -2, MPI_INT, &type);
        return derived(type, MAP(3, 5, 0, -2, -4));
    case 5: /* Without a gap, but out of order. */
        MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){2 * INT_BYTES, 0},
                               (MPI_Datatype[]){MPI_INT, MPI_2INT}, &type);
        return derived(type, MAP(3, 3, 2, 0, 1));
    case 6: /* The same. */
        MPI_Type_vector(2, 1, -1, MPI_INT, &type);
        return derived(type, MAP(2, 2, 0, -1));
    case 7:
        MPI_Type_create_resized(MPI_INT, -INT_BYTES, 3 * INT_BYTES, &type);
        return derived(type, MAP(1, 3, 0));
    case 8:
        MPI_Type_create_resized(MPI_INT, 0, -INT_BYTES, &type);
        return derived(type, MAP(1, -1, 0));
    case 9: /* Dense, but away from its origin. */
        MPI_Type_indexed(1, (int[]){2}, (int[]){5}, MPI_INT, &type);
        return derived(type, MAP(2, 2, 5, 6));
    case 10:
        MPI_Type_create_hindexed(2, (int[]){2, 1}, (MPI_Aint[]){-3 * INT_BYTES, INT_BYTES}, MPI_INT, &type);
        return derived(type, MAP(3, 5, -3, -2, 1));
    case 11:
        MPI_Type_create_subarray(2, (int[]){3, 4}, (int[]){2, 3}, (int[]){1, 1}, MPI_ORDER_C, MPI_INT, &type);
        return derived(type, MAP(6, 12, 5, 6, 7, 9, 10, 11));
    case 12: /* Its size equals its extent, yet its elements interleave. */
        MPI_Type_vector(2, 1, 3, MPI_INT, &inner);
        MPI_Type_create_resized(inner, 0, 2 * INT_BYTES, &type);
        MPI_Type_free(&inner);
        return derived(type, MAP(2, 2, 0, 3));
    case 13:
        MPI_Type_create_resized(MPI_INT, 0, 2 * INT_BYTES, &inner);
        MPI_Type_contiguous(3, inner, &type);
        MPI_Type_free(&inner);
        return derived(type, MAP(3, 6, 0, 2, 4));
    default:
        return layout_plain();
    }
}

void layout_anchor(struct layout *layout, const int *base)
{
    MPI_Aint address, lower, extent;
    MPI_Datatype placed, type;
    MPI_Get_address(base, &address);
    MPI_Type_get_extent(layout->type, &lower, &extent);
    MPI_Type_create_hindexed_block(1, 1, &address, layout->type, &placed);
    MPI_Type_create_resized(placed, address + lower, extent, &type);
    MPI_Type_free(&placed);
    layout_free(layout);
    *layout = derived(type, *layout);
}

void layout_free(struct layout *layout)
{
    if (layout->derived)
        MPI_Type_free(&layout->type);
    layout->derived = false;
}
