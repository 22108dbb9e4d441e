/* Takes a stream's chunks in order, joins what is left of long messages, and hands each event to
 * its launch. */
#include "log/joining.h"
#include "log/processes.h"
#include "log/records.h"
#include "log/senders.h"
#include <stdlib.h>

typedef struct {
    uint64_t id;
    tc_joining joining;
} log_thread;

/* Where the cells and ops of a snapshot are. */
typedef struct {
    const tc_cell_rows *rows;
    size_t first_cell, n_cells, first_op, n_ops;
    int32_t snapshot;
} snapshot_source;

/* Where the operands of a task graph are. */
typedef struct {
    const tc_chunk *chunk;
    tc_graph_event graph;
    int64_t first_ordinal;
} operand_source;

struct tc_merger {
    tc_output out;
    tc_processes processes;
    tc_record_index index;
    tc_senders senders;
    tc_vec threads; /* log_thread */
    tc_map thread_numbers;
    tc_chunk *joined; /* what the messages joined here hold */
    tc_vec sources;   /* snapshot_source */
    tc_vec operand_sources;
    int64_t n_operands;
    int32_t file, n_snapshots, n_flat_snapshots;
    int64_t lines; /* in this file, before the current chunk */
};

tc_merger *tc_merger_new(bool one_process, bool with_first_fills) {
    tc_merger *m = calloc(1, sizeof *m);
    if (!m || !(m->joined = tc_chunk_new())) {
        free(m);
        return NULL;
    }
    m->out.with_first_fills = with_first_fills;
    m->processes = tc_processes_of(&m->out, one_process);
    tc_index_records(&m->index);
    return m;
}

void tc_merger_free(tc_merger *m) {
    for (size_t i = 0; i < TC_COUNT(m->threads, log_thread); i++)
        tc_vec_free(&TC_ITEMS(m->threads, log_thread)[i].joining.text);
    tc_close_launches(&m->processes);
    tc_output_free(&m->out);
    tc_vec_free(&m->threads);
    tc_vec_free(&m->sources);
    tc_vec_free(&m->operand_sources);
    tc_map_free(&m->thread_numbers);
    tc_chunk_free(m->joined);
    free(m);
}

tc_merged *tc_merger_output(tc_merger *m) {
    return &m->out.merged;
}

tc_vec *tc_merger_rows(tc_merger *m, size_t table) {
    return table < TC_N_TABLES ? &m->out.rows[table] : NULL;
}

void tc_merger_begin_file(tc_merger *m, int32_t file) {
    m->file = file;
    m->lines = 0;
}

void tc_merger_lose(tc_merger *m, tc_loss reason) {
    tc_lose_anywhere(&m->processes, (tc_place){.file = m->file, .line = m->lines + 1}, reason, 1);
}

static void apply(tc_merger *m, const tc_chunk *chunk, tc_event *e) {
    if (e->kind == TC_SNAPSHOT) {
        tc_snapshots_row *row = &e->row.snapshots;
        row->snapshot = m->n_snapshots++;
        TC_PUSH(&m->sources, snapshot_source, &chunk->cells, e->items.first,
                (size_t)row->cells_seen, e->first_op, (size_t)row->ops_seen, row->snapshot);
    } else if (e->kind == TC_FLAT_SNAPSHOT) {
        e->row.flat_snapshots.flat_snapshot = m->n_flat_snapshots++;
    } else if (e->kind == TC_CACHE) {
        tc_note_cache(&m->processes, e);
        return;
    }
    tc_launch_apply(tc_launch_for(&m->processes, e), chunk, e);
    if (e->kind == TC_GRAPH && e->graph.n_operands) {
        TC_PUSH(&m->operand_sources, operand_source, chunk, e->graph, m->n_operands);
        m->n_operands += e->graph.n_operands;
    }
}

static void parse_joined(tc_merger *m, const log_thread *t, tc_ending ending) {
    const tc_joining *j = &t->joining;
    tc_cursor text = {j->text.data, j->text.data + j->text.size};
    const tc_record *record = tc_recognise(&m->index, text);
    if (!record) return;
    tc_chunk *chunk = m->joined;
    chunk->events.size = 0;
    tc_parse_record(chunk, record, &(tc_message){.text = text, .thread = t->id, .ending = ending});
    for (size_t i = 0; i < TC_COUNT(chunk->events, tc_event) && !tc_chunk_failed(chunk); i++) {
        tc_event event = TC_ITEMS(chunk->events, tc_event)[i];
        event.place.file = j->place.file;
        event.place.line = j->place.line;
        apply(m, chunk, &event);
    }
}

