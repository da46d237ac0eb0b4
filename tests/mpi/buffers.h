/* One buffer of a random call: its arguments for MPI, and an image of what it should hold afterwards. */
#pragma once

#include "layouts.h"
#include "tests/gpu/gpu.h"

/* Whether most buffers are on a GPU. */
extern bool buffers_use_gpu;

enum spacing {
    BACK_TO_BACK,
    DISPLACED, /* as in a v form */
    EACH_ITS_OWN, /* as in a w form */
};

struct buffer {
    /* Arguments. The arrays point into `narrow`, or into `wide` for a _c form. */
    void *pointer;
    int count;
    MPI_Datatype type, types[RANKS_MAX];
    const void *counts, *displacements;
    struct {
        int counts[RANKS_MAX], displacements[RANKS_MAX];
    } narrow;
    struct {
        MPI_Count counts[RANKS_MAX];
        MPI_Aint displacements[RANKS_MAX];
    } wide;

    int blocks;
    struct layout layouts[RANKS_MAX];
    long starts[RANKS_MAX], origin, length; /* in ints */
    int *memory, *image;
    bool allocated;
    int *device; /* if set, the call gets this copy of `memory` */
    enum memory_kind kind;
};

struct buffer_shape {
    int blocks, ints[RANKS_MAX];
    enum spacing spacing;
    bool plain, wide;
};

/* With no blocks, the arguments are junk that MPI must ignore. */
void buffer_draw(struct buffer *buffer, const struct buffer_shape *shape, uint64_t *state);
/* Stores an input value, which the call must not change. */
void buffer_put(struct buffer *buffer, int block, int index, int value);
/* These go before and after the call. They do nothing unless the buffer is on a GPU. */
void buffer_upload(struct buffer *buffer);
void buffer_download(struct buffer *buffer);
void buffer_expect(struct buffer *buffer, int block, int index, int value);
/* Excludes an int that MPI leaves undefined from the check. Call this after the MPI call. */
void buffer_ignore(struct buffer *buffer, int block, int index);
void buffer_free_types(struct buffer *buffer);
/* Compares every int in and around the blocks, then frees them. */
void buffer_check(struct buffer *buffer);
