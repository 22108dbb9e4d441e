/* The text of one cell. Reading compares the redundant fields with what writing would give,
 * so the two cannot drift apart. */
#pragma once
#include "base/text.h"
#include "codec/cell.h"

enum { TC_MIN_CELL_TEXT = 64, TC_MAX_CELL_IDS = 510 };

/* " curType=... tagId=0x" depends on the low 24 bits alone, and a table has few such values. */
typedef struct {
    uint32_t key[256]; /* those bits plus 1; 0 for an empty entry */
    uint8_t size[256];
    char text[256][80];
} tc_fields_cache;

void tc_fields_cache_store(tc_fields_cache *cache, unsigned entry, uint32_t bits);

TC_INLINE unsigned tc_fields_entry(tc_fields_cache *cache, uint64_t meta) {
    uint32_t bits = meta & 0xffffff;
    /* No two of the commonest values, three types with counts below 4, share an entry. */
    unsigned entry = ((bits & 3) | (bits >> 2 & 12) | (bits >> 4 & 0x30) | (bits >> 10 & 0xc0)) ^
                     (((bits & 0xfcfccc) * 0x9e3779b1u) >> 24);
    if (TC_UNLIKELY(cache->key[entry] != bits + 1)) tc_fields_cache_store(cache, entry, bits);
    return entry;
}

/* "cell[" is followed by a number and "]", which are kept as text because they count up. */
typedef struct {
    uint32_t value, until_carry;
    unsigned size;
    uint64_t text, mask, unit;
} tc_cell_number;

enum { TC_LONG_CELL_NUMBER = 10000000 }; /* from here on the text outgrows its word */

TC_INLINE tc_cell_number tc_cell_number_of(uint32_t value) {
    if (value >= TC_LONG_CELL_NUMBER) return (tc_cell_number){.value = value, .text = 1};
    uint64_t digits = tc_decimal_digits(value) >> 8;
    unsigned zeros = (unsigned)__builtin_ctzll(digits | 1ull << 48) / 8 * 8;
    uint64_t text = digits | TC_EACH_BYTE('0') >> 8 | (uint64_t)']' << 56;
    return (tc_cell_number){value,         9 - (uint32_t)(digits >> 48), 8 - zeros / 8,
                            text >> zeros, UINT64_MAX >> zeros,          1ull << (48 - zeros)};
}