static void end_joining(tc_merger *m, log_thread *t, tc_ending ending) {
    tc_joining *j = &t->joining;
    if (!j->open) return;
    j->open = false;
    j->lost += j->total - j->last;
    m->out.failed |= j->text.failed;
    if (j->text.size) parse_joined(m, t, j->lost ? TC_COUNTED : ending);
    tc_vec_free(&j->text);

    tc_launch *launch = tc_launch_of_thread(&m->processes, t->id);
    if (j->lost) tc_launch_lose(launch, j->place, TC_LOSS_LOST_SEGMENTS, j->lost);
    if (j->headless) {
        tc_launch_lose(launch, j->place, TC_LOSS_ORPHAN_SEGMENTS, j->seen);
        /* The message may have been the snapshot that they wait for. */
        if (launch->control_thread == t->id) tc_orphan_fills(&launch->accesses, false);
    }
}

static void add_segment(tc_merger *m, log_thread *t, const tc_chunk *chunk, const tc_event *e) {
    tc_joining *j = &t->joining;
    tc_segment segment = e->segment;
    tc_cursor text = tc_kept_text(chunk, e->items);
    tc_segment_fit fit = tc_fit_of_segment(j, segment, text);
    if (fit == TC_REPEATS_SEGMENT || fit == TC_REPLACES_FIRST)
        tc_launch_lose(tc_launch_of_thread(&m->processes, t->id), e->place,
                       TC_LOSS_REPEATED_SEGMENTS, 1);
    if (fit == TC_REPEATS_SEGMENT) return;
    if (fit == TC_BEGINS_MESSAGE) end_joining(m, t, TC_WHOLE);
    if (fit != TC_CONTINUES_MESSAGE) tc_begin_joining(j, segment);

    if (e->kind == TC_ALL_SEGMENTS) {
        j->open = false;
        j->last = j->total;
        return;
    }
    tc_join_segment(j, segment, text);
    if (segment.index == segment.total) end_joining(m, t, segment.cut ? TC_OPEN_END : TC_WHOLE);
}

static log_thread *thread_of(tc_merger *m, uint64_t id) {
    uint64_t number = tc_map_get(&m->thread_numbers, id);
    if (!number) {
        TC_PUSH(&m->threads, log_thread, .id = id);
        if (m->threads.failed) return NULL;
        number = TC_COUNT(m->threads, log_thread);
        tc_map_put(&m->thread_numbers, id, number);
    }
    return TC_ITEMS(m->threads, log_thread) + number - 1;
}

static void begin_step(tc_merger *m) {
    m->sources.size = m->operand_sources.size = 0;
    tc_chunk_clear(m->joined);
}

static tc_status end_step(const tc_merger *m) {
    bool failed = tc_output_failed(&m->out) || tc_chunk_failed(m->joined) || m->threads.failed ||
                  m->thread_numbers.failed || m->sources.failed || m->operand_sources.failed;
    return failed ? TC_NO_MEMORY : TC_OK;
}

tc_status tc_merger_add(tc_merger *m, const tc_chunk *chunk) {
    if (tc_chunk_failed(chunk)) return TC_NO_MEMORY;
    begin_step(m);
    log_thread *t = NULL;
    for (size_t i = 0; i < TC_COUNT(chunk->events, tc_event); i++) {
        tc_event event = TC_ITEMS(chunk->events, tc_event)[i];
        event.place.file = m->file;
        event.place.line += m->lines + 1;
        if (TC_UNLIKELY(event.kind == TC_PREFIX)) {
            tc_cursor prefix = tc_kept_text(chunk, event.items);
            tc_note_sender(&m->senders, event.word, prefix, &m->out.merged);
            continue;
        }
        if (event.kind == TC_LOSS && event.thread == 0) {
            tc_lose_anywhere(&m->processes, event.place, event.row.losses.reason,
                             event.row.losses.count);
            continue;
        }
        if ((!t || t->id != event.thread) && !(t = thread_of(m, event.thread))) break;
        if (event.kind == TC_SEGMENT || event.kind == TC_ALL_SEGMENTS) {
            add_segment(m, t, chunk, &event);
            continue;
        }
        end_joining(m, t, TC_WHOLE);
        /* A segment after this cannot repeat one from before it. */
        if (event.role == TC_STITCHER) t->joining.total = 0;
        apply(m, chunk, &event);
    }
    m->lines += chunk->lines;
    m->out.merged.has_records |= chunk->has_records;
    return end_step(m);
}

tc_status tc_merger_list_open_tasks(tc_merger *m) {
    tc_list_open_tasks(&m->processes);
    return end_step(m);
}

