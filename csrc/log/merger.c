/* Takes a stream's chunks in order, joins what is left of long messages, and hands each event to
 * its launch. */
#include "log/handover.h"
#include "log/joining.h"
#include "log/processes.h"
#include "log/records.h"
#include "log/senders.h"
#include <stdlib.h>

typedef struct {
    uint64_t id;
    tc_joining joining;
} log_thread;

struct tc_merger {
    tc_output out;
    tc_processes processes;
    tc_record_index index;
    tc_senders senders;
    tc_vec threads; /* log_thread */
    tc_map thread_numbers;
    tc_sources sources;
    int64_t in_chunks[TC_N_ALL_TABLES]; /* the rows of the sources */
    size_t next_event;                  /* of a chunk in which it has paused */
    uint64_t kept_tables;
    int64_t n_operands;
    int32_t file, n_snapshots, n_flat_snapshots;
    int64_t lines; /* in this file, before the current chunk */
};

tc_merger *tc_merger_new(bool one_process, bool with_first_fills, uint64_t kept_tables) {
    tc_merger *m = calloc(1, sizeof *m);
    if (!m || !(m->sources.joined = tc_chunk_new())) {
        free(m);
        return NULL;
    }
    m->kept_tables = kept_tables;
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
    tc_map_free(&m->thread_numbers);
    tc_sources_free(&m->sources);
    free(m);
}

tc_merged *tc_merger_output(tc_merger *m) {
    return &m->out.merged;
}

tc_vec *tc_merger_rows(tc_merger *m) {
    return m->out.rows;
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
        TC_PUSH(&m->sources.snapshots, tc_snapshot_source, &chunk->cells, e->items.first,
                (size_t)row->cells_seen, e->first_op, (size_t)row->ops_seen, row->snapshot);
        m->in_chunks[TC_TABLE(cells)] += row->cells_seen;
        m->in_chunks[TC_TABLE(ops)] += row->ops_seen;
    } else if (e->kind == TC_FLAT_SNAPSHOT) {
        e->row.flat_snapshots.flat_snapshot = m->n_flat_snapshots++;
    } else if (e->kind == TC_CACHE) {
        tc_note_cache(&m->processes, e);
        return;
    }
    tc_launch_apply(tc_launch_for(&m->processes, e), chunk, e);
    if (e->kind == TC_GRAPH && e->graph.n_operands) {
        TC_PUSH(&m->sources.operands, tc_operand_source, chunk, e->graph, m->n_operands);
        m->n_operands += e->graph.n_operands;
        m->in_chunks[TC_TABLE(operands)] += e->graph.n_operands;
        m->in_chunks[TC_TABLE(operand_axes)] += e->graph.n_axes;
    }
}

static void parse_joined(tc_merger *m, const log_thread *t, tc_ending ending) {
    const tc_joining *j = &t->joining;
    tc_cursor text = {j->text.data, j->text.data + j->text.size};
    const tc_record *record = tc_recognise(&m->index, text);
    if (!record) return;
    tc_chunk *chunk = m->sources.joined;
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

    if (e->kind == TC_RUN_BEGINS) {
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

static size_t waiting_bytes(const tc_merger *m) {
    static const size_t column_bytes[TC_N_ALL_TABLES] = {[TC_TABLE(cells)] = 20,
                                                         [TC_TABLE(ops)] = 21,
                                                         [TC_TABLE(operands)] = 59,
                                                         [TC_TABLE(operand_axes)] = 36};
    _Static_assert(TC_N_ALL_TABLES <= 64, "each table needs a bit of kept_tables");
    size_t bytes = m->out.merged.text.size;
    for (int table = 0; table < TC_N_ALL_TABLES; table++)
        if (m->kept_tables >> table & 1)
            bytes += table < TC_N_TABLES ? m->out.rows[table].size
                                         : (size_t)m->in_chunks[table] * column_bytes[table];
    return bytes;
}

/* A launch's end is the better place, because it spares a part of just a few tasks. */
static bool should_pause(tc_merger *m, size_t enough_bytes) {
    const tc_boundary boundary = m->out.boundary;
    m->out.boundary = TC_NO_BOUNDARY;
    return waiting_bytes(m) >= (boundary == TC_LAUNCH_BOUNDARY ? enough_bytes / 3 : enough_bytes);
}

static tc_status end_step(tc_merger *m) {
    m->out.merged.waiting_bytes = waiting_bytes(m);
    bool failed = tc_output_failed(&m->out) || tc_chunk_failed(m->sources.joined) ||
                  m->threads.failed || m->thread_numbers.failed || m->sources.snapshots.failed ||
                  m->sources.operands.failed;
    return failed ? TC_NO_MEMORY : TC_OK;
}

tc_status tc_merger_add(tc_merger *m, const tc_chunk *chunk, size_t enough_bytes) {
    if (tc_chunk_failed(chunk)) return TC_NO_MEMORY;
    const size_t n_events = TC_COUNT(chunk->events, tc_event);
    log_thread *t = NULL;
    size_t i = m->next_event;
    for (; i < n_events && !(TC_UNLIKELY(m->out.boundary) && should_pause(m, enough_bytes)); i++) {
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
        if (event.kind == TC_SEGMENT || event.kind == TC_RUN_BEGINS) {
            add_segment(m, t, chunk, &event);
            continue;
        }
        end_joining(m, t, TC_WHOLE);
        /* A segment after this cannot repeat one from before it. */
        if (event.role == TC_STITCHER) t->joining.total = 0;
        apply(m, chunk, &event);
    }
    m->out.merged.has_paused = i < n_events;
    m->next_event = i < n_events ? i : 0;
    m->lines += i < n_events ? 0 : chunk->lines;
    m->out.merged.has_records |= chunk->has_records;
    return end_step(m);
}

tc_status tc_merger_list_open_tasks(tc_merger *m) {
    tc_list_open_tasks(&m->processes);
    return end_step(m);
}

tc_status tc_merger_finish(tc_merger *m) {
    for (size_t i = 0; i < TC_COUNT(m->threads, log_thread); i++)
        end_joining(m, TC_ITEMS(m->threads, log_thread) + i, TC_WHOLE);
    tc_close_launches(&m->processes);
    return end_step(m);
}

void tc_merger_hand_over(tc_merger *m, tc_handover *to, int64_t *counts) {
    const tc_handover spare = *to;
    memcpy(counts, m->in_chunks, sizeof m->in_chunks);
    memset(m->in_chunks, 0, sizeof m->in_chunks);
    for (int table = 0; table < TC_N_TABLES; table++) {
        counts[table] = (int64_t)(m->out.rows[table].size / tc_row_size((size_t)table));
        to->rows[table] = m->out.rows[table];
        m->out.rows[table] = spare.rows[table];
        m->out.rows[table].size = 0;
    }
    to->sources = m->sources;
    m->sources = spare.sources;
    m->sources.snapshots.size = m->sources.operands.size = 0;
    tc_chunk_clear(m->sources.joined);
}
