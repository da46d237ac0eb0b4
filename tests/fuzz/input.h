/* The fuzzer's bytes, read as a series of choices. Past their end, every choice is 0. */
#pragma once

#include "proto/base/base.h"

/* Each target defines this, and libFuzzer calls it. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

void input_open(const uint8_t *bytes, size_t size);

/* From 0 to `count` - 1. */
uint32_t input_below(size_t count);
#define INPUT_AMONG(array) ((array)[input_below(LENGTH(array))])

/* True about one time in `count`. */
bool input_one_in(uint32_t count);

/* Returns any number. Small ones are likeliest, because handles, tickets and generations are small here.
 * Boundary values come next. */
uint64_t input_number(void);

/* Fills up to `size` bytes, and returns how many. */
size_t input_bytes(void *bytes, size_t size);

/* Changes a word of 1, 4 or 8 bytes, if one fits. It gets a new value or a small offset. */
void input_scribble(void *bytes, size_t size);

/* Runs the operations that the input chooses, until the input ends. */
typedef void operation(void);
void input_run(operation *const *operations, size_t count);

/* Ends the process with a finding. */
PRINTF(1) __attribute__((noreturn)) void finding(const char *format, ...);
#define REQUIRE(condition) ((condition) ? (void)0 : finding("%s:%d: %s", __FILE__, __LINE__, #condition))