tc_status tc_merger_finish(tc_merger *m) {
    begin_step(m);
    for (size_t i = 0; i < TC_COUNT(m->threads, log_thread); i++)
        end_joining(m, TC_ITEMS(m->threads, log_thread) + i, TC_WHOLE);
    tc_close_launches(&m->processes);
    return end_step(m);
}

void tc_merger_copy_cells(const tc_merger *m, const bool *keep, const tc_cell_columns *out) {
    for (size_t i = 0, at = 0; i < TC_COUNT(m->sources, snapshot_source); i++) {
        snapshot_source source = TC_ITEMS(m->sources, snapshot_source)[i];
        if (!keep[i] || source.n_cells == 0) continue;
        memcpy(out->meta + at, TC_ITEMS(source.rows->metas, uint64_t) + source.first_cell,
               source.n_cells * sizeof(uint64_t));
        memcpy(out->cell + at, TC_ITEMS(source.rows->numbers, uint32_t) + source.first_cell,
               source.n_cells * sizeof(uint32_t));
        for (size_t k = 0; k < source.n_cells; k++) out->snapshot[at + k] = source.snapshot;
        at += source.n_cells;
    }
}

void tc_merger_copy_ops(const tc_merger *m, const bool *keep, const tc_op_columns *columns) {
    const tc_op_columns out = *columns;
    for (size_t i = 0, at = 0; i < TC_COUNT(m->sources, snapshot_source); i++) {
        snapshot_source source = TC_ITEMS(m->sources, snapshot_source)[i];
        if (!keep[i] || source.n_ops == 0) continue;
        const tc_listed_op *ops = TC_ITEMS(source.rows->ops, tc_listed_op) + source.first_op;
        size_t n = source.n_ops;
        for (size_t k = 0; k < n; k++) out.snapshot[at + k] = source.snapshot;
        for (size_t k = 0; k < n; k++) out.cell[at + k] = (int32_t)ops[k].cell;
        for (size_t k = 0; k < n; k++)
            ((uint8_t *)out.is_prev)[at + k] = ops[k].id >= TC_PREVIOUS_GROUP;
        for (size_t k = 0; k < n; k++) out.func[at + k] = ops[k].id >> TC_OP_BITS & TC_MAX_FUNC;
        for (size_t k = 0; k < n; k++) out.op[at + k] = ops[k].id & TC_MAX_OP;
        at += n;
    }
}

void tc_merger_copy_operands(const tc_merger *m, const bool *keep,
                             const tc_operand_columns *columns) {
    const tc_operand_columns out = *columns;
    for (size_t i = 0, at = 0; i < TC_COUNT(m->operand_sources, operand_source); i++) {
        const operand_source source = TC_ITEMS(m->operand_sources, operand_source)[i];
        const tc_graphs_row graph = source.graph.row;
        const tc_operand *own =
            TC_ITEMS(source.chunk->operands, tc_operand) + source.graph.first_operand;
        const size_t n = keep[i] ? source.graph.n_operands : 0;
        for (size_t k = 0; k < n; k++) out.operand[at + k] = source.first_ordinal + (int64_t)k;
        for (size_t k = 0; k < n; k++) out.launch[at + k] = graph.place.launch;
        for (size_t k = 0; k < n; k++) out.task[at + k] = graph.place.task;
        for (size_t k = 0; k < n; k++) out.func[at + k] = graph.func;
        for (size_t k = 0; k < n; k++) out.size[at + k] = -1;
        for (size_t k = 0; k < n; k++, at++) {
            out.op[at] = own[k].op;
            out.write[at] = own[k].write;
            out.base[at] = own[k].base;
            out.rank[at] = own[k].rank;
            out.location[at] = own[k].location;
            out.raw_tensor[at] = own[k].raw_tensor;
        }
    }
}

void tc_merger_copy_axes(const tc_merger *m, const bool *keep, const tc_axis_columns *columns) {
    const tc_axis_columns out = *columns;
    for (size_t i = 0, at = 0; i < TC_COUNT(m->operand_sources, operand_source); i++) {
        const operand_source source = TC_ITEMS(m->operand_sources, operand_source)[i];
        if (!keep[i] || !source.graph.n_axes) continue;
        const tc_operand *own =
            TC_ITEMS(source.chunk->operands, tc_operand) + source.graph.first_operand;
        const tc_axis *axis = TC_ITEMS(source.chunk->axes, tc_axis) + source.graph.first_axis;
        for (size_t k = 0; k < source.graph.n_operands; k++)
            for (const tc_axis *end = axis + own[k].rank; axis < end; axis++, at++) {
                out.operand[at] = source.first_ordinal + (int64_t)k;
                out.offset[at] = axis->offset;
                out.valid[at] = axis->valid;
                out.raw[at] = axis->raw;
            }
    }
}
