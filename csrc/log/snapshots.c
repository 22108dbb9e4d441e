/* Parses snapshots, keeping every cell that is whole and agrees with itself. */
#include "events.h"

static bool parse_heading(tc_cursor *c, tc_snapshots_row *row) {
    if (TC_SEES(c, "cell[")) { /* a pasted table */
        row->slot = -1;
        return true;
    }
    row->incast = TC_TAKE(c, "[UpdateSlots]  incast slot ");
    return (row->incast || TC_TAKE(c, "[UpdateSlots]  slot ")) &&
           tc_take_index(c, INT32_MAX, &row->slot) &&
           (row->incast ? TC_TAKE(c, "  cellMatchTagId=") : TC_TAKE(c, ", cellMatchTagId=")) &&
           tc_take_hex32(c, UINT32_MAX, &row->tag) && TC_TAKE(c, ", ret=0x") &&
           tc_take_hex32(c, UINT32_MAX, &row->ret) && TC_FIND(c, "CellMatchPartial=") &&
           TC_TAKE(c, "CellMatchPartial=");
}

/* Whether a cell can end here: before another one, a gap or the end, any of which may be cut. */
static bool ends_cell(tc_cursor c) {
    if (tc_left(&c) && *c.at != ' ' && *c.at != TC_GAP) return false;
    tc_skip_blanks(&c);
    const char *gap = memchr(c.at, TC_GAP, TC_MIN(tc_left(&c), 5));
    if (gap) c.end = gap;
    return TC_SEES_START_OF(&c, "cell[");
}

/* A number out of sequence is believed only if the next cell continues from it. */
static bool next_cell_is(tc_cursor c, uint32_t number) {
    uint32_t next;
    tc_skip_blanks(&c);
    return tc_take_cell_number(&c, number, &next) && next == number;
}

TC_INLINE void keep_cell(tc_chunk *chunk, uint32_t number, const tc_cell_text *cell,
                         const uint32_t *ids) {
    tc_vec_append(&chunk->metas, &cell->meta, sizeof cell->meta);
    tc_vec_append(&chunk->cell_numbers, &number, sizeof number);
    for (uint32_t i = 0; i < cell->n_previous + cell->n_current; i++)
        TC_PUSH(&chunk->ops, tc_listed_op, number, ids[i] | (uint32_t)(i < cell->n_previous) << 31);
}

/* Returns whether the text ended with a whole cell. */
static bool parse_cells(tc_chunk *chunk, tc_cursor text, int32_t *damaged) {
    tc_last_cell last = {0};
    uint32_t expected = 0, ids[TC_MAX_CELL_IDS];
    bool after_gap = false;
    while (tc_left(&text)) {
        tc_cursor c = text;
        tc_cell_text cell;
        uint32_t number;
        if (TC_LIKELY(tc_take_cell_number(&c, expected, &number) &&
                      tc_take_cell(&c, &chunk->fields, &last, &cell, ids) &&
                      (TC_SEES(&c, " cell[") || ends_cell(c))) &&
            (TC_LIKELY(number == expected) ||
             (number > expected && (after_gap || next_cell_is(c, number + 1))))) {
            *damaged += number != expected && !after_gap;
            keep_cell(chunk, number, &cell, ids);
            expected = number + 1;
            after_gap = false;
            text = c;
            if (!TC_SEES(&text, " c"))
                tc_skip_blanks(&text);
            else
                text.at++;
            continue;
        }
        const char *start = text.at++;
        bool more = TC_FIND(&text, "cell[");
        if (!more) return false;
        if (memchr(start, TC_GAP, (size_t)(text.at - start))) {
            after_gap = true;
        } else {
            ++*damaged;
            expected += expected < TC_MAX_CELLS;
        }
    }
    return true;
}

void tc_parse_snapshot(tc_chunk *chunk, tc_message message) {
    tc_event event = tc_event_of(TC_SNAPSHOT, &message);
    tc_snapshots_row *row = &event.snapshot;
    tc_cursor c = message.text;
    if (!parse_heading(&c, row)) {
        tc_emit_unfinished(chunk, &message, TC_LOSS_CUT_RECORDS);
        return;
    }
    bool full_stop = tc_left(&c) && c.end[-1] == '.';
    c.end -= full_stop;
    tc_trim_end(&c);

    event.items.first = TC_COUNT(chunk->metas, uint64_t);
    event.first_op = TC_COUNT(chunk->ops, tc_listed_op);
    bool last_is_whole = parse_cells(chunk, c, &row->cells_damaged);
    row->cells_seen = (int32_t)(TC_COUNT(chunk->metas, uint64_t) - event.items.first);
    row->ops_seen = (int64_t)(TC_COUNT(chunk->ops, tc_listed_op) - event.first_op);

    bool needs_stop = !row->incast && row->slot >= 0;
    if (message.ending == TC_WHOLE)
        row->complete = full_stop || !needs_stop;
    else if (message.ending == TC_OPEN_END)
        row->complete = needs_stop ? full_stop : last_is_whole;
    row->cells_damaged += row->complete && !last_is_whole;

    tc_emit(chunk, &event);
    if (row->cells_damaged)
        tc_emit_loss(chunk, &message, TC_LOSS_DAMAGED_CELLS, row->cells_damaged);
    if (!row->complete) tc_emit_unfinished(chunk, &message, TC_LOSS_HOST_CUT_SNAPSHOTS);
}

void tc_parse_flat_snapshot(tc_chunk *chunk, tc_message message) {
    tc_event event = tc_event_of(TC_FLAT_SNAPSHOT, &message);
    tc_flat_snapshots_row *row = &event.flat;
    tc_cursor c = message.text;
    row->full_cover = TC_TAKE(&c, "[UpdateSlots] slot ");
    if (!((row->full_cover || TC_TAKE(&c, "[UpdateSlots]  slot ")) &&
          tc_take_index(&c, INT32_MAX, &row->slot) &&
          (row->full_cover ? TC_TAKE(&c, "  CellMatchFull=")
                           : TC_TAKE(&c, " CellMatchPartial=")))) {
        tc_emit_unfinished(chunk, &message, TC_LOSS_CUT_RECORDS);
        return;
    }
    uint32_t size = UINT32_MAX, tag, ret;
    event.items.first = TC_COUNT(chunk->flat_entries, tc_flat_entry);
    row->complete = tc_take_flat(&c, &size, &chunk->flat_entries);
    event.items.count = TC_COUNT(chunk->flat_entries, tc_flat_entry) - event.items.first;
    row->entries_seen = (int32_t)event.items.count;
    row->size = size == UINT32_MAX ? -1 : (int32_t)size;
    row->tag = row->ret = -1;
    bool cut = message.ending == TC_HOST_CUT || message.ending == TC_DEVICE_CUT;
    if (row->complete && TC_TAKE(&c, " cellMatchTagId=") && tc_take_hex32(&c, UINT32_MAX, &tag) &&
        TC_TAKE(&c, ",")) {
        row->tag = tag;
        if (!cut && TC_TAKE(&c, " ret=0x") && tc_take_hex32(&c, UINT32_MAX, &ret)) row->ret = ret;
    }
    /* Only release 0.2 ends with the table, so a cut just there must not look like it. */
    row->complete &= row->ret >= 0 || !row->full_cover || (!cut && message.text.end[-1] == '}');
    tc_emit(chunk, &event);
    if (!row->complete) tc_emit_unfinished(chunk, &message, TC_LOSS_HOST_CUT_FLAT_SNAPSHOTS);
}
