#include "log/executions.h"

enum { WORTH_DROPPING = 512 };

static uint64_t key_of(const tc_executions_row *row) {
    return (uint64_t)row->place.task << 32 | (uint64_t)row->func << 20 | (uint64_t)row->op;
}

static void hold(tc_executions *x, const tc_executions_row *row) {
    tc_vec_append(&x->waiting, row, sizeof *row);
    tc_map_put(&x->running, key_of(row), TC_COUNT(x->waiting, tc_executions_row));
}

void tc_send_operation(tc_executions *x, const tc_executions_row *row) {
    x->has_starts = true;
    hold(x, row);
}

/* A map cannot lose a key, so it is made again from the rows that still wait. */
static void drop_emitted(tc_executions *x, tc_output *out) {
    tc_executions_row *rows = TC_ITEMS(x->waiting, tc_executions_row);
    size_t n_left = TC_COUNT(x->waiting, tc_executions_row) - x->n_emitted;
    memmove(rows, rows + x->n_emitted, n_left * sizeof *rows);
    x->waiting.size = n_left * sizeof *rows;
    x->n_emitted = 0;
    out->failed |= x->running.failed;
    tc_map_clear(&x->running);
    for (size_t i = 0; i < n_left; i++)
        if (!rows[i].finished) tc_map_put(&x->running, key_of(&rows[i]), i + 1);
}

bool tc_finish_operation(tc_executions *x, tc_output *out, const tc_executions_row *row) {
    uint64_t number = tc_map_get(&x->running, key_of(row));
    bool was_sent = number && !x->waiting.failed &&
                    !TC_ITEMS(x->waiting, tc_executions_row)[number - 1].finished;
    if (!was_sent) hold(x, row);
    if (x->waiting.failed) return true;
    tc_executions_row *rows = TC_ITEMS(x->waiting, tc_executions_row);
    size_t n = TC_COUNT(x->waiting, tc_executions_row);
    tc_executions_row *own = &rows[was_sent ? number - 1 : n - 1];
    if (!was_sent) own->start_time = -1;
    own->finished = true;
    own->finish_time = row->start_time;
    own->finish_file = row->place.file;
    own->finish_line = row->place.line;

    for (; x->n_emitted < n && rows[x->n_emitted].finished; x->n_emitted++)
        tc_vec_append(&out->rows[TC_TABLE(executions)], &rows[x->n_emitted], sizeof *rows);
    if (x->n_emitted >= WORTH_DROPPING && x->n_emitted >= n / 2) drop_emitted(x, out);
    return was_sent || !x->has_starts; /* release 0.2 logs only the finish */
}

void tc_close_executions(tc_executions *x, tc_output *out) {
    for (size_t i = x->n_emitted; i < TC_COUNT(x->waiting, tc_executions_row); i++) {
        tc_executions_row *row = TC_ITEMS(x->waiting, tc_executions_row) + i;
        if (!row->finished) row->finish_time = row->finish_line = row->finish_file = -1;
        tc_add_row(out, TC_TABLE(executions), row);
    }
    out->failed |= x->waiting.failed || x->running.failed;
    tc_vec_free(&x->waiting);
    tc_map_free(&x->running);
    x->n_emitted = 0;
}
