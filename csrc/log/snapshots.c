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
    return TC_TAKE(&c, "cell[") && tc_take_decimal(&c, TC_MAX_CELLS, &next) && TC_SEES(&c, "]") &&
           next == number;
}

/* Smaller snapshots gain nothing from being kept, and larger ones would not stay in cache. */
enum { MIN_KEPT_BYTES = 2 << 10, MAX_KEPT_BYTES = 1 << 20, MAX_REPEAT = 64 };

/* How many cells from `first` on stand in `text` exactly as they did, follower included. */
TC_INLINE size_t count_repeats(const tc_last_snapshot *last, size_t first, tc_cursor text) {
    const tc_cell_start *starts = TC_ITEMS(last->starts, tc_cell_start);
    size_t end = first, known = TC_COUNT(last->starts, tc_cell_start);
    for (size_t step = 1; end + 1 < known;) {
        size_t next = TC_MIN(end + step, known - 1), size = starts[next].text - starts[end].text;
        if (tc_sees_bytes(&text, last->text.data + starts[end].text, size + strlen("cell["))) {
            text.at += size;
            end = next;
            step = TC_MIN(4 * step, MAX_REPEAT);
        } else if (step > 1) {
            step = 1;
        } else {
            break;
        }
    }
    return end - first;
}

/* Copies the rows of `count` repeated cells to `metas` and the ops, and returns their text's size.
 * `starts[0]` is where the first of them starts now. */
static size_t repeat_cells(tc_chunk *chunk, const tc_last_snapshot *last, size_t first,
                           size_t count, uint64_t *metas, tc_cell_start *starts) {
    const tc_cell_start *old = TC_ITEMS(last->starts, tc_cell_start) + first;
    const tc_cell_start shift = {starts->text - old->text, starts->ops - old->ops};
    for (size_t i = 1; i <= count; i++)
        starts[i] = (tc_cell_start){old[i].text + shift.text, old[i].ops + shift.ops};
    memcpy(metas, TC_ITEMS(chunk->metas, uint64_t) + last->first_cell + first,
           count * sizeof *metas);
    size_t ops_size = (old[count].ops - old->ops) * sizeof(tc_listed_op);
    if (ops_size &&
        tc_vec_reserve(&chunk->ops, ops_size)) /* first, because it can move the source */
        tc_vec_append_long(
            &chunk->ops, TC_ITEMS(chunk->ops, tc_listed_op) + last->first_op + old->ops, ops_size);
    return old[count].text - old->text;
}

static void keep_snapshot(tc_chunk *chunk, tc_last_snapshot *last, const char *text,
                          size_t n_starts, size_t first_cell, size_t first_op) {
    tc_vec starts = chunk->cell_starts;
    chunk->cell_starts = last->starts;
    *last = (tc_last_snapshot){last->text, starts, first_cell, first_op};
    last->text.size = chunk->cell_starts.size = 0;
    if (n_starts > 1)
        tc_vec_append_long(&last->text, text,
                           TC_ITEMS(starts, tc_cell_start)[n_starts - 1].text + strlen("cell["));
    last->starts.size =
        last->text.size && !chunk->ops.failed ? n_starts * sizeof(tc_cell_start) : 0;
}

/* Returns whether the text ended with a whole cell. */
static bool parse_cells(tc_chunk *chunk, tc_cursor text, int32_t slot, int32_t *damaged) {
    size_t most = tc_left(&text) / TC_MIN_CELL_TEXT + 1, n = 0;
    if (!tc_vec_reserve(&chunk->metas, most * sizeof(uint64_t)) ||
        !tc_vec_reserve(&chunk->cell_numbers, most * sizeof(uint32_t)))
        return false;
    uint64_t *metas = TC_ITEMS(chunk->metas, uint64_t) + TC_COUNT(chunk->metas, uint64_t);
    uint32_t *numbers =
        TC_ITEMS(chunk->cell_numbers, uint32_t) + TC_COUNT(chunk->cell_numbers, uint32_t);
    const char *const begin = text.at;
    const size_t first_op = TC_COUNT(chunk->ops, tc_listed_op);
    tc_last_snapshot *earlier = &chunk->last_snapshots[(uint32_t)slot % TC_LAST_SNAPSHOTS];
    tc_cell_start *starts = NULL;
    size_t n_starts = 0; /* n + 1, for as long as each cell is whole and followed by the next */
    if (tc_left(&text) >= MIN_KEPT_BYTES && tc_left(&text) <= MAX_KEPT_BYTES &&
        tc_vec_reserve(&chunk->cell_starts, (most + 1) * sizeof *starts)) {
        starts = TC_ITEMS(chunk->cell_starts, tc_cell_start);
        starts[n_starts++] = (tc_cell_start){0, 0};
    }
    bool in_sequence = n_starts;
    size_t next_try = 0, misses = 0;
    tc_last_cell last = {0};
    tc_cell_number expected = tc_cell_number_of(0);
    bool after_gap = false, whole = true;
    for (uint32_t ids[TC_MAX_CELL_IDS]; tc_left(&text);) {
        if (in_sequence && n >= next_try) {
            size_t count = count_repeats(earlier, n, text);
            /* Where nothing repeats, trying less and less often keeps the cost down. */
            misses = count ? 0 : misses + 1;
            next_try = n + count + 1 + misses / 2;
            if (count) {
                text.at += repeat_cells(chunk, earlier, n, count, metas + n, starts + n);
                for (size_t i = n; i < n + count; i++) numbers[i] = (uint32_t)i;
                n_starts = (n += count) + 1;
                expected = tc_cell_number_of((uint32_t)n);
            }
        }
        tc_cursor c = text;
        tc_cell_text cell;
        uint32_t number;
        bool good = tc_take_cell_number(&c, &expected, &number) &&
                    tc_take_cell(&c, &chunk->fields, &last, &cell, ids);
        bool usual = good && number == expected.value && TC_SEES(&c, " cell[");
        in_sequence &= usual;
        if (TC_LIKELY(usual)) {
            c.at++;
        } else if (good && ends_cell(c) &&
                   (number == expected.value ||
                    (number > expected.value && (after_gap || next_cell_is(c, number + 1))))) {
            *damaged += number != expected.value && !after_gap;
            expected = tc_cell_number_of(number);
            tc_skip_blanks(&c);
        } else {
            const char *start = text.at++;
            if (!(whole = TC_FIND(&text, "cell["))) break;
            if (memchr(start, TC_GAP, (size_t)(text.at - start))) {
                after_gap = true;
            } else if (expected.value < TC_MAX_CELLS) {
                ++*damaged;
                tc_next_cell_number(&expected);
            }
            continue;
        }
        metas[n] = cell.meta;
        numbers[n++] = number;
        for (uint32_t i = 0; i < cell.n_previous + cell.n_current; i++)
            TC_PUSH(&chunk->ops, tc_listed_op, number,
                    ids[i] | (uint32_t)(i < cell.n_previous) << 31);
        tc_next_cell_number(&expected);
        after_gap = false;
        text = c;
        if (in_sequence)
            starts[n_starts++] =
                (tc_cell_start){(uint32_t)(c.at - begin),
                                (uint32_t)(TC_COUNT(chunk->ops, tc_listed_op) - first_op)};
    }
    if (starts)
        keep_snapshot(chunk, earlier, begin, n_starts, TC_COUNT(chunk->metas, uint64_t), first_op);
    chunk->metas.size += n * sizeof *metas;
    chunk->cell_numbers.size += n * sizeof *numbers;
    return whole;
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
    bool last_is_whole = parse_cells(chunk, c, row->slot, &row->cells_damaged);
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