TC_INLINE void tc_next_cell_number(tc_cell_number *number) {
    if (TC_UNLIKELY(number->until_carry == 0)) {
        *number = tc_cell_number_of(number->value + 1);
        return;
    }
    number->value++;
    number->until_carry--;
    number->text += number->unit;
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

/* Every compiler that builds this has 16-byte vectors, whatever the CPU. */
typedef uint64_t tc_bytes16 __attribute__((vector_size(16), aligned(1), may_alias));

TC_INLINE tc_bytes16 tc_difference(const char *a, const char *b, size_t at) {
    return *(const tc_bytes16 *)(a + at) ^ *(const tc_bytes16 *)(b + at);
}

/* Compares `size` bytes, which are 48 to 64, or with `longer` up to 96. */
TC_INLINE bool tc_same_text(const char *a, const char *b, size_t size, bool longer) {
    tc_bytes16 any = tc_difference(a, b, 0) | tc_difference(a, b, 16) | tc_difference(a, b, 32) |
                     tc_difference(a, b, size - 16);
    if (longer) any |= tc_difference(a, b, size - 32) | tc_difference(a, b, size - 48);
    return (any[0] | any[1]) == 0;
}

TC_INLINE bool tc_take_meta(tc_cursor *c, tc_fields_cache *cache, tc_last_cell *last) {
    /* The second word holds the types and counts, which is where neighbours mostly differ. */
    if (last->size && tc_left(c) >= last->size && tc_load8(c->at + 8) == tc_load8(last->text + 8) &&
        tc_same_text(c->at, last->text, last->size, true)) {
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
    if (tc_left(c) < size || !tc_same_text(c->at, cache->text[entry], size, false)) return false;
    c->at += size;

    /* The tag's digits are the meta word's own, less the last eight. */
    size_t tag_digits = digits > 8 ? digits - 8 : 1;
    uint64_t expected = digits > 8 ? tc_load8(start) : '0';
    if ((tc_peek8(c, 0) ^ expected) << (64 - 8 * tag_digits)) return false;
    c->at += tag_digits;
    *last = (tc_last_cell){start, (size_t)(c->at - start), meta};
    return true;
}

/* The value of `count` digits, 1 to 4, that begin `digits`; too large if one is a leading zero. */
TC_INLINE uint32_t tc_small_value(uint64_t digits, unsigned count) {
    uint32_t padded = ((digits & 0xff) == 0) & (count > 1);
    uint32_t pairs = ((uint32_t)digits << (32 - 8 * count)) * 2561 >> 8 & 0x00ff00ff;
    return pairs * 6553601 >> 16 | padded << 31;
}

static __attribute__((noinline, unused)) const char *tc_long_id_end(tc_cursor c, uint32_t *id) {
    uint32_t func, op;
    if (!tc_take_plain_decimal(&c, TC_MAX_FUNC, &func) || !TC_TAKE(&c, "!") ||
        !tc_take_plain_decimal(&c, TC_MAX_OP, &op))
        return NULL;
    *id = func << TC_OP_BITS | op;
    return c.at;
}

/* Reads "func!op". Nearly every id fits in one word together with the byte after it. */
TC_INLINE bool tc_take_id(tc_cursor *c, uint32_t *id) {
    uint64_t digits = tc_peek8(c, 0) ^ TC_EACH_BYTE('0');
    uint64_t others = ((digits + TC_EACH_BYTE(0x76)) | digits) & TC_EACH_BYTE(0x80);
    uint64_t later = others & (others - 1);
    if (TC_LIKELY(later)) {
        unsigned mark = (unsigned)__builtin_ctzll(others) / 8,
                 end = (unsigned)__builtin_ctzll(later) / 8;
        if (TC_LIKELY(((mark - 1) | (end - mark - 2)) < 4)) {
            uint32_t func = tc_small_value(digits, mark),
                     op = tc_small_value(digits >> 8 * (mark + 1), end - mark - 1);
            bool fine = (c->at[mark] == '!') & (func <= TC_MAX_FUNC) & (op <= TC_MAX_OP);
            *id = func << TC_OP_BITS | op;
            if (!fine) return false;
            c->at += end;
            return true;
        }
    }
    const char *end = tc_long_id_end(*c, id);
    if (end) c->at = end;
    return end != NULL;
}

/* Reads "func!op,...]". Unset entries are not printed, so there may be fewer than `count`. */
TC_INLINE bool tc_take_ids(tc_cursor *c, uint32_t count, uint32_t *ids, uint32_t *n_ids) {
    *n_ids = 0;
    if (TC_UNLIKELY(TC_TAKE(c, "]"))) return true;
    do {
        if (!tc_take_id(c, &ids[(*n_ids)++])) return false;
    } while (*n_ids < count && TC_TAKE(c, ","));
    return TC_TAKE(c, "]");
}

/* Reads what follows "cell[N]". `ids` gets the previous group and then the current one. */
TC_INLINE bool tc_take_cell(tc_cursor *c, tc_fields_cache *cache, tc_last_cell *last,
                            tc_cell_text *cell, uint32_t ids[TC_MAX_CELL_IDS]) {
    if (!TC_TAKE(c, ": meta=0x") || !tc_take_meta(c, cache, last)) return false;
    *cell = (tc_cell_text){.meta = last->meta};
    tc_group previous = tc_group_of(cell->meta, true), current = tc_group_of(cell->meta, false);
    if (tc_is_listed(previous, true) &&
        !(TC_TAKE(c, " prev=[") && tc_take_ids(c, previous.count, ids, &cell->n_previous)))
        return false;
    return !tc_is_listed(current, false) ||
           (TC_TAKE(c, " cur=[") &&
            tc_take_ids(c, current.count, ids + cell->n_previous, &cell->n_current));
}

/* Reads "cell[N]". Knowing the likely N lets the CPU run ahead of the digits. */
TC_INLINE bool tc_take_cell_number(tc_cursor *c, const tc_cell_number *likely, uint32_t *number) {
    if (!TC_TAKE(c, "cell[")) return false;
    if (TC_UNLIKELY((tc_peek8(c, 0) & likely->mask) != likely->text))
        return tc_take_plain_decimal(c, TC_MAX_CELLS - 1, number) && TC_TAKE(c, "]");
    c->at += likely->size;
    *number = likely->value;
    return true;
}

/* Reads "{size = N -> " and then entries, until "}" or until one is cut or malformed. */
bool tc_take_flat(tc_cursor *c, uint32_t *n_cells, tc_vec *entries);
