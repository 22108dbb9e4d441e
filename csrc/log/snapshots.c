#include "log/snapshots.h"

/* The state of reading one snapshot's cells. */
typedef struct {
    tc_chunk *chunk;
    tc_cursor text;
    tc_cell_number expected;
    tc_last_cell last;
    bool after_gap; /* segments were lost since the last good cell */
    int32_t damaged;
} cell_reader;

/* A cell that has been parsed, but whose place in its snapshot is not yet believed. */
typedef struct {
    uint32_t number;
    tc_cell_text text;
    tc_cursor rest;
} candidate;

/* Whether a cell can end here: before another one, a gap or the end, any of which may be cut. */
static bool ends_cell(tc_cursor c) {
    if (tc_left(&c) && *c.at != ' ' && *c.at != TC_LOST_TEXT) return false;
    tc_skip_blanks(&c);
    const char *gap = memchr(c.at, TC_LOST_TEXT, TC_MIN(tc_left(&c), 5));
    if (gap) c.end = gap;
    return TC_SEES_START_OF(&c, "cell[");
}

/* A number out of sequence is believed only if the next cell continues from it. */
static bool next_cell_is(tc_cursor c, uint32_t number) {
    uint32_t next;
    tc_skip_blanks(&c);
    return TC_TAKE(&c, "cell[") && tc_take_decimal(&c, TC_MAX_CELLS, &next) && TC_SEES(&c, "]") &&
           next == number;
}

TC_INLINE bool parse_cell(cell_reader *r, candidate *cell, uint32_t *ids) {
    cell->rest = r->text;
    return tc_take_cell_number(&cell->rest, &r->expected, &cell->number) &&
           tc_take_cell(&cell->rest, &r->chunk->fields, &r->last, &cell->text, ids);
}

TC_INLINE void keep_cell(cell_reader *r, const candidate *cell, const uint32_t *ids) {
    tc_cell_rows *rows = &r->chunk->cells;
    TC_PUSH(&rows->metas, uint64_t, cell->text.meta);
    TC_PUSH(&rows->numbers, uint32_t, cell->number);
    for (uint32_t i = 0; i < cell->text.n_previous + cell->text.n_current; i++)
        TC_PUSH(&rows->ops, tc_listed_op, cell->number,
                ids[i] | (i < cell->text.n_previous ? TC_PREVIOUS_GROUP : 0));
    tc_next_cell_number(&r->expected);
    r->text = cell->rest;
}

/* The usual case: the expected cell, followed by another. */
TC_INLINE bool take_regular_cell(cell_reader *r, uint32_t *ids) {
    candidate cell;
    if (TC_UNLIKELY(!parse_cell(r, &cell, ids) || cell.number != r->expected.value ||
                    !TC_SEES(&cell.rest, " cell[")))
        return false;
    cell.rest.at++;
    keep_cell(r, &cell, ids);
    return true;
}

static void take_regular_cells(cell_reader *reader, int32_t slot, size_t max_cells) {
    cell_reader r = *reader; /* a copy can stay in registers */
    tc_repeats *repeats = &r.chunk->repeats;
    tc_cell_rows *rows = &r.chunk->cells;
    const char *begin = r.text.at;
    const bool may_repeat = tc_repeats_begin(repeats, rows, tc_left(&r.text), max_cells);
    /* Where nothing repeats, trying less and less often keeps the cost down. */
    size_t misses = 0, until_next_try = may_repeat ? 0 : SIZE_MAX;
    for (uint32_t ids[TC_MAX_CELL_IDS];;) {
        if (until_next_try-- == 0) {
            tc_cursor text = r.text;
            size_t copied = tc_repeats_copy(repeats, slot, &text, rows);
            if (copied) r.expected = tc_cell_number_of(r.expected.value + (uint32_t)copied);
            r.text = text;
            misses = copied ? 0 : misses + 1;
            until_next_try = misses / 2;
        }
        if (!take_regular_cell(&r, ids)) break;
        if (may_repeat) tc_repeats_add(repeats, (size_t)(r.text.at - begin), rows);
    }
    if (may_repeat) tc_repeats_end(repeats, slot, begin, rows);
    *reader = r;
}

/* The last cell, or one after damage or lost segments. */
static bool take_any_cell(cell_reader *r) {
    uint32_t ids[TC_MAX_CELL_IDS];
    candidate cell;
    if (!parse_cell(r, &cell, ids) || !ends_cell(cell.rest) || cell.number < r->expected.value)
        return false;
    if (cell.number > r->expected.value) {
        if (!r->after_gap && !next_cell_is(cell.rest, cell.number + 1)) return false;
        r->damaged += !r->after_gap;
        r->expected = tc_cell_number_of(cell.number);
    }
    tc_skip_blanks(&cell.rest);
    keep_cell(r, &cell, ids);
    r->after_gap = false;
    return true;
}

