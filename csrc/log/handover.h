/* Rows that a merger has given away. */
#pragma once
#include "log/chunk.h"

/* Where the cells and ops of a snapshot are. */
typedef struct {
    const tc_cell_rows *rows;
    size_t first_cell, n_cells, first_op, n_ops;
    int32_t snapshot;
} tc_snapshot_source;

/* Where the operands of a task graph are. */
typedef struct {
    const tc_chunk *chunk;
    tc_graph_event graph;
    int64_t first_ordinal;
} tc_operand_source;

/* What rows that are still in their chunks need. */
typedef struct {
    tc_vec snapshots, operands; /* tc_snapshot_source, tc_operand_source */
    tc_chunk *joined;           /* what the messages that the merger joined hold */
} tc_sources;

struct tc_handover {
    tc_vec rows[TC_N_TABLES];
    tc_sources sources;
};

void tc_sources_free(tc_sources *sources);
