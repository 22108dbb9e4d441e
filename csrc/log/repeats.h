/* A snapshot mostly repeats the one before it of its slot, and the same text gives the same rows.
 * So that text is kept, and the rows of cells that repeat it are copied instead of parsed. */
#pragma once
#include "base/text.h"

typedef struct {
    uint32_t cell;
    uint32_t id; /* with TC_PREVIOUS_GROUP set for that group */
} tc_listed_op;

#define TC_PREVIOUS_GROUP (UINT32_C(1) << 31)

/* The cells of a chunk's snapshots: uint64_t, uint32_t and tc_listed_op. */
typedef struct {
    tc_vec metas, numbers, ops;
} tc_cell_rows;

/* How much of its snapshot's text, and how many of its ops, come before a cell. */
typedef struct {
    uint32_t text, ops;
} tc_cell_start;

/* A snapshot's regular cells: those from cell 0 on that are whole and followed by the next. */
typedef struct {
    tc_vec text;
    tc_vec starts; /* a tc_cell_start for each, and one for the cell after them */
    size_t first_cell, first_op;
} tc_regular_cells;

enum { TC_KEPT_SLOTS = 4 };

typedef struct {
    tc_regular_cells by_slot[TC_KEPT_SLOTS];
    tc_regular_cells current; /* whose text is still only in the log */
} tc_repeats;

void tc_repeats_clear(tc_repeats *repeats);
void tc_repeats_free(tc_repeats *repeats);

/* Begins a snapshot of at most `max_cells`. Returns false if it is not worth keeping. */
bool tc_repeats_begin(tc_repeats *repeats, const tc_cell_rows *rows, size_t text_size,
                      size_t max_cells);
/* Copies the rows of the cells at `text` that repeat, moves past them, and returns their number.
 * `rows` must have room for their metas and numbers. */
size_t tc_repeats_copy(tc_repeats *repeats, int32_t slot, tc_cursor *text, tc_cell_rows *rows);
/* Keeps the regular cells, whose text begins at `text`, for the slot's next snapshot. */
void tc_repeats_end(tc_repeats *repeats, int32_t slot, const char *text, const tc_cell_rows *rows);

/* Notes a regular cell that was parsed, and ended `text_size` bytes into its snapshot. */
TC_INLINE void tc_repeats_add(tc_repeats *repeats, size_t text_size, const tc_cell_rows *rows) {
    tc_regular_cells *current = &repeats->current;
    size_t n_ops = TC_COUNT(rows->ops, tc_listed_op) - current->first_op;
    TC_PUSH(&current->starts, tc_cell_start, (uint32_t)text_size, (uint32_t)n_ops);
}
