/* Where a merger's rows and losses go. */
#pragma once
#include "api/trace.h"
#include "base/text.h"
#include "log/tables.h"

typedef enum { TC_NO_BOUNDARY, TC_TASK_BOUNDARY, TC_LAUNCH_BOUNDARY } tc_boundary;

typedef struct {
    tc_merged merged;
    tc_vec rows[TC_N_TABLES];
    bool with_first_fills;
    tc_map filled;          /* by slot << 32 | cell */
    tc_map message_numbers; /* by a hash of the text */
    tc_vec messages;        /* each text, after its size */
    bool has_example[TC_LOSS_COUNT];
    int32_t n_expression_tables;
    tc_boundary boundary; /* that the last event crossed */
    bool failed;          /* memory ran out anywhere in the merger */
} tc_output;

#define TC_ADD_ROW(out, table, ...)                                                                \
    TC_PUSH(&(out)->rows[TC_TABLE(table)], tc_##table##_row, __VA_ARGS__)

size_t tc_row_size(size_t table);
/* `row` is one of that table. */
void tc_add_row(tc_output *out, tc_table table, const void *row);
void tc_add_fill(tc_output *out, const tc_fills_row *fill);
/* Whether such a loss gets a row in `losses`. */
bool tc_has_place(tc_loss reason);
void tc_lose(tc_output *out, tc_place place, tc_loss reason, int64_t count);
void tc_add_text(tc_output *out, tc_place place, tc_text_kind kind, int32_t key, tc_cursor text);
/* Keeps the first of each reason. */
void tc_add_example(tc_output *out, tc_place place, tc_loss reason, tc_cursor text);
/* Equal messages share a number. */
void tc_add_error(tc_output *out, tc_errors_row row, tc_cursor message);
bool tc_output_failed(const tc_output *out);
void tc_output_free(tc_output *out);
