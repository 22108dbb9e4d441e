/* Trace logs, decoded in two passes.
 *
 * A scanner turns any stretch of a log into a chunk of events. It needs nothing from the text
 * before, so many run at once. One merger per stream then takes the chunks in order, and adds
 * what depends on the past: launches, tasks, the slots of fills, and messages that span chunks. */
#pragma once
#include "table.h"

/* Python takes the names of reasons, outcomes, tables and columns from these declarations. */
typedef enum {
    TC_LOSS_HOST_CUT_SNAPSHOTS,
    TC_LOSS_HOST_CUT_FLAT_SNAPSHOTS,
    TC_LOSS_HOST_CUT_GRAPHS,
    TC_LOSS_DEVICE_CUT_FLAT_SNAPSHOTS,
    TC_LOSS_CUT_RECORDS,
    TC_LOSS_DAMAGED_RECORDS,
    TC_LOSS_DAMAGED_CELLS,
    TC_LOSS_STRAY_CELLS,
    TC_LOSS_LOST_SEGMENTS,
    TC_LOSS_ORPHAN_SEGMENTS,
    TC_LOSS_REPEATED_SEGMENTS,
    TC_LOSS_MISSING_START,
    TC_LOSS_MISSING_RECORDS,
    TC_LOSS_UNPLACED_FILLS,
    TC_LOSS_OVER_LIMIT,
    TC_LOSS_CUT_FILES,
    TC_LOSS_MISSING_FILES,
    TC_LOSS_CHANGED_FILES
} tc_loss;

typedef enum {
    TC_OUTCOME_NONE,
    TC_OUTCOME_UNTOUCHED,
    TC_OUTCOME_STALE_TAG,
    TC_OUTCOME_CURRENT,
    TC_OUTCOME_PREVIOUS
} tc_outcome;

typedef enum {
    TC_ROWS_SNAPSHOTS,
    TC_ROWS_FILLS,
    TC_ROWS_LOOKUPS,
    TC_ROWS_EDGES,
    TC_ROWS_FLAT_SNAPSHOTS,
    TC_ROWS_FLAT_ENTRIES,
    TC_ROWS_FUNCTIONS,
    TC_ROWS_FAILED_FILLS,
    TC_ROWS_STATIC_EDGES,
    TC_ROWS_SLOT_LISTINGS,
    TC_ROWS_LAUNCHES,
    TC_ROWS_LAUNCH_ENDS,
    TC_ROWS_TASKS,
    TC_ROWS_GRAPHS,
    TC_ROWS_GRAPH_EDGES,
    TC_ROWS_TABLE_SIZES,
    TC_ROWS_LOSSES,
    TC_ROWS_TEXTS
} tc_rows_kind;

enum { TC_LOSS_KINDS = 18, TC_ROWS_KINDS = 18 };

typedef struct {
    int32_t launch, task, file;
    int64_t line;
} tc_place;

typedef struct {
    tc_place place;
    int32_t snapshot, slot;
    uint32_t tag, ret;
    bool incast, complete;
    int32_t cells_seen, cells_damaged;
    int64_t ops_seen;
} tc_snapshots_row;

typedef struct {
    tc_place place;
    int32_t slot, cell;
    uint8_t type, index;
    uint32_t tag;
    int32_t func, op;
} tc_fills_row;

typedef struct {
    tc_place place;
    int32_t slot, cell;
    uint8_t type, outcome;
    uint32_t tag;
    int32_t func, op;
} tc_lookups_row;

typedef struct {
    tc_place place;
    int32_t src_func, src_op, dst_func, dst_op;
    bool duplicate;
    int32_t slot, cell;
} tc_edges_row;

typedef struct {
    tc_place place;
    int32_t flat_snapshot, slot;
    bool full_cover, complete;
    int32_t size, entries_seen;
    int64_t tag, ret;
} tc_flat_snapshots_row;

typedef struct {
    int32_t flat_snapshot, cell, func, op;
    int64_t tag;
} tc_flat_entries_row;