/* Moves past a cell that cannot be read, and returns whether another follows. */
static bool skip_cell(cell_reader *r) {
    const char *start = r->text.at++;
    if (!TC_FIND(&r->text, "cell[")) return false;
    if (memchr(start, TC_LOST_TEXT, (size_t)(r->text.at - start))) {
        r->after_gap = true;
    } else if (r->expected.value < TC_MAX_CELLS) {
        r->damaged++;
        tc_next_cell_number(&r->expected);
    }
    return true;
}

/* Returns whether the text ended with a whole cell. */
static bool parse_cells(tc_chunk *chunk, tc_cursor text, tc_snapshots_row *row) {
    size_t max_cells = tc_left(&text) / TC_MIN_CELL_TEXT + 1;
    if (!tc_vec_reserve(&chunk->cells.metas, max_cells * sizeof(uint64_t)) ||
        !tc_vec_reserve(&chunk->cells.numbers, max_cells * sizeof(uint32_t)))
        return false;
    cell_reader r = {.chunk = chunk, .text = text, .expected = tc_cell_number_of(0)};
    take_regular_cells(&r, row->slot, max_cells);
    bool whole = true;
    while (whole && tc_left(&r.text)) whole = take_any_cell(&r) || skip_cell(&r);
    row->cells_damaged = r.damaged;
    return whole;
}

void tc_parse_snapshot(tc_chunk *chunk, tc_event *event, const tc_message *message) {
    tc_snapshots_row *row = &event->row.snapshots;
    tc_cursor c = message->text;
    bool full_stop = tc_left(&c) && c.end[-1] == '.';
    c.end -= full_stop;
    tc_trim_end(&c);

    event->items.first = TC_COUNT(chunk->cells.metas, uint64_t);
    event->first_op = TC_COUNT(chunk->cells.ops, tc_listed_op);
    bool last_is_whole = parse_cells(chunk, c, row);
    row->cells_seen = (int32_t)(TC_COUNT(chunk->cells.metas, uint64_t) - event->items.first);
    row->ops_seen = (int64_t)(TC_COUNT(chunk->cells.ops, tc_listed_op) - event->first_op);

    bool needs_stop = !row->incast && row->slot >= 0;
    if (message->ending == TC_WHOLE)
        row->complete = full_stop || !needs_stop;
    else if (message->ending == TC_OPEN_END)
        row->complete = needs_stop ? full_stop : last_is_whole;
    row->cells_damaged += row->complete && !last_is_whole;

    tc_emit(chunk, event);
    if (row->cells_damaged) tc_emit_loss(chunk, message, TC_LOSS_DAMAGED_CELLS, row->cells_damaged);
    if (!row->complete) tc_emit_unfinished(chunk, message, TC_LOSS_HOST_CUT_SNAPSHOTS);
}

void tc_parse_flat_snapshot(tc_chunk *chunk, tc_event *event, const tc_message *message) {
    tc_flat_snapshots_row *row = &event->row.flat_snapshots;
    tc_cursor c = message->text;
    uint32_t size = UINT32_MAX, tag, ret;
    event->items.first = TC_COUNT(chunk->flat_entries, tc_flat_entry);
    row->complete = tc_take_flat(&c, &size, &chunk->flat_entries);
    event->items.count = TC_COUNT(chunk->flat_entries, tc_flat_entry) - event->items.first;
    row->entries_seen = (int32_t)event->items.count;
    row->size = size == UINT32_MAX ? -1 : (int32_t)size;
    row->tag = row->ret = -1;
    bool cut = message->ending == TC_HOST_CUT || message->ending == TC_DEVICE_CUT;
    if (row->complete && TC_TAKE(&c, " cellMatchTagId=") && tc_take_hex32(&c, UINT32_MAX, &tag) &&
        TC_TAKE(&c, ",")) {
        row->tag = tag;
        if (!cut && TC_TAKE(&c, " ret=0x") && tc_take_hex32(&c, UINT32_MAX, &ret)) row->ret = ret;
    }
    /* Only release 0.2 ends with the table, so a cut just there must not look like it. */
    row->complete &= row->ret >= 0 || !row->full_cover || (!cut && message->text.end[-1] == '}');
    tc_emit(chunk, event);
    if (!row->complete) tc_emit_unfinished(chunk, message, TC_LOSS_HOST_CUT_FLAT_SNAPSHOTS);
}
