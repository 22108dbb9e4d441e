#include "log/launch.h"

tc_launch tc_launch_of(tc_output *out, int32_t number, uint64_t control_thread) {
    return (tc_launch){
        .out = out,
        .outline = {.place = {.launch = number, .task = -1}, .time = -1, .first_task = -1},
        .control_thread = control_thread,
        .task = -1,
        .func = -1,
        .last_task = -1,
        .accesses = {.out = out}};
}

static tc_place in_task(const tc_launch *l, int32_t task, tc_place at) {
    return (tc_place){l->outline.place.launch, task, at.file, at.line};
}

void tc_launch_lose(tc_launch *l, tc_place at, tc_loss reason, int64_t count) {
    tc_lose(l->out, in_task(l, l->task, at), reason, count);
}

void tc_launch_settle(tc_launch *l) {
    tc_finish_accesses(&l->accesses);
    l->outline.last_task_open = l->last_task >= 0 && !l->submitted;
    l->out->failed |= l->named_keys.failed || l->table_sizes.failed;
    tc_map_free(&l->named_keys);
    tc_map_free(&l->table_sizes);
}

bool tc_launch_excludes(const tc_launch *l, const tc_event *e) {
    int32_t task = e->place.task;
    bool ends_another = e->kind == TC_LAUNCH_ENDS && e->thread != l->control_thread;
    if (l->outline.ended && (e->role == TC_STITCHER || ends_another)) return true;
    if (e->kind == TC_TASK_SUBMITTED) return e->row.tasks.functions && task < l->last_task;
    if (e->kind != TC_FUNCTION_BEGINS || task > l->last_task) return false;
    return task < l->last_task || l->submitted || e->row.functions.func < l->func;
}

/* Counts one loss, in the task that was current and in the one that `task` names. */
static void miss_records(tc_launch *l, tc_place at, bool in_current, int32_t task) {
    int64_t count = !l->adrift;
    if (in_current && l->task >= 0 && l->task != task) {
        tc_launch_lose(l, at, TC_LOSS_MISSING_RECORDS, count);
        count = 0;
    }
    tc_lose(l->out, in_task(l, task, at), TC_LOSS_MISSING_RECORDS, count);
    l->adrift = true;
}

static void enter_task(tc_launch *l, int32_t task, bool from_start, tc_place at) {
    bool left_open = l->last_task >= 0 && !l->submitted;
    bool skipped = l->last_task >= 0 && task - 1 != l->last_task && !l->may_skip_task;
    tc_orphan_fills(&l->accesses, true);
    if (left_open || skipped || !from_start) miss_records(l, at, left_open, from_start ? -1 : task);
    if (l->last_task < 0) l->outline.first_task = task;
    l->task = l->last_task = task;
    l->func = -1;
    l->submitted = l->may_skip_task = false;
}

static void begin_function(tc_launch *l, int32_t task, tc_functions_row row) {
    if (task == l->last_task && row.func == l->func) {
        tc_launch_lose(l, row.place, TC_LOSS_DAMAGED_RECORDS, 1);
        return;
    }
    tc_orphan_fills(&l->accesses, false);
    if (task != l->last_task)
        enter_task(l, task, row.func == 0, row.place);
    else if (row.func != l->func + 1)
        miss_records(l, row.place, true, task);
    l->task = row.place.task = task;
    l->func = row.func;
    l->adrift = false;
    tc_add_row(l->out, TC_TABLE(functions), &row);
}

static void submit_task(tc_launch *l, int32_t task, tc_tasks_row row) {
    if (row.functions == 0) {
        l->may_skip_task = true;
        return;
    }
    /* A task from the control-flow cache is submitted without any function having begun. */
    if (task != l->last_task)
        enter_task(l, task, !l->adrift, row.place);
    else if (l->func >= 0 && row.functions != l->func + 1)
        miss_records(l, row.place, true, task);
    tc_orphan_fills(&l->accesses, true);
    l->task = row.place.task = task;
    l->submitted = true;
    l->adrift = false;
    tc_add_row(l->out, TC_TABLE(tasks), &row);
}

/* An access by a function that has not begun follows a gap, which may have hidden whole tasks. */
static void expect_function(tc_launch *l, int32_t func, tc_event *e) {
    if (l->adrift || (!l->submitted && func <= l->func)) return;
    tc_orphan_fills(&l->accesses, false);
    miss_records(l, e->place, !l->submitted, -1);
    l->task = e->place.task = -1;
}

static void add_text(tc_output *out, const tc_chunk *chunk, const tc_event *e) {
    tc_cursor text = tc_kept_text(chunk, e->items);
    TC_ADD_ROW(out, texts, e->place, e->row.texts.key, (int64_t)out->merged.text.size,
               (int64_t)tc_left(&text));
    tc_vec_append(&out->merged.text, text.at, tc_left(&text));
}

