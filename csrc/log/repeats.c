#include "log/repeats.h"

/* Smaller snapshots gain nothing from being kept, and larger ones would not stay in cache. */
enum { MIN_KEPT_BYTES = 2 << 10, MAX_KEPT_BYTES = 1 << 20 };
enum { MAX_CELLS_PER_COMPARISON = 64 };
/* A cell repeats only if the start of the next does too, or a list could have grown. */
enum { FOLLOWER_BYTES = sizeof "cell[" - 1 };

static tc_regular_cells *kept_for(tc_repeats *repeats, int32_t slot) {
    return &repeats->by_slot[(uint32_t)slot % TC_KEPT_SLOTS];
}

void tc_repeats_clear(tc_repeats *repeats) {
    for (int i = 0; i < TC_KEPT_SLOTS; i++) repeats->by_slot[i].starts.size = 0;
}

void tc_repeats_free(tc_repeats *repeats) {
    for (int i = 0; i < TC_KEPT_SLOTS; i++) {
        tc_vec_free(&repeats->by_slot[i].text);
        tc_vec_free(&repeats->by_slot[i].starts);
    }
    tc_vec_free(&repeats->current.starts);
}

bool tc_repeats_begin(tc_repeats *repeats, const tc_cell_rows *rows, size_t text_size,
                      size_t max_cells) {
    tc_regular_cells *current = &repeats->current;
    current->starts.size = 0;
    if (text_size < MIN_KEPT_BYTES || text_size > MAX_KEPT_BYTES ||
        !tc_vec_reserve(&current->starts, (max_cells + 1) * sizeof(tc_cell_start)))
        return false;
    current->first_cell = TC_COUNT(rows->metas, uint64_t);
    current->first_op = TC_COUNT(rows->ops, tc_listed_op);
    tc_repeats_add(repeats, 0, rows);
    return true;
}

/* Compares ever longer runs of cells, and single ones again near a difference. */
static size_t count_repeats(const tc_regular_cells *kept, size_t first, tc_cursor text) {
    const tc_cell_start *starts = TC_ITEMS(kept->starts, tc_cell_start);
    size_t end = first, n_starts = TC_COUNT(kept->starts, tc_cell_start);
    for (size_t step = 1; end + 1 < n_starts;) {
        size_t next = TC_MIN(end + step, n_starts - 1);
        size_t size = starts[next].text - starts[end].text;
        if (tc_sees_bytes(&text, kept->text.data + starts[end].text, size + FOLLOWER_BYTES)) {
            text.at += size;
            end = next;
            step = TC_MIN(4 * step, MAX_CELLS_PER_COMPARISON);
        } else if (step > 1) {
            step = 1;
        } else {
            break;
        }
    }
    return end - first;
}

/* Appends items of `vec` to itself. Room is made first, because that can move them. */
static void append_again(tc_vec *vec, size_t first, size_t count, size_t item_size) {
    if (count && tc_vec_reserve(vec, count * item_size))
        tc_vec_append_long(vec, vec->data + first * item_size, count * item_size);
}

size_t tc_repeats_copy(tc_repeats *repeats, int32_t slot, tc_cursor *text, tc_cell_rows *rows) {
    const tc_regular_cells *kept = kept_for(repeats, slot);
    tc_vec *starts = &repeats->current.starts;
    size_t first = TC_COUNT(*starts, tc_cell_start) - 1;
    size_t count = count_repeats(kept, first, *text);
    if (count == 0) return 0;

    const tc_cell_start *then = TC_ITEMS(kept->starts, tc_cell_start) + first;
    tc_cell_start *now = TC_ITEMS(*starts, tc_cell_start) + first;
    const tc_cell_start shift = {now->text - then->text, now->ops - then->ops};
    for (size_t i = 1; i <= count; i++)
        now[i] = (tc_cell_start){then[i].text + shift.text, then[i].ops + shift.ops};
    starts->size += count * sizeof *now;

    append_again(&rows->metas, kept->first_cell + first, count, sizeof(uint64_t));
    append_again(&rows->numbers, kept->first_cell + first, count, sizeof(uint32_t));
    append_again(&rows->ops, kept->first_op + then->ops, then[count].ops - then->ops,
                 sizeof(tc_listed_op));
    text->at += then[count].text - then->text;
    return count;
}

void tc_repeats_end(tc_repeats *repeats, int32_t slot, const char *text, const tc_cell_rows *rows) {
    tc_regular_cells *kept = kept_for(repeats, slot), ended = repeats->current;
    size_t n_cells = TC_COUNT(ended.starts, tc_cell_start) - 1;
    size_t text_size = TC_ITEMS(ended.starts, tc_cell_start)[n_cells].text;
    /* The slot's old text is still in cache, so its memory takes the new one. */
    repeats->current.starts = kept->starts;
    ended.text = kept->text;
    ended.text.size = 0;
    if (n_cells) tc_vec_append_long(&ended.text, text, text_size + FOLLOWER_BYTES);
    if (!ended.text.size || rows->ops.failed) ended.starts.size = 0;
    *kept = ended;
}
