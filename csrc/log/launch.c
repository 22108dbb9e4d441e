#include "log/launch.h"

tc_launch tc_launch_of(tc_output *out, int32_t number, uint64_t control_thread) {
    return (tc_launch){.out = out,
                       .outline = {.place = {.launch = number, .task = -1},
                                   .time = -1,
                                   .first_task = -1,
                                   .cached_tasks = -1},
                       .control_thread = control_thread,
                       .task = -1,
                       .func = -1,
                       .last_task = -1,
                       .next_task = -1,
                       .numbered_task = -1,
                       .ended_task = -1,
                       .accesses = {.out = out}};
}

static tc_place in_task(const tc_launch *l, int32_t task, tc_place at) {
    return (tc_place){l->outline.place.launch, task, at.file, at.line};
}

void tc_launch_lose(tc_launch *l, tc_place at, tc_loss reason, int64_t count) {
    tc_lose(l->out, in_task(l, l->task, at), reason, count);
    l->has_fresh_loss |= tc_has_place(reason);
    if (reason == TC_LOSS_MISSING_FILES || reason == TC_LOSS_CUT_FILES) l->next_task = -1;
}

/* Where records are known to be missing, that loss already stands for this one. */
static void miss_companion(tc_launch *l, tc_place at, const char *which) {
    if (l->adrift || l->has_fresh_loss) return;
    tc_lose(l->out, in_task(l, l->task, at), TC_LOSS_UNPAIRED_RECORDS, 1);
    tc_add_example(l->out, at, TC_LOSS_UNPAIRED_RECORDS, (tc_cursor){which, which + strlen(which)});
}

static void settle_operands(tc_launch *l) {
    tc_operand_sources_row *row = &l->operands;
    row->launch = l->outline.place.launch;
    row->task = l->last_task;
    row->complete = l->submitted && l->graphs_with_operands == l->func + 1;
    row->source = row->operands || row->complete ? TC_SOURCE_GRAPHS : TC_SOURCE_NONE;
    if (l->func >= 0) tc_add_row(l->out, TC_TABLE(operand_sources), row);
    row->operands = l->graphs_with_operands = 0;
}

void tc_launch_close(tc_launch *l) {
    tc_finish_accesses(&l->accesses);
    tc_close_executions(&l->executions, l->out);
    settle_operands(l);
    l->outline.last_task_open = l->last_task >= 0 && !l->submitted;
    l->out->failed |= l->named_keys.failed || l->table_sizes.failed || l->lanes.failed ||
                      l->early_casts.failed || l->early_values.failed;
    tc_map_free(&l->named_keys);
    tc_map_free(&l->table_sizes);
    tc_map_free(&l->lanes);
    tc_vec_free(&l->early_casts);
    tc_vec_free(&l->early_values);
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
    settle_operands(l);
    if (left_open || skipped || !from_start) miss_records(l, at, left_open, from_start ? -1 : task);
    if (l->last_task < 0) l->outline.first_task = task;
    l->task = l->last_task = task;
    l->out->boundary = TC_MAX(l->out->boundary, TC_TASK_BOUNDARY);
    l->last_task_began = in_task(l, task, at);
    l->func = -1;
    l->submitted = l->may_skip_task = false;
}

static void hold_expressions(tc_launch *l, const tc_chunk *chunk, const tc_event *e) {
    if (l->is_building) return; /* a verbose device repeats each table beside its graph */
    l->early_table = e->row.expression_tables;
    l->has_early_table = true;
    l->early_casts.size = l->early_values.size = 0;
    if (l->early_table.values_seen)
        tc_vec_append_long(&l->early_values, TC_ITEMS(chunk->values, int64_t) + e->items.first,
                           (size_t)l->early_table.values_seen * sizeof(int64_t));
}

