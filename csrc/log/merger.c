/* Takes a stream's chunks in order, and hands each event to its thread. */
#include "merger.h"
#include <stdlib.h>

_Static_assert(TC_LOSS_KINDS == TC_LOSS_CHANGED_FILES + 1, "count the reasons again");
_Static_assert(TC_ROWS_KINDS == TC_ROWS_TEXTS + 1, "count the tables again");
_Static_assert(sizeof((tc_merged *)0)->rows == TC_ROWS_KINDS * sizeof(tc_vec), "resize rows");
_Static_assert(sizeof((tc_merged *)0)->loss == TC_LOSS_KINDS * sizeof(int64_t), "resize loss");

tc_merger *tc_merger_new(void) {
    tc_merger *m = calloc(1, sizeof *m);
    if (m && !(m->joined = tc_chunk_new())) {
        free(m);
        return NULL;
    }
    return m;
}

void tc_merger_free(tc_merger *m) {
    for (size_t i = 0; i < TC_COUNT(m->threads, tc_thread); i++) {
        tc_thread *t = TC_ITEMS(m->threads, tc_thread) + i;
        tc_end_launch(m, t);
        tc_vec_free(&t->joining.text);
    }
    for (int i = 0; i < TC_ROWS_KINDS; i++) tc_vec_free(&m->out.rows[i]);
    tc_vec_free(&m->out.text);
    tc_vec_free(&m->threads);
    tc_vec_free(&m->sources);
    tc_map_free(&m->thread_numbers);
    tc_chunk_free(m->joined);
    free(m);
}

tc_merged *tc_merger_output(tc_merger *m) {
    return &m->out;
}

void tc_merger_begin_file(tc_merger *m, int32_t file) {
    m->file = file;
    m->lines = 0;
}

void tc_lose(tc_merger *m, tc_place place, tc_loss reason, int64_t count) {
    m->out.loss[reason] += count;
    /* Where a logger cut a long record, its own row already says so. */
    if (reason > TC_LOSS_DEVICE_CUT_FLAT_SNAPSHOTS)
        TC_PUSH(&m->out.rows[TC_ROWS_LOSSES], tc_losses_row, place, (uint8_t)reason, count);
}

/* A loss that names no thread may have hit any launch that is under way. */
static void lose_anywhere(tc_merger *m, tc_place at, tc_loss reason, int64_t count) {
    tc_thread *threads = TC_ITEMS(m->threads, tc_thread);
    size_t n = TC_COUNT(m->threads, tc_thread);
    for (size_t i = n - TC_MIN(n, 1024); i < n; i++) {
        if (threads[i].phase != TC_IN_LAUNCH) continue;
        tc_lose(m, tc_place_in(&threads[i], at), reason, count);
        count = 0;
    }
    if (count) tc_lose(m, (tc_place){-1, -1, at.file, at.line}, reason, count);
}

void tc_merger_lose(tc_merger *m, tc_loss reason) {
    lose_anywhere(m, (tc_place){.file = m->file, .line = m->lines + 1}, reason, 1);
}

static tc_thread *thread_of(tc_merger *m, uint64_t id) {
    uint64_t number = tc_map_get(&m->thread_numbers, id);
    if (!number) {
        TC_PUSH(&m->threads, tc_thread, .id = id, .launch = -1, .task = -1, .func = -1,
                .last_task = -1);
        if (m->threads.failed) return NULL;
        number = TC_COUNT(m->threads, tc_thread);
        tc_map_put(&m->thread_numbers, id, number);
    }
    return TC_ITEMS(m->threads, tc_thread) + number - 1;
}

static void begin_step(tc_merger *m) {
    m->sources.size = 0;
    tc_chunk_clear(m->joined);
}

static tc_status end_step(const tc_merger *m) {
    bool failed = m->failed || m->threads.failed || m->thread_numbers.failed || m->sources.failed ||
                  m->out.text.failed || tc_chunk_failed(m->joined);
    for (int i = 0; i < TC_ROWS_KINDS; i++) failed |= m->out.rows[i].failed;
    return failed ? TC_NO_MEMORY : TC_OK;
}

tc_status tc_merger_add(tc_merger *m, const tc_chunk *chunk) {
    if (tc_chunk_failed(chunk)) return TC_NO_MEMORY;
    begin_step(m);
    tc_thread *t = NULL;
    for (size_t i = 0; i < TC_COUNT(chunk->events, tc_event); i++) {
        tc_event event = TC_ITEMS(chunk->events, tc_event)[i];
        event.place.file = m->file;
        event.place.line += m->lines + 1;
        if (event.kind == TC_LOSS && event.thread == 0) {
            lose_anywhere(m, event.place, event.loss.reason, event.loss.count);
            continue;
        }
        if ((!t || t->id != event.thread) && !(t = thread_of(m, event.thread))) break;
        if (event.kind == TC_SEGMENT || event.kind == TC_ALL_SEGMENTS) {
            tc_join_segment(m, t, chunk, &event);
            continue;
        }
        if (t->joining.open) tc_end_joining(m, t);
        tc_apply(m, t, chunk, &event);
    }
    m->lines += chunk->lines;
    m->out.has_records |= chunk->has_records;
    return end_step(m);
}

tc_status tc_merger_finish(tc_merger *m) {
    begin_step(m);
    for (size_t i = 0; i < TC_COUNT(m->threads, tc_thread); i++) {
        tc_thread *t = TC_ITEMS(m->threads, tc_thread) + i;
        if (t->joining.open) tc_end_joining(m, t);
        tc_end_launch(m, t);
    }
    return end_step(m);
}

void tc_merger_copy_cells(const tc_merger *m, const bool *keep, const tc_cell_columns *out) {
    for (size_t i = 0, at = 0; i < TC_COUNT(m->sources, tc_snapshot_source); i++) {
        tc_snapshot_source source = TC_ITEMS(m->sources, tc_snapshot_source)[i];
        if (!keep[i] || source.n_cells == 0) continue;
        const tc_chunk *chunk = source.chunk;
        memcpy(out->meta + at, TC_ITEMS(chunk->metas, uint64_t) + source.first_cell,
               source.n_cells * sizeof(uint64_t));
        memcpy(out->cell + at, TC_ITEMS(chunk->cell_numbers, uint32_t) + source.first_cell,
               source.n_cells * sizeof(uint32_t));
        for (size_t k = 0; k < source.n_cells; k++) out->snapshot[at + k] = source.snapshot;
        at += source.n_cells;
    }
}

void tc_merger_copy_ops(const tc_merger *m, const bool *keep, const tc_op_columns *columns) {
    const tc_op_columns out = *columns;
    for (size_t i = 0, at = 0; i < TC_COUNT(m->sources, tc_snapshot_source); i++) {
        tc_snapshot_source source = TC_ITEMS(m->sources, tc_snapshot_source)[i];
        if (!keep[i] || source.n_ops == 0) continue;
        const tc_listed_op *ops = TC_ITEMS(source.chunk->ops, tc_listed_op) + source.first_op;
        size_t n = source.n_ops;
        for (size_t k = 0; k < n; k++) out.snapshot[at + k] = source.snapshot;
        for (size_t k = 0; k < n; k++) out.cell[at + k] = (int32_t)ops[k].cell;
        for (size_t k = 0; k < n; k++) ((uint8_t *)out.is_prev)[at + k] = ops[k].id >> 31;
        for (size_t k = 0; k < n; k++) out.func[at + k] = ops[k].id >> TC_OP_BITS & TC_MAX_FUNC;
        for (size_t k = 0; k < n; k++) out.op[at + k] = ops[k].id & TC_MAX_OP;
        at += n;
    }
}
