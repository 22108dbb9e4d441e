/* Pairs the two records of each operation that a launch ran. Rows come in the order of sending. */
#pragma once
#include "log/events.h"
#include "log/output.h"

typedef struct {
    tc_vec waiting;   /* tc_executions_row, from an unfinished one on */
    size_t n_emitted; /* of those */
    tc_map running;   /* gives 1 + the index in `waiting` */
    bool has_starts;
} tc_executions;

void tc_send_operation(tc_executions *x, const tc_executions_row *row);
/* `row` has the place and the time of the finish. Returns false if its start should be there too.
 */
bool tc_finish_operation(tc_executions *x, tc_output *out, const tc_executions_row *row);
/* Emits the unfinished too, and frees the memory. */
void tc_close_executions(tc_executions *x, tc_output *out);
