/* Follows a launch through its tasks and functions, and turns its events into rows. They are
 * numbered consecutively, which is how missing records and missing files show. */
#pragma once
#include "log/accesses.h"
#include "log/chunk.h"
#include "log/executions.h"

typedef struct {
    tc_output *out;
    tc_closed_launches_row outline; /* its number is `outline.place.launch` */
    uint64_t control_thread;

    int32_t task, func;
    int32_t last_task; /* the latest that the launch has named, or -1 */
    tc_place last_task_began;
    bool submitted;      /* `last_task` was */
    bool adrift;         /* records are missing, and that loss is already counted */
    bool has_fresh_loss; /* since the function began */
    bool may_skip_task;
    bool listing_after;
    bool announces_fills; /* not every revision does */
    tc_map named_keys, table_sizes, lanes;
    tc_accesses accesses;
    tc_place fill_announced_at;
    tc_executions executions;

    /* A device task is built, its graphs follow, and only then is its number logged. */
    int32_t next_task;     /* the number to expect, or -1 */
    int32_t numbered_task; /* the last that was logged, or -1 */
    int32_t ended_task;    /* the last of which the log said why it ended, or -1 */
    bool is_building, numbered_is_cached;

    /* These come before the record that tells their task and function. */
    tc_vec early_casts, early_values;
    tc_expression_tables_row early_table;
    bool has_early_table;

    tc_operand_sources_row operands; /* of `last_task` */
    int32_t graphs_with_operands;
} tc_launch;

tc_launch tc_launch_of(tc_output *out, int32_t number, uint64_t control_thread);
/* Whether the event must be of a later launch: this one has ended, or its numbers go back. */
bool tc_launch_excludes(const tc_launch *launch, const tc_event *event);
/* `event` has its file and line, and gets its launch and task. */
void tc_launch_apply(tc_launch *launch, const tc_chunk *chunk, tc_event *event);
/* Counts a loss in the current task. */
void tc_launch_lose(tc_launch *launch, tc_place at, tc_loss reason, int64_t count);
/* Emits all that still waits, and frees the memory. */
void tc_launch_close(tc_launch *launch);
