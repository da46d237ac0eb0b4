/* A reference model of the types and ops, computed on integers. It shares no code with the kernels that it
 * checks. Inputs are chosen so that every partial result is exact in the type, so any order of reduction
 * gives the same bits. */
#pragma once

#include "client/include/colld.h"
#include "proto/base/base.h"

enum kind {
    KIND_BITS = 1 << 0,
    KIND_UNSIGNED = 1 << 1,
    KIND_SIGNED = 1 << 2,
    KIND_FLOAT = 1 << 3,
};

struct type {
    const char *name;
    colld_type id;
    enum kind kind;
    size_t bytes;
    int digits; /* every magnitude below 2^digits is exact */
    void (*store)(void *element, int64_t value);
    const char *alias; /* nccl-tests' name, where it differs */
};

struct draw;

struct op {
    const char *name;
    colld_op id;
    unsigned kinds; /* the kinds of type that support it */
    int64_t identity;
    int64_t (*combine)(int64_t left, int64_t right);
    int64_t (*draw)(const struct draw *draw);
    bool divides; /* by the number of ranks, at the end */
};

/* Each ends with an entry that has no name. */
extern const struct type all_types[];
extern const struct op all_ops[];

/* For a collective that only moves data: the result of one input is that input. */
extern const struct op op_none;

/* Returns the input of `rank` for the element numbered `element`. It is pseudo-random, and any rank can
 * compute it. */
int64_t op_input(const struct op *op, const struct type *type, int rank, int ranks, uint64_t element);
