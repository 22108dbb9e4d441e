/* The rows of a trace's tables. Python takes the names of reasons and outcomes, and the columns
 * with their dtypes, from these declarations. The table `name` has rows of `tc_name_row`. */
#pragma once
#include "core.h"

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
    TC_LOSS_CHANGED_FILES,
    TC_LOSS_COUNT
} tc_loss;

typedef enum {
    TC_OUTCOME_NONE,
    TC_OUTCOME_UNTOUCHED,
    TC_OUTCOME_STALE_TAG,
    TC_OUTCOME_CURRENT,
    TC_OUTCOME_PREVIOUS
} tc_outcome;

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

/* The rest are not public tables. */

/* A function's name, or with `key` -1 a program: bytes of the merger's text. */
typedef struct {
    tc_place place;
    int32_t key;
    int64_t offset, size;
} tc_texts_row;

/* A launch that will get no more rows. `place` is where it began, and `order` how many began
 * before it. `pid`, `time` and `first_task` are -1 if the log does not tell them. */
typedef struct {
    tc_place place;
    int64_t pid, time;
    int32_t order, first_task;
    bool announced, ended; /* its first record arrived; its last did */
    bool last_task_open;   /* that task was never submitted */
    bool has_accesses;
} tc_closed_launches_row;

/* The launch that first filled a cell. */
typedef struct {
    int32_t launch, slot, cell;
} tc_first_fills_row;
