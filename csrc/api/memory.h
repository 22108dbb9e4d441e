/* What a launch has written of each buffer, and the reads of anything else. */
#pragma once
#include "analysis.h"

typedef struct tc_memory tc_memory;

/* What an operand does. An add reads its box before it writes it. */
typedef enum {
    TC_EFFECT_NONE,
    TC_EFFECT_READ,
    TC_EFFECT_READ_SOME, /* of its tensor, so any written element will do */
    TC_EFFECT_UNCHECKED_READ,
    TC_EFFECT_WRITE,
    TC_EFFECT_WRITE_ALL,
    TC_EFFECT_ADD,
    TC_EFFECT_ADD_TO_ALL
} tc_effect;

/* Where an operand's buffer comes from. A number from 0 on is the slot of an assembled tensor. */
enum { TC_FROM_ANYWHERE = -1, TC_FROM_CALLER = -2, TC_NEW_IN_INSTANCE = -3 };
/* A `generation` has its kind above these bits. */
enum { TC_GENERATION_BITS = 48 };

/* Columns, beside those of `tc_operands`, whose `base` here only names a buffer. Each function
 * instance's operands are together. The last three may be NULL. A slot's buffer is new if its
 * `generation` is of the same kind as before, and differs. `label` names a writer. */
typedef struct {
    const int64_t *instance, *address;
    const uint8_t *effect, *location;
    const int32_t *origin;
    const int64_t *generation;
    const int32_t *label;
} tc_uses;

typedef enum {
    TC_GAP_NO_WRITE,
    TC_GAP_ADD,
    TC_GAP_SHORT_LOOP,  /* the writes are whole steps, and stop before it */
    TC_GAP_SMALL_WRITE, /* their shape or valid shape ends before it */
    TC_GAP_OTHER
} tc_gap_cause;

enum { TC_MOST_WRITERS = 4, TC_MOST_GAPS = 16 };

/* A box that nothing wrote. `row` is the operand that reads it, or -1. `writers` are the first
 * labels in its buffer, and then -1. An operand or an argument has TC_MOST_GAPS at most. */
typedef struct {
    int64_t row, base;
    int64_t low[TC_BOX_AXES], end[TC_BOX_AXES];
    int32_t writers[TC_MOST_WRITERS];
    uint8_t cause;
} tc_gap;

/* For a launch with kernel arguments at these addresses. Where it cannot compare two shapes, it
 * takes memory as written if it `is_lenient`. With `trusts_incasts`, so is a buffer that it first
 * meets as a function's input. */
tc_memory *tc_memory_new(const int64_t *arguments, size_t n_arguments, bool is_lenient,
                         bool trusts_incasts);
void tc_memory_free(tc_memory *memory);
/* Goes through whole function instances, and appends their gaps. */
tc_status tc_memory_follow(tc_memory *memory, const tc_operands *operands, const tc_uses *uses,
                           size_t first, size_t end, tc_vec *gaps);
/* Operands are missing here. From now on, only a buffer that is surely new can be unwritten. */
void tc_memory_forget(tc_memory *memory);
/* Appends the gaps of each argument that was written in part, and never read. They are in the
 * shape of its first write. */
tc_status tc_memory_list_arguments(tc_memory *memory, tc_vec *gaps);