static void add_early_rows(tc_launch *l) {
    tc_output *out = l->out;
    if (l->has_early_table) {
        tc_expression_tables_row *table = &l->early_table;
        table->expression_table = out->n_expression_tables++;
        table->place.task = l->task;
        table->func = l->func;
        tc_add_row(out, TC_TABLE(expression_tables), table);
        for (size_t i = 0; i < TC_COUNT(l->early_values, int64_t); i++)
            TC_ADD_ROW(out, expression_values, table->expression_table, (int32_t)i,
                       TC_ITEMS(l->early_values, int64_t)[i]);
    }
    for (size_t i = 0; i < TC_COUNT(l->early_casts, tc_casts_row); i++) {
        tc_casts_row *cast = TC_ITEMS(l->early_casts, tc_casts_row) + i;
        cast->place.task = l->task;
        cast->func = l->func;
        tc_add_row(out, TC_TABLE(casts), cast);
    }
    l->has_early_table = false;
    l->early_casts.size = 0;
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
    l->outline.has_functions = true;
    l->adrift = l->has_fresh_loss = false;
    tc_add_row(l->out, TC_TABLE(functions), &row);
    add_early_rows(l);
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

/* Only the function that is being stitched looks up. Nothing else in the record shows that its last
 * number was cut short. */
static bool is_of_earlier_function(tc_launch *l, int32_t func, tc_place at) {
    static const char which[] = "a look-up by a function that is not being stitched";
    if (l->adrift || l->submitted || func >= l->func) return false;
    tc_launch_lose(l, at, TC_LOSS_DAMAGED_RECORDS, 1);
    tc_add_example(l->out, at, TC_LOSS_DAMAGED_RECORDS, (tc_cursor){which, which + strlen(which)});
    return true;
}

/* A stock build logs no task or function until they are built. */
static void begin_stock_task(tc_launch *l, tc_place at) {
    if (l->next_task >= 0) {
        enter_task(l, TC_MAX(l->next_task, l->last_task + (l->last_task < INT32_MAX)), true, at);
    } else {
        if (!l->adrift) miss_records(l, at, !l->submitted, -1);
        l->task = -1;
    }
}

static void begin_stock_function(tc_launch *l, tc_event *e) {
    const tc_graphs_row *graph = &e->row.graphs;
    if (l->is_building && l->task >= 0 && graph->func >= l->func) {
        begin_function(l, l->task, (tc_functions_row){e->place, graph->func, graph->key});
    } else if (l->task >= 0) {
        miss_records(l, e->place, !l->submitted, -1);
        l->task = e->place.task = -1;
    }
}

static void number_task(tc_launch *l, int32_t task, tc_place at) {
    bool is_stock = !l->outline.is_verbose;
    if (is_stock && l->is_building && l->task >= 0) {
        if (task != l->task || l->func < 0) {
            miss_records(l, at, true, l->task);
            l->graphs_with_operands = -1; /* they are another task's */
        }
        submit_task(l, l->task, (tc_tasks_row){at, l->func + 1});
    } else if (is_stock && !l->adrift && l->last_task >= 0 && task > l->last_task) {
        miss_records(l, at, false, task); /* the cache's tasks come first */
    }
    l->numbered_is_cached = !l->is_building && !l->adrift && l->func < 0;
    l->numbered_task = task;
    l->next_task = task + 1;
    l->is_building = l->has_early_table = false;
}

/* Only the stitch limit is known to be logged before its task is built. */
static void end_task(tc_launch *l, tc_task_endings_row row) {
    bool is_open = l->outline.is_verbose && l->last_task >= 0 && !l->submitted;
    int32_t built = l->outline.is_verbose ? l->last_task : l->numbered_task;
    int32_t *task = &row.place.task;
    if (is_open)
        *task = l->last_task;
    else if (row.cause == TC_CAUSE_STITCH_LIMIT && !l->outline.is_verbose)
        *task = l->next_task;
    else
        *task = built == l->ended_task || l->numbered_is_cached ? -1 : built;
    if (*task >= 0) l->ended_task = *task;
    tc_add_row(l->out, TC_TABLE(task_endings), &row);
}

static void add_flat_snapshot(tc_output *out, const tc_chunk *chunk, const tc_event *e) {
    tc_add_row(out, TC_TABLE(flat_snapshots), &e->row);
    for (size_t i = 0; i < e->items.count; i++) {
        tc_flat_entry entry = TC_ITEMS(chunk->flat_entries, tc_flat_entry)[e->items.first + i];
        TC_ADD_ROW(out, flat_entries, e->row.flat_snapshots.flat_snapshot, (int32_t)entry.cell,
                   entry.func, entry.op, entry.tag);
    }
}

static void add_graph(tc_launch *l, const tc_chunk *chunk, const tc_event *e) {
    tc_output *out = l->out;
    const tc_graph_event *graph = &e->graph;
    int32_t func = e->row.graphs.func;
    tc_add_row(out, TC_TABLE(graphs), &e->row);
    for (size_t i = 0; i < e->items.count; i++) {
        tc_graph_link link = TC_ITEMS(chunk->graph_links, tc_graph_link)[e->items.first + i];
        if (link.dst_func < 0)
            TC_ADD_ROW(out, static_edges, e->place, func, link.src_op, link.dst_op);
        else
            TC_ADD_ROW(out, graph_edges, e->place, func, link.src_op, link.dst_func, link.dst_op);
    }
    for (size_t i = 0; i < graph->n_operations; i++) {
        tc_operations_row row =
            TC_ITEMS(chunk->operations, tc_operations_row)[graph->first_operation + i];
        row.launch = e->place.launch;
        row.task = e->place.task;
        row.func = func;
        tc_vec_append(&out->rows[TC_TABLE(operations)], &row, sizeof row);
    }
    if (graph->n_operands)
        TC_ADD_ROW(out, operand_spans, e->place.launch, e->place.task, func, graph->n_operands,
                   graph->n_axes);
    if (l->task < 0) return;
    l->operands.operands += graph->n_operands;
    /* Counting only the next in turn keeps a repeated graph from standing in for a lost one. */
    l->graphs_with_operands += graph->has_all_operands && func == l->graphs_with_operands;
}

/* Stores `value` and returns whether it differs from what was there. */
static bool changes(tc_map *map, int32_t key, int64_t value) {
    if (tc_map_get(map, (uint64_t)key) == (uint64_t)value + 1) return false;
    tc_map_put(map, (uint64_t)key, (uint64_t)value + 1);
    return true;
}

/* Each scheduler thread takes the task, and the first makes its row. */
static void take_task(tc_launch *l, const tc_lanes_row *row) {
    uint64_t task = (uint64_t)row->place.task;
    uint64_t takers = TC_MIN(tc_map_get(&l->lanes, task) + 1, (uint64_t)INT32_MAX);
    tc_map_put(&l->lanes, task, takers);
    l->outline.schedulers = TC_MAX(l->outline.schedulers, (int32_t)takers);
    if (takers == 1) tc_add_row(l->out, TC_TABLE(lanes), row);
}

/* Returns whether the event is of a kind that can stand among a look-up's records. */
static bool follow_lookup(tc_launch *l, const tc_event *e) {
    const char *which;
    switch (e->kind) {
    case TC_OUTCOME: which = "a look-up's outcome without its look-up"; break;
    case TC_EDGE:
    case TC_EDGE_KIND:
    case TC_EDGE_DUPLICATE:
    case TC_EDGE_SOURCE: which = "a record about an edge without the edge's own"; break;
    default: return false;
    }
    /* Releases that log no accesses give an edge's kind alone. */
    bool may_be_alone = e->kind == TC_EDGE_KIND && !l->outline.has_accesses;
    if (!tc_follow_lookup(&l->accesses, e) && !may_be_alone) miss_companion(l, e->place, which);
    return true;
}

/* Returns whether the event is of a kind that leaves the stitching as it is. */
static bool apply_beside_stitching(tc_launch *l, const tc_chunk *chunk, tc_event *e,
                                   int32_t named_task) {
    tc_output *out = l->out;
    tc_row *row = &e->row;
    if (e->role == TC_SCHEDULER) row->place.task = named_task;
    switch (e->kind) {
    case TC_PLAIN_ROW: tc_add_row(out, e->table, row); return true;
    case TC_ERROR: tc_add_error(out, row->errors, tc_kept_text(chunk, e->items)); return true;
    case TC_LANE: take_task(l, &row->lanes); return true;
    case TC_EXECUTION:
        if (!row->executions.finished) {
            tc_send_operation(&l->executions, &row->executions);
        } else if (!tc_finish_operation(&l->executions, out, &row->executions) &&
                   l->outline.announced) {
            static const char which[] = "an operation's finish without its start";
            tc_lose(out, e->place, TC_LOSS_DAMAGED_DETAILS, 1);
            tc_add_example(out, e->place, TC_LOSS_DAMAGED_DETAILS,
                           (tc_cursor){which, which + sizeof which - 1});
        }
        return true;
    case TC_LOSS:
        if (e->thread == l->control_thread && row->losses.reason != TC_LOSS_DAMAGED_DETAILS)
            tc_settle_lookup(&l->accesses);
        tc_launch_lose(l, e->place, row->losses.reason, row->losses.count);
        tc_add_example(out, e->place, row->losses.reason, tc_kept_text(chunk, e->items));
        return true;
    default: return false;
    }
}

static void name_function(tc_launch *l, const tc_chunk *chunk, const tc_event *e) {
    int32_t key = e->row.texts.key;
    if (changes(&l->named_keys, key, 0))
        tc_add_text(l->out, e->place, TC_TEXT_NAME, key, tc_kept_text(chunk, e->items));
}

void tc_launch_apply(tc_launch *l, const tc_chunk *chunk, tc_event *e) {
    tc_output *out = l->out;
    tc_row *row = &e->row;
    const int32_t named_task = e->place.task;
    e->place = in_task(l, l->task, e->place);
    if (apply_beside_stitching(l, chunk, e, named_task) || follow_lookup(l, e)) return;
    /* Other threads' records can come between a look-up and its edges. */
    if (e->thread == l->control_thread || e->role == TC_STITCHER) tc_settle_lookup(&l->accesses);
    if (l->accesses.fill_address && e->kind != TC_FILL && e->kind != TC_FAILED_FILL) {
        miss_companion(l, l->fill_announced_at, "the record before a fill without its fill");
        l->accesses.fill_address = 0;
    }

    switch (e->kind) {
    case TC_LAUNCH_BEGINS:
        l->outline.time = row->launches.time;
        l->next_task = 0;
        TC_ADD_ROW(out, launches, e->place, l->outline.pid, (uint32_t)e->thread, l->outline.time);
        break;
    case TC_LAUNCH_ENDS:
        tc_finish_accesses(&l->accesses);
        l->outline.ended = true;
        TC_ADD_ROW(out, launch_ends, e->place);
        break;
    case TC_FUNCTION_ALLOCATED:
        l->outline.has_debug_records = true;
        if (l->outline.is_verbose) l->is_building = false; /* if the task's number was lost */
        name_function(l, chunk, e);
        break;
    case TC_FUNCTION_NAMED:
        l->outline.is_verbose = true;
        name_function(l, chunk, e);
        break;
    case TC_EXPRESSIONS: hold_expressions(l, chunk, e); break;
    case TC_CAST: tc_vec_append(&l->early_casts, &row->casts, sizeof row->casts); break;
    case TC_FUNCTION_BEGINS:
        l->outline.is_verbose = true;
        begin_function(l, named_task, row->functions);
        break;
    case TC_TASK_SUBMITTED:
        l->outline.is_verbose = true;
        submit_task(l, named_task, row->tasks);
        break;
    case TC_TASK_BUILT:
        if (!l->outline.is_verbose) begin_stock_task(l, e->place);
        l->is_building = true;
        break;
    case TC_TASK_NUMBERED:
        l->outline.has_debug_records = true;
        number_task(l, named_task, e->place);
        break;
    case TC_TASK_SIZED:
        row->place.task = l->numbered_task;
        row->device_tasks.cached = l->numbered_is_cached;
        tc_add_row(out, TC_TABLE(device_tasks), row);
        break;
    case TC_TASK_ENDING: end_task(l, row->task_endings); break;
    case TC_LOOKUP:
        l->outline.has_accesses = true;
        if (is_of_earlier_function(l, row->lookups.func, e->place)) break;
        expect_function(l, row->lookups.func, e);
        tc_begin_lookup(&l->accesses, e);
        break;
    case TC_FILL_ADDRESS:
        l->accesses.fill_address = e->address;
        l->fill_announced_at = e->place;
        l->announces_fills |= e->address != 0;
        break;
    case TC_FILL:
        l->outline.has_accesses = true;
        if (l->announces_fills && !l->accesses.fill_address)
            miss_companion(l, e->place, "a fill without the record before it");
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
    case TC_GRAPH:
        if (!l->outline.is_verbose) begin_stock_function(l, e);
        add_graph(l, chunk, e);
        break;
    case TC_PROGRAM:
        tc_add_text(out, e->place, TC_TEXT_PROGRAM, -1, tc_kept_text(chunk, e->items));
        break;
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
