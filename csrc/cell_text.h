/* The text of one cell. Reading compares the redundant fields with what writing would give,
 * so the two cannot drift apart. */
#pragma once
#include "cell.h"
#include "text.h"

enum { TC_MIN_FIELDS_TEXT = 49, TC_MAX_CELL_IDS = 510 };

/* " curType=... tagId=0x" depends on the low 24 bits alone, and a table has few such values. */
typedef struct {
    uint32_t key[256]; /* those bits plus 1; 0 for an empty entry */
    uint8_t size[256];
    char text[256][80];
} tc_fields_cache;

void tc_fields_cache_store(tc_fields_cache *cache, unsigned entry, uint32_t bits);

TC_INLINE unsigned tc_fields_entry(tc_fields_cache *cache, uint64_t meta) {
    uint32_t bits = meta & 0xffffff;
    unsigned entry = (bits * 0x9e3779b1u) >> 24;
    if (TC_UNLIKELY(cache->key[entry] != bits + 1)) tc_fields_cache_store(cache, entry, bits);
    return entry;
}

/* The text from the meta word's first digit to the tag's last, of the cell read before. */
typedef struct {
    const char *text;
    size_t size;
    uint64_t meta;
} tc_last_cell;

typedef struct {
    uint64_t meta;
    uint32_t n_previous, n_current;
} tc_cell_text;

TC_INLINE uint64_t tc_difference(const char *a, const char *b, size_t n_words) {
    uint64_t difference = 0;
    for (size_t i = 0; i < n_words; i++) difference |= tc_load8(a + 8 * i) ^ tc_load8(b + 8 * i);
    return difference;
}

/* Compares `size` bytes, where 48 <= size <= 48 + 8 * tail_words. */
TC_INLINE bool tc_same_text(const char *a, const char *b, size_t size, size_t tail_words) {
    size_t tail = size - 8 * tail_words;
    return (tc_difference(a, b, 6) | tc_difference(a + tail, b + tail, tail_words)) == 0;
}

TC_INLINE bool tc_take_meta(tc_cursor *c, tc_fields_cache *cache, tc_last_cell *last) {
    if (last->size && tc_left(c) >= last->size && tc_load8(c->at) == tc_load8(last->text) &&
        tc_same_text(c->at, last->text, last->size, 5)) {
        c->at += last->size;
        return true;
    }
    const char *start = c->at;
    uint64_t meta;
    if (!tc_take_hex(c, &meta)) return false;
    size_t digits = (size_t)(c->at - start);
    if (*start == '0' && digits > 1) return false;

    unsigned entry = tc_fields_entry(cache, meta);
    size_t size = cache->size[entry];
    if (tc_left(c) < size || !tc_same_text(c->at, cache->text[entry], size, 2)) return false;
    c->at += size;

    /* The tag's digits are the meta word's own, less the last eight. */
    size_t tag_digits = digits > 8 ? digits - 8 : 1;
    uint64_t expected = digits > 8 ? tc_load8(start) : '0';
    if ((tc_peek8(c, 0) ^ expected) << (64 - 8 * tag_digits)) return false;
    c->at += tag_digits;
    *last = (tc_last_cell){start, (size_t)(c->at - start), meta};
    return true;
}

/* Reads "func!op,...]". Unset entries are not printed, so there may be fewer than `count`. */
TC_INLINE bool tc_take_ids(tc_cursor *c, uint32_t count, uint32_t *ids, uint32_t *n_ids) {
    uint32_t n = 0;
    if (!TC_SEES(c, "]")) do {
            uint32_t func, op;
            if (n == count || !tc_take_short_decimal(c, &func) || !TC_TAKE(c, "!") ||
                !tc_take_short_decimal(c, &op) || func > TC_MAX_FUNC || op > TC_MAX_OP)
                return false;
            ids[n++] = func << TC_OP_BITS | op;
        } while (TC_TAKE(c, ","));
    *n_ids = n;
    return TC_TAKE(c, "]");
}

/* Reads what follows "cell[N". `ids` gets the previous group and then the current one. */
TC_INLINE bool tc_take_cell(tc_cursor *c, tc_fields_cache *cache, tc_last_cell *last,
                            tc_cell_text *cell, uint32_t ids[TC_MAX_CELL_IDS]) {
    if (!TC_TAKE(c, "]: meta=0x") || !tc_take_meta(c, cache, last)) return false;
    *cell = (tc_cell_text){.meta = last->meta};
    tc_group previous = tc_group_of(cell->meta, true), current = tc_group_of(cell->meta, false);
    if (tc_is_listed(previous, true) &&
        !(TC_TAKE(c, " prev=[") && tc_take_ids(c, previous.count, ids, &cell->n_previous)))
        return false;
    return !tc_is_listed(current, false) ||
           (TC_TAKE(c, " cur=[") &&
            tc_take_ids(c, current.count, ids + cell->n_previous, &cell->n_current));
}

/* Reads "cell[N". Knowing the likely N lets the CPU run ahead of the digits. */
TC_INLINE bool tc_take_cell_number(tc_cursor *c, uint32_t likely, uint32_t *number) {
    if (!TC_TAKE(c, "cell[")) return false;
    if (likely < 10000000) {
        uint64_t digits = tc_decimal_digits(likely) >> 8;
        unsigned zeros = (unsigned)__builtin_ctzll(digits | 1ull << 48) / 8;
        uint64_t expected = digits | TC_EACH_BYTE('0') >> 8 | (uint64_t)']' << 56;
        if (TC_LIKELY(tc_peek8(c, 0) << 8 * zeros == (expected >> 8 * zeros) << 8 * zeros)) {
            c->at += 7 - zeros;
            *number = likely;
            return true;
        }
    }
    return !TC_SEES(c, "0") ? tc_take_decimal(c, TC_MAX_CELLS - 1, number)
                            : (*number = 0, TC_TAKE(c, "0"));
}

/* Reads "{size = N -> " and then entries, until "}" or until one is cut or malformed. */
bool tc_take_flat(tc_cursor *c, uint32_t *n_cells, tc_vec *entries);
