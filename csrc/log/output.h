/* Where a merger's rows and losses go. */
#pragma once
#include "api/trace.h"
#include "base/support.h"
#include "log/tables.h"

typedef struct {
    tc_merged merged;
    tc_vec rows[TC_N_TABLES];
    bool with_first_fills;
    tc_map filled; /* by slot << 32 | cell */
    bool failed;   /* memory ran out anywhere in the merger */
} tc_output;

#define TC_ADD_ROW(out, table, ...)                                                                \
    TC_PUSH(&(out)->rows[TC_TABLE(table)], tc_##table##_row, __VA_ARGS__)

/* `row` is one of that table. */
void tc_add_row(tc_output *out, tc_table table, const void *row);
void tc_add_fill(tc_output *out, const tc_fills_row *fill);
void tc_lose(tc_output *out, tc_place place, tc_loss reason, int64_t count);
bool tc_output_failed(const tc_output *out);
void tc_output_free(tc_output *out);
