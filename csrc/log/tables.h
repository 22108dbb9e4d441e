/* The list of a trace's tables. api/rows.h has the row of each. */
#pragma once
#include "api/rows.h"

// clang-format off
#define TC_TABLES(X)                                                                               \
    X(snapshots) X(fills) X(lookups) X(edges) X(flat_snapshots) X(flat_entries) X(functions)       \
    X(failed_fills) X(static_edges) X(slot_listings) X(launches) X(launch_ends) X(tasks)           \
    X(graphs) X(graph_edges) X(table_sizes) X(losses) X(operations) X(operand_sources)             \
    X(executions) X(errors) X(arguments) X(expression_tables) X(expression_values) X(casts)        \
    X(caches) X(device_tasks) X(lanes) X(returns) X(task_endings) X(workspace)                     \
    X(operand_spans) X(texts) X(closed_launches) X(open_tasks) X(first_fills)
// clang-format on
/* These have no row struct. Their columns are copied straight from the chunks. */
#define TC_CHUNK_TABLES(X) X(cells) X(ops) X(operands) X(operand_axes)

#define TC_TABLE(name) TC_TABLE_##name

#define TC_AS_NUMBER(name) TC_TABLE(name),
typedef enum { TC_TABLES(TC_AS_NUMBER) TC_CHUNK_TABLES(TC_AS_NUMBER) TC_N_ALL_TABLES } tc_table;
enum { TC_N_TABLES = TC_TABLE(cells) };

/* A row of any table, by the table's name. */
#define TC_AS_MEMBER(name) tc_##name##_row name;
typedef union {
    tc_place place;
    TC_TABLES(TC_AS_MEMBER)
} tc_row;