static void add_flat_snapshot(tc_output *out, const tc_chunk *chunk, const tc_event *e) {
    tc_add_row(out, TC_TABLE(flat_snapshots), &e->row);
    for (size_t i = 0; i < e->items.count; i++) {
        tc_flat_entry entry = TC_ITEMS(chunk->flat_entries, tc_flat_entry)[e->items.first + i];
        TC_ADD_ROW(out, flat_entries, e->row.flat_snapshots.flat_snapshot, (int32_t)entry.cell,
                   entry.func, entry.op, entry.tag);
    }
}

static void add_graph(tc_output *out, const tc_chunk *chunk, const tc_event *e) {
    int32_t func = e->row.graphs.func;
    tc_add_row(out, TC_TABLE(graphs), &e->row);
    for (size_t i = 0; i < e->items.count; i++) {
        tc_graph_link link = TC_ITEMS(chunk->graph_links, tc_graph_link)[e->items.first + i];
        if (link.dst_func < 0)
            TC_ADD_ROW(out, static_edges, e->place, func, link.src_op, link.dst_op);
        else
            TC_ADD_ROW(out, graph_edges, e->place, func, link.src_op, link.dst_func, link.dst_op);
    }
}

/* Stores `value` and returns whether it differs from what was there. */
static bool changes(tc_map *map, int32_t key, int64_t value) {
    if (tc_map_get(map, (uint64_t)key) == (uint64_t)value + 1) return false;
    tc_map_put(map, (uint64_t)key, (uint64_t)value + 1);
    return true;
}

void tc_launch_apply(tc_launch *l, const tc_chunk *chunk, tc_event *e) {
    tc_output *out = l->out;
    tc_row *row = &e->row;
    const int32_t named_task = e->place.task;
    e->place = in_task(l, l->task, e->place);
    if (tc_follow_lookup(&l->accesses, e)) return;
    /* Other threads' records can come between a look-up and its edges. */
    if (e->thread == l->control_thread || e->role == TC_STITCHER) tc_settle_lookup(&l->accesses);

    switch (e->kind) {
    case TC_PLAIN_ROW: tc_add_row(out, e->table, row); break;
    case TC_LOSS: tc_lose(out, e->place, row->losses.reason, row->losses.count); break;
    case TC_LAUNCH_BEGINS:
        l->outline.time = row->launches.time;
        TC_ADD_ROW(out, launches, e->place, l->outline.pid, (uint32_t)e->thread, l->outline.time);
        break;
    case TC_LAUNCH_ENDS:
        tc_launch_settle(l);
        l->outline.ended = true;
        TC_ADD_ROW(out, launch_ends, e->place);
        break;
    case TC_FUNCTION_NAMED:
        if (changes(&l->named_keys, row->texts.key, 0)) add_text(out, chunk, e);
        break;
    case TC_FUNCTION_BEGINS: begin_function(l, named_task, row->functions); break;
    case TC_TASK_SUBMITTED: submit_task(l, named_task, row->tasks); break;
    case TC_LOOKUP:
        l->outline.has_accesses = true;
        expect_function(l, row->lookups.func, e);
        tc_begin_lookup(&l->accesses, e);
        break;
    case TC_FILL_ADDRESS: l->accesses.fill_address = e->address; break;
    case TC_FILL:
        l->outline.has_accesses = true;
        expect_function(l, row->fills.func, e);
        tc_hold_fill(&l->accesses, e);
        break;
    case TC_FAILED_FILL:
        row->failed_fills.func = l->task < 0 ? -1 : l->func;
        tc_hold_fill(&l->accesses, e);
        break;
    case TC_SNAPSHOT:
        expect_function(l, l->func, e);
        tc_place_fills(&l->accesses, &row->snapshots);
        tc_add_row(out, TC_TABLE(snapshots), row);
        break;
    case TC_FLAT_SNAPSHOT: add_flat_snapshot(out, chunk, e); break;
    case TC_GRAPH: add_graph(out, chunk, e); break;
    case TC_PROGRAM: add_text(out, chunk, e); break;
    case TC_LISTING_HEADING: l->listing_after = row->slot_listings.after; break;
    case TC_SLOT_LISTING:
        row->slot_listings.after = l->listing_after;
        tc_add_row(out, TC_TABLE(slot_listings), row);
        break;
    case TC_TABLE_SIZE:
        if (changes(&l->table_sizes, row->table_sizes.slot, row->table_sizes.words))
            tc_add_row(out, TC_TABLE(table_sizes), row);
        break;
    default: break;
    }
}
