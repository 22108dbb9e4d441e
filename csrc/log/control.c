/* Follows a control thread through its launches, tasks and functions. They are numbered
 * consecutively, which is how missing records and missing files show. */
#include "merger.h"

void tc_end_launch(tc_merger *m, tc_thread *t) {
    tc_settle_lookup(m, t);
    tc_orphan_fills(m, t, true);
    m->failed |=
        t->fills.failed || t->named_keys.failed || t->table_sizes.failed || t->address_owner.failed;
    tc_vec_free(&t->fills);
    tc_map_free(&t->named_keys);
    tc_map_free(&t->table_sizes);
    tc_map_free(&t->address_owner);
}

static void begin_launch(tc_merger *m, tc_thread *t, int32_t launch) {
    tc_end_launch(m, t);
    t->phase = TC_IN_LAUNCH;
    t->launch = launch;
    t->task = t->func = t->last_task = -1;
    t->submitted = t->adrift = t->may_skip_task = false;
}

/* A stream that starts inside a launch has launch -1. Any later launch without its first record
 * gets a number, so that its rows stay apart from those of the others. */
static void begin_unannounced_launch(tc_merger *m, tc_thread *t, tc_place at) {
    bool first = m->n_launches == 0 && !m->has_unnumbered_launch;
    m->has_unnumbered_launch |= first;
    begin_launch(m, t, first ? -1 : m->n_launches++);
    t->adrift = true;
    tc_lose(m, tc_place_in(t, at), TC_LOSS_MISSING_START, 1);
}

/* Counts one loss, in the task that was current and in the one that `task` names. */
static void miss_records(tc_merger *m, tc_thread *t, tc_place at, bool in_current, int32_t task) {
    int64_t count = !t->adrift;
    if (in_current && t->task >= 0 && t->task != task) {
        tc_lose(m, tc_place_in(t, at), TC_LOSS_MISSING_RECORDS, count);
        count = 0;
    }
    tc_lose(m, (tc_place){t->launch, task, at.file, at.line}, TC_LOSS_MISSING_RECORDS, count);
    t->adrift = true;
}

static void enter_task(tc_merger *m, tc_thread *t, int32_t task, bool from_start, tc_place at) {
    bool left_open = t->last_task >= 0 && !t->submitted;
    bool skipped = t->last_task >= 0 && task - 1 != t->last_task && !t->may_skip_task;
    tc_orphan_fills(m, t, true);
    if (left_open || skipped || !from_start)
        miss_records(m, t, at, left_open, from_start ? -1 : task);
    t->task = t->last_task = task;
    t->func = -1;
    t->submitted = t->may_skip_task = false;
}

static void begin_function(tc_merger *m, tc_thread *t, tc_functions_row row) {
    int32_t task = row.place.task;
    bool same_task = task == t->last_task;
    if (same_task && !t->submitted && row.func == t->func) {
        tc_lose(m, tc_place_in(t, row.place), TC_LOSS_DAMAGED_RECORDS, 1);
        return;
    }
    if (task < t->last_task || (same_task && (t->submitted || row.func < t->func)))
        begin_unannounced_launch(m, t, row.place);
    tc_orphan_fills(m, t, false);
    if (task != t->last_task)
        enter_task(m, t, task, row.func == 0, row.place);
    else if (row.func != t->func + 1)
        miss_records(m, t, row.place, true, task);
    t->task = task;
    t->func = row.func;
    t->adrift = false;
    row.place = tc_place_in(t, row.place);
    TC_ADD_ROW(m, TC_ROWS_FUNCTIONS, row);
}

static void submit_task(tc_merger *m, tc_thread *t, tc_tasks_row row) {
    int32_t task = row.place.task;
    if (row.functions == 0) {
        t->may_skip_task = true;
        return;
    }
    if (task < t->last_task) begin_unannounced_launch(m, t, row.place);
    /* A task from the control-flow cache is submitted without any function having begun. */
    if (task != t->last_task)
        enter_task(m, t, task, !t->adrift, row.place);
    else if (t->func >= 0 && row.functions != t->func + 1)
        miss_records(m, t, row.place, true, task);
    tc_orphan_fills(m, t, true);
    t->task = task;
    t->submitted = true;
    t->adrift = false;
    row.place = tc_place_in(t, row.place);
    TC_ADD_ROW(m, TC_ROWS_TASKS, row);
}

/* An access by a function that has not begun follows a gap, which may have hidden whole tasks. */
static void expect_function(tc_merger *m, tc_thread *t, int32_t func, tc_place at) {
    if (t->adrift || (!t->submitted && func <= t->func)) return;
    tc_settle_lookup(m, t);
    tc_orphan_fills(m, t, false);
    miss_records(m, t, at, !t->submitted, -1);
    t->task = -1;
}

static void add_text(tc_merger *m, const tc_chunk *chunk, const tc_event *e, int32_t key) {
    TC_PUSH(&m->out.rows[TC_ROWS_TEXTS], tc_texts_row, e->place, key, (int64_t)m->out.text.size,
            (int64_t)e->items.count);
    if (e->items.count)
        tc_vec_append(&m->out.text, chunk->text.data + e->items.first, e->items.count);
}

