/* Datatypes made of ints, each with its type map worked out apart from MPI. */
#pragma once

#include "behaviours.h"

/* Every layout's count of ints divides this. */
#define LAYOUT_INTS_MAX 6
/* No layout's extent or offset is further from 0. */
#define LAYOUT_REACH 12

/* Measured in ints. */
struct layout {
    MPI_Datatype type;
    int ints, extent, offsets[LAYOUT_INTS_MAX];
    bool derived;
};

struct layout layout_plain(void);
struct layout layout_draw(uint64_t *state);
/* Makes the type describe, from MPI_BOTTOM, what it described from `base`. */
void layout_anchor(struct layout *layout, const int *base);
void layout_free(struct layout *layout);

/* Where the int of that index lies in an array of the layout. */
static inline long layout_place(const struct layout *layout, int index)
{
    return (long)(index / layout->ints) * layout->extent + layout->offsets[index % layout->ints];
}
