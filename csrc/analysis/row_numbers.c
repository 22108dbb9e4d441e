/* Numbers rows: the distinct ones of some columns, and values by their place in a sorted list. */
#include "api/analysis.h"
#include "base/support.h"
#include <stdlib.h>

enum { ROWS_AT_ONCE = 256, FIRST_SLOTS = 64 };

typedef struct {
    size_t n_columns, n_slots;
    tc_vec keys;     /* each distinct row's hash, and then its values */
    uint32_t *slots; /* one more than a row's number, or 0 */
    uint32_t count;
} numbering;

TC_INLINE void widen_column(uint64_t *to, size_t stride, const char *from, size_t width,
                            size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t value = 0;
        memcpy(&value, from + i * width, width);
        to[i * stride] = value;
    }
}

/* Each row has its values from the second word on. */
static void widen(uint64_t *rows, const tc_key_column *columns, size_t n_columns, size_t first,
                  size_t count) {
    for (size_t i = 0; i < n_columns; i++) {
        const char *from = columns[i].values + first * columns[i].width;
        switch (columns[i].width) {
        case 1: widen_column(rows + 1 + i, 1 + n_columns, from, 1, count); break;
        case 2: widen_column(rows + 1 + i, 1 + n_columns, from, 2, count); break;
        case 4: widen_column(rows + 1 + i, 1 + n_columns, from, 4, count); break;
        default: widen_column(rows + 1 + i, 1 + n_columns, from, 8, count);
        }
    }
}

TC_INLINE const uint64_t *key_of(const numbering *n, uint32_t number) {
    return TC_ITEMS(n->keys, uint64_t) + number * (1 + n->n_columns);
}

TC_INLINE uint32_t *slot_for(const numbering *n, const uint64_t *row) {
    for (size_t at = row[0] >> 32;; at++) {
        uint32_t *slot = n->slots + (at & (n->n_slots - 1));
        if (!*slot) return slot;
        const uint64_t *key = key_of(n, *slot - 1);
        if (key[0] == row[0] && tc_have_same_words(key + 1, row + 1, n->n_columns * sizeof *row))
            return slot;
    }
}

static bool make_room(numbering *n, size_t more) {
    if (!tc_vec_reserve(&n->keys, more * (1 + n->n_columns) * sizeof(uint64_t))) return false;
    if (2 * (n->count + more) <= n->n_slots) return true;
    while (2 * (n->count + more) > n->n_slots) n->n_slots = TC_MAX(4 * n->n_slots, FIRST_SLOTS);
    free(n->slots);
    if (!(n->slots = calloc(n->n_slots, sizeof *n->slots))) return false;
    for (uint32_t number = 0; number < n->count; number++)
        *slot_for(n, key_of(n, number)) = number + 1;
    return true;
}

TC_INLINE uint32_t number_of(numbering *n, uint64_t *row, int64_t position, tc_vec *firsts) {
    row[0] = 0;
    for (size_t i = 1; i <= n->n_columns; i++)
        row[0] = ((row[0] ^ row[0] >> 32) + (row[i] ^ row[i] >> 32)) * TC_GOLDEN_RATIO_64;
    uint32_t *slot = slot_for(n, row);
    if (!*slot) {
        uint64_t *key = TC_ITEMS(n->keys, uint64_t) + TC_COUNT(n->keys, uint64_t);
        for (size_t i = 0; i <= n->n_columns; i++) key[i] = row[i];
        n->keys.size += (1 + n->n_columns) * sizeof *row;
        TC_PUSH(firsts, int64_t, position);
        *slot = ++n->count;
    }
    return *slot - 1;
}

tc_status tc_number_rows(const tc_key_column *columns, size_t n_columns, size_t n_rows,
                         int64_t *numbers, tc_vec *firsts) {
    const size_t stride = 1 + n_columns;
    numbering n = {.n_columns = n_columns};
    uint64_t *rows = n_rows < INT32_MAX ? malloc(ROWS_AT_ONCE * stride * sizeof *rows) : NULL;
    bool ok = rows;
    for (size_t first = 0; ok && first < n_rows; first += ROWS_AT_ONCE) {
        const size_t count = TC_MIN(ROWS_AT_ONCE, n_rows - first);
        widen(rows, columns, n_columns, first, count);
        ok = make_room(&n, count);
        for (size_t i = 0, at = first; ok && i < count; i++, at++) {
            uint64_t *row = rows + i * stride;
            const bool repeats =
                i && tc_have_same_words(row - stride + 1, row + 1, n_columns * sizeof *row);
            numbers[at] = repeats ? numbers[at - 1] : number_of(&n, row, (int64_t)at, firsts);
        }
    }
    free(rows);
    free(n.slots);
    tc_vec_free(&n.keys);
    return ok && !firsts->failed ? TC_OK : TC_NO_MEMORY;
}

/* The first place, from `near`, whose value is not below `value`. Steps double until they pass it.
 */
static size_t place_of(const int64_t *sorted, size_t count, int64_t value, size_t near) {
    size_t low = near, high = near;
    for (size_t step = 1; low > 0 && sorted[low] > value; step *= 2) {
        high = low;
        low -= TC_MIN(step, low);
    }
    for (size_t step = 1; high < count - 1 && sorted[high] < value; step *= 2) {
        low = high + 1;
        high += TC_MIN(step, count - 1 - high);
    }
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (sorted[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool tc_find_places(const int64_t *sorted, size_t n_sorted, const int64_t *values, size_t count,
                    uint32_t *places) {
    for (size_t i = 0, at = 0; i < count; i++) {
        if (!n_sorted) return false;
        /* Most values are in a run of integers with the one before. */
        const size_t guess = at + ((size_t)values[i] - (size_t)sorted[at]);
        const bool is_right = guess < n_sorted && sorted[guess] == values[i];
        at = is_right ? guess : place_of(sorted, n_sorted, values[i], at);
        if (sorted[at] != values[i]) return false;
        places[i] = (uint32_t)at;
    }
    return true;
}
