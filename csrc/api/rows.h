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
    TC_LOSS_HOST_CUT_EXPRESSIONS,
    TC_LOSS_DEVICE_CUT_EXPRESSIONS,
    TC_LOSS_UNKNOWN_RECORDS,
    TC_LOSS_UNPAIRED_RECORDS,
    TC_LOSS_DAMAGED_DETAILS,
    TC_LOSS_COUNT
} tc_loss;

typedef enum {
    TC_OUTCOME_NONE,
    TC_OUTCOME_UNTOUCHED,
    TC_OUTCOME_STALE_TAG,
    TC_OUTCOME_CURRENT,
    TC_OUTCOME_PREVIOUS
} tc_outcome;

typedef enum {
    TC_KIND_UNKNOWN,
    TC_KIND_DEFAULT,
    TC_KIND_PARTIAL,
    TC_KIND_FULL_COVER,
    TC_KIND_REUSE,
    TC_KIND_STATIC /* inside a function, so in no record of a stitch */
} tc_edge_kind;

typedef enum {
    TC_CAUSE_STITCH_LIMIT,
    TC_CAUSE_MEMORY_LIMIT,
    TC_CAUSE_CORES_IDLE,
    TC_CAUSE_RECORDING_STOPPED,
    TC_CAUSE_KERNEL_END,
    TC_CAUSE_SUBMIT_BEFORE_LOOP,
    TC_CAUSE_ITERATION_START,
    TC_CAUSE_ITERATION_END,
    TC_CAUSE_OTHER_SIGNAL
} tc_cause;

/* The first is the whole allocation, which the next four lie in. */
typedef enum {
    TC_POOL_ALL,
    TC_POOL_SPILL,
    TC_POOL_CROSS_TASK_OUTCASTS,
    TC_POOL_INNER_TENSORS,
    TC_POOL_IN_TASK_OUTCASTS,
    TC_POOL_GENERAL_METADATA,
    TC_POOL_STITCH_METADATA
} tc_pool;

typedef enum { TC_SOURCE_NONE, TC_SOURCE_FILE, TC_SOURCE_GRAPHS, TC_SOURCE_IMAGE } tc_source;

typedef enum {
    TC_LOCATION_WORKSPACE,
    TC_LOCATION_INCAST,
    TC_LOCATION_OUTCAST,
    TC_LOCATION_UNKNOWN
} tc_location;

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
    uint8_t kind;
    int32_t slot, cell, stitch_slot;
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

/* The index and the hash are the leaf's, except where a compiler option doubles leaf numbers. */
typedef struct {
    int32_t launch, task, func, op, func_index, opmagic;
    uint64_t func_hash;
} tc_operations_row;

typedef struct {
    int32_t launch, task;
    uint8_t source;
    bool complete;
    int64_t operands;
} tc_operand_sources_row;

/* `place` is that of its first record. */
typedef struct {
    tc_place place;
    int32_t func, key, op, leaf, core;
    bool finished;
    int32_t finish_file;
    int64_t start_time, finish_time, finish_line;
} tc_executions_row;

typedef struct {
    tc_place place;
    uint32_t code;
    int32_t message;
    int64_t time;
} tc_errors_row;

typedef struct {
    tc_place place;
    int32_t index, slot;
    bool output;
    uint64_t address;
} tc_arguments_row;

typedef struct {
    tc_place place;
    uint8_t pool;
    int64_t base, size;
} tc_workspace_row;

typedef struct {
    tc_place place;
    int32_t expression_table, func, values_seen;
    bool complete;
} tc_expression_tables_row;

typedef struct {
    int32_t expression_table, index;
    int64_t value;
} tc_expression_values_row;

typedef struct {
    tc_place place;
    int32_t func, index, slot;
    bool outcast;
    int64_t buffer;
} tc_casts_row;

typedef struct {
    tc_place place;
    int32_t tasks;
    bool first_init;
} tc_caches_row;

typedef struct {
    tc_place place;
    int32_t operations;
    bool cached;
} tc_device_tasks_row;

typedef struct {
    tc_place place;
    int64_t loop, iteration, workspace;
} tc_lanes_row;

typedef struct {
    tc_place place;
    int32_t scheduler;
    int64_t ret;
} tc_returns_row;

typedef struct {
    tc_place place;
    uint8_t cause;
    int32_t functions, function_limit, operations, operation_limit;
} tc_task_endings_row;

/* The rest are not public tables. */

/* The operands of one task graph, which wait to be copied from their chunk. */
typedef struct {
    int32_t launch, task, func;
    int64_t operands, axes;
} tc_operand_spans_row;

typedef enum { TC_TEXT_NAME, TC_TEXT_PROGRAM, TC_TEXT_MESSAGE, TC_TEXT_EXAMPLE } tc_text_kind;

/* Bytes of the merger's text. `key` is a function's, an error message's number, or the reason for
 * the loss that it is an example of. */
typedef struct {
    tc_place place;
    uint8_t kind;
    int32_t key;
    int64_t offset, size;
} tc_texts_row;

/* A launch that will get no more rows. `place` is where it began, and `order` how many began
 * before it. `pid`, `time`, `first_task` and `cached_tasks` are -1 if the log does not tell them.
 */
typedef struct {
    tc_place place;
    int64_t pid, time;
    int32_t order, first_task, cached_tasks;
    int32_t schedulers;    /* the most threads that took one task */
    bool ends_stream;      /* no later launch of its process began */
    bool announced, ended; /* its first record arrived; its last did */
    bool last_task_open;   /* that task was never submitted */
    bool has_functions, has_accesses;
    bool has_debug_records;
    bool is_verbose; /* it has the `#trace` records of stitching, which a stock build leaves out */
} tc_closed_launches_row;

/* A task that may still get rows, and the record with which it began. */
typedef struct {
    tc_place place;
} tc_open_tasks_row;

/* The launch that first filled a cell. */
typedef struct {
    int32_t launch, slot, cell;
} tc_first_fills_row;
