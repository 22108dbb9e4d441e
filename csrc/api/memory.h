/* What a launch has written of each buffer, and the reads of anything else. */
#pragma once
#include "analysis.h"

typedef struct tc_memory tc_memory;

/* Where an operand's buffer comes from. A number from 0 on is the slot of an assembled tensor. */
enum { TC_FROM_ANYWHERE = -1, TC_FROM_CALLER = -2, TC_NEW_IN_INSTANCE = -3 };
/* A `generation` has its kind above these bits. */
enum { TC_GENERATION_BITS = 48 };

/* Columns, beside those of `tc_operands`, whose `base` here only names a buffer. Each function
 * instance's operands are together, and in them each operation's reads come before its writes.
 *
 * `origin` and `generation` may be NULL. A slot's buffer is new if its `generation` is of the same
 * kind as before, and differs. A generation that the log has lost is negative. Writes from one
 * source line have one `source`. */
typedef struct {
    const int64_t *instance, *operation, *source;
    const uint16_t *meaning;
    const bool *write, *is_argument;
    const uint8_t *location;
    const int32_t *origin;
    const int64_t *generation;
    int64_t first_id; /* the number by which unwritten boxes name operand 0; the others count on */
} tc_uses;

typedef enum {
    TC_UNWRITTEN_NO_WRITE,
    TC_UNWRITTEN_ADD,
    TC_UNWRITTEN_SHORT_LOOP,  /* the writes are whole steps, and stop before it */
    TC_UNWRITTEN_SMALL_WRITE, /* their shape or valid shape ends before it */
    TC_UNWRITTEN_OTHER
} tc_unwritten_cause;

enum { TC_MOST_WRITERS = 4, TC_MOST_UNWRITTEN_BOXES = 16 };

/* A box that nothing wrote, or that may be unwritten unless it `is_certain`. `row` is the operand
 * that reads it, or -1. `writers` has the first write to its buffer from each source, and then -1.
 * An operand or an argument has TC_MOST_UNWRITTEN_BOXES at most. */
typedef struct {
    int64_t row;
    int64_t low[TC_BOX_AXES], end[TC_BOX_AXES];
    int64_t writers[TC_MOST_WRITERS];
    uint8_t cause;
    bool is_certain;
} tc_unwritten_box;

/* For one launch. With `doubts_incasts`, a buffer that it first meets as a function's input may
 * have been written elsewhere. */
tc_memory *tc_memory_new(bool doubts_incasts);
void tc_memory_free(tc_memory *memory);
/* Goes through whole function instances, and appends their unwritten boxes. */
tc_status tc_memory_follow(tc_memory *memory, const tc_operands *operands, const tc_uses *uses,
                           size_t first, size_t end, tc_vec *unwritten_boxes);
/* Writes may be missing up to here. From now on, an unwritten box is certain only in a buffer that
 * is surely allocated later. */
void tc_memory_doubt(tc_memory *memory);
/* The same where allocations may be missing too, so that no earlier write counts any more. */
void tc_memory_forget(tc_memory *memory);
/* Appends the certain unwritten boxes of each argument that was written in part, and never read.
 * They are in the shape of its first write. */
tc_status tc_memory_list_arguments(tc_memory *memory, tc_vec *unwritten_boxes);