static void add_snapshot(tc_merger *m, tc_thread *t, const tc_chunk *chunk, tc_event *e) {
    tc_snapshots_row *row = &e->snapshot;
    row->snapshot = m->n_snapshots++;
    tc_place_fills(m, t, row);
    TC_ADD_ROW(m, TC_ROWS_SNAPSHOTS, *row);
    TC_PUSH(&m->sources, tc_snapshot_source, chunk, e->items.first, (size_t)row->cells_seen,
            e->first_op, (size_t)row->ops_seen, row->snapshot);
}

static void add_flat_snapshot(tc_merger *m, const tc_chunk *chunk, tc_event *e) {
    e->flat.flat_snapshot = m->n_flat_snapshots++;
    TC_ADD_ROW(m, TC_ROWS_FLAT_SNAPSHOTS, e->flat);
    for (size_t i = 0; i < e->items.count; i++) {
        tc_flat_entry entry = TC_ITEMS(chunk->flat_entries, tc_flat_entry)[e->items.first + i];
        TC_PUSH(&m->out.rows[TC_ROWS_FLAT_ENTRIES], tc_flat_entries_row, e->flat.flat_snapshot,
                (int32_t)entry.cell, entry.func, entry.op, entry.tag);
    }
}

static void add_graph(tc_merger *m, const tc_chunk *chunk, const tc_event *e) {
    TC_ADD_ROW(m, TC_ROWS_GRAPHS, e->graph);
    for (size_t i = 0; i < e->items.count; i++) {
        tc_graph_link link = TC_ITEMS(chunk->graph_links, tc_graph_link)[e->items.first + i];
        if (link.dst_func < 0)
            TC_PUSH(&m->out.rows[TC_ROWS_STATIC_EDGES], tc_static_edges_row, e->place,
                    e->graph.func, link.src_op, link.dst_op);
        else
            TC_PUSH(&m->out.rows[TC_ROWS_GRAPH_EDGES], tc_graph_edges_row, e->place, e->graph.func,
                    link.src_op, link.dst_func, link.dst_op);
    }
}

/* Stores `value` and returns whether it differs from what was there. */
static bool changes(tc_map *map, uint64_t key, uint64_t value) {
    if (tc_map_get(map, key) == value + 1) return false;
    tc_map_put(map, key, value + 1);
    return true;
}

static void apply_in_task(tc_merger *m, tc_thread *t, const tc_chunk *chunk, tc_event *e) {
    e->place = tc_place_in(t, e->place);
    switch (e->kind) {
    case TC_LAUNCH_BEGINS:
        e->launch.pid = t->id >> 32 ? (int64_t)(t->id >> 32) : -1;
        e->launch.thread = (uint32_t)t->id;
        TC_ADD_ROW(m, TC_ROWS_LAUNCHES, e->launch);
        break;
    case TC_LAUNCH_ENDS:
        tc_end_launch(m, t);
        t->phase = TC_AFTER_LAUNCH;
        TC_PUSH(&m->out.rows[TC_ROWS_LAUNCH_ENDS], tc_launch_ends_row, e->place);
        break;
    case TC_FUNCTION_NAMED:
        if (changes(&t->named_keys, (uint64_t)e->function.key, 0))
            add_text(m, chunk, e, e->function.key);
        break;
    case TC_PROGRAM: add_text(m, chunk, e, -1); break;
    case TC_SNAPSHOT: add_snapshot(m, t, chunk, e); break;
    case TC_FLAT_SNAPSHOT: add_flat_snapshot(m, chunk, e); break;
    case TC_GRAPH: add_graph(m, chunk, e); break;
    case TC_LISTING_HEADING: t->listing_after = e->listing.after; break;
    case TC_SLOT_LISTING:
        e->listing.after = t->listing_after;
        TC_ADD_ROW(m, TC_ROWS_SLOT_LISTINGS, e->listing);
        break;
    case TC_TABLE_SIZE:
        if (changes(&t->table_sizes, (uint64_t)e->table_size.slot, (uint64_t)e->table_size.words))
            TC_ADD_ROW(m, TC_ROWS_TABLE_SIZES, e->table_size);
        break;
    case TC_LOSS: tc_lose(m, e->place, e->loss.reason, e->loss.count); break;
    default: tc_apply_access(m, t, e); break;
    }
}

void tc_apply(tc_merger *m, tc_thread *t, const tc_chunk *chunk, tc_event *e) {
    tc_event_kind kind = e->kind;
    bool follows_lookup = kind >= TC_OUTCOME && kind <= TC_EDGE_SOURCE;
    bool stitching = kind >= TC_FUNCTION_NAMED && kind <= TC_FAILED_FILL;
    bool pasted = t->id == 0;
    if (!follows_lookup) tc_settle_lookup(m, t);
    if (stitching && !t->joining.open) t->joining.total = 0;

    if (kind == TC_LAUNCH_BEGINS)
        begin_launch(m, t, m->n_launches++);
    else if (t->phase == TC_BEFORE_LAUNCH ? !pasted && kind != TC_LOSS
                                          : t->phase == TC_AFTER_LAUNCH && stitching)
        begin_unannounced_launch(m, t, e->place);

    switch (kind) {
    case TC_FUNCTION_BEGINS: begin_function(m, t, e->function); return;
    case TC_TASK_SUBMITTED: submit_task(m, t, e->task); return;
    case TC_LOOKUP: expect_function(m, t, e->lookup.func, e->place); break;
    case TC_FILL: expect_function(m, t, e->fill.func, e->place); break;
    case TC_SNAPSHOT: expect_function(m, t, t->func, e->place); break;
    default: break;
    }
    apply_in_task(m, t, chunk, e);
}