typedef struct {
    tc_place place;
    int32_t func, key;
} tc_functions_row;

typedef struct {
    tc_place place;
    int32_t slot, cell;
    uint8_t type;
    uint32_t code;
    int32_t count, capacity, func;
} tc_failed_fills_row;

typedef struct {
    tc_place place;
    int32_t func, src_op, dst_op;
} tc_static_edges_row;

typedef struct {
    tc_place place;
    int32_t slot;
    bool after, output, assemble;
    uint64_t address;
    int8_t property, partial;
    int64_t mask, stitch_dup_idx;
} tc_slot_listings_row;

typedef struct {
    tc_place place;
    int64_t pid, thread, time;
} tc_launches_row;

typedef struct {
    tc_place place;
} tc_launch_ends_row;

typedef struct {
    tc_place place;
    int32_t functions;
} tc_tasks_row;

typedef struct {
    tc_place place;
    int32_t func, key, ops_seen;
    bool complete;
} tc_graphs_row;

typedef struct {
    tc_place place;
    int32_t src_func, src_op, dst_func, dst_op;
} tc_graph_edges_row;

typedef struct {
    tc_place place;
    int32_t slot;
    int64_t words;
} tc_table_sizes_row;

typedef struct {
    tc_place place;
    uint8_t reason;
    int64_t count;
} tc_losses_row;

/* A function's name, or with `key` -1 a program: bytes of tc_merged.text. */
typedef struct {
    tc_place place;
    int32_t key;
    int64_t offset, size;
} tc_texts_row;

typedef struct tc_chunk tc_chunk;
typedef struct tc_scanner tc_scanner;
typedef struct tc_merger tc_merger;

tc_chunk *tc_chunk_new(void);
void tc_chunk_free(tc_chunk *chunk);

/* With `mid_file`, the text starts inside a line, and is skipped up to the next record. */
tc_scanner *tc_scanner_new(bool mid_file);
void tc_scanner_free(tc_scanner *scanner);
/* Scans the next bytes, which it may overwrite, and returns whether it wants more. */
bool tc_scanner_feed(tc_scanner *scanner, char *text, size_t size, tc_chunk *chunk);
/* Leaves the records that begin from here on to the scanner of the next stretch.
 * Returns whether it wants more bytes, to end those that it has begun. */
bool tc_scanner_hand_over(tc_scanner *scanner);
/* Call when the file has ended, or when the scanner wants no more. */
void tc_scanner_finish(tc_scanner *scanner, tc_chunk *chunk);

/* What a merger has produced. The caller takes rows away by setting a vector's size to 0. */
typedef struct {
    tc_vec rows[18];
    tc_vec text;
    int64_t loss[18];
    bool has_records; /* of PyPTO, useful or not */
} tc_merged;

typedef struct {
    int32_t *snapshot, *cell;
    uint64_t *meta;
} tc_cell_columns;

typedef struct {
    int32_t *snapshot, *cell;
    bool *is_prev;
    int32_t *func, *op;
} tc_op_columns;

tc_merger *tc_merger_new(void);
void tc_merger_free(tc_merger *merger);
tc_merged *tc_merger_output(tc_merger *merger);
void tc_merger_begin_file(tc_merger *merger, int32_t file);
tc_status tc_merger_add(tc_merger *merger, const tc_chunk *chunk);
/* Counts a loss that the caller saw, at the end of the last chunk. */
void tc_merger_lose(tc_merger *merger, tc_loss reason);
tc_status tc_merger_finish(tc_merger *merger);
/* Copy the cells or ops of the snapshots that the last add or finish produced, whose chunk must
 * still be there. `keep` has an entry for each of those snapshots. */
void tc_merger_copy_cells(const tc_merger *merger, const bool *keep, const tc_cell_columns *out);
void tc_merger_copy_ops(const tc_merger *merger, const bool *keep, const tc_op_columns *out);
/* Empties a chunk, and keeps its memory for the next scan. */
void tc_chunk_clear(tc_chunk *chunk);
