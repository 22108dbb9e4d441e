/* The text of one cell. Reading compares the redundant fields with what writing would give,
 * so the two cannot drift apart. */
#pragma once
#include "base/text.h"
#include "codec/cell.h"

enum {
    TC_MIN_CELL_TEXT = 64, /* the shortest has 67 bytes: one digit for each number, "?" for types */
    TC_MAX_CELL_IDS = 2 * 255, /* two groups, whose counts are bytes */
    TC_LOW_HALF_DIGITS = 8     /* of a meta word; those before them are the tag's */
};

/* The text " curType=... tagId=0x" has 49 to 63 bytes. It depends on the types and counts alone,
 * and a table has few different ones. */
enum {
    TC_TYPES_AND_COUNTS = 0xffffff,
    TC_LOW_BITS_OF_EACH = 0x030333, /* two of each type and of each count */
    TC_FIELDS_ROOM = 64 + 16,       /* text.h's writers may pass their end by 16 bytes */
    TC_FIELDS_ENTRIES = 256
};

typedef struct {
    uint32_t key[TC_FIELDS_ENTRIES]; /* the types and counts, plus 1; 0 for an empty entry */
    uint8_t size[TC_FIELDS_ENTRIES];
    char text[TC_FIELDS_ENTRIES][TC_FIELDS_ROOM];
} tc_fields_cache;

void tc_fields_cache_store(tc_fields_cache *cache, unsigned entry, uint32_t bits);

TC_INLINE unsigned tc_fields_entry(tc_fields_cache *cache, uint64_t meta) {
    uint32_t bits = meta & TC_TYPES_AND_COUNTS;
    /* The commonest values, three types with counts below 4, differ in their low bits and so never
     * share an entry. Only the other bits are hashed. */
    unsigned low = (bits & 3) | (bits >> 4 & 3) << 2 | (bits >> 8 & 3) << 4 | (bits >> 16 & 3) << 6;
    unsigned entry = low ^ ((bits & ~(uint32_t)TC_LOW_BITS_OF_EACH) * TC_GOLDEN_RATIO_32) >> 24;
    if (TC_UNLIKELY(cache->key[entry] != bits + 1)) tc_fields_cache_store(cache, entry, bits);
    return entry;
}

/* "cell[" is followed by a number and "]", which are kept as text because they count up. */
typedef struct {
    uint32_t value;
    uint32_t until_carry; /* steps that change only the last digit */
    unsigned size;        /* of the text, in bytes */
    uint64_t text;        /* its first byte is the word's lowest */
    uint64_t mask;        /* the bytes of a word that the text takes */
    uint64_t unit;        /* added to the text, this raises the last digit */
} tc_cell_number;

enum {
    TC_LONG_CELL_NUMBER = 10000000, /* from here on, the digits and "]" outgrow a word */
    TC_LAST_DIGIT_BIT = 6 * 8,      /* where they stand in it while there are seven digits */
    TC_BRACKET_BIT = 7 * 8
};

TC_INLINE tc_cell_number tc_cell_number_of(uint32_t value) {
    /* With an empty mask, no text matches 1. */
    if (value >= TC_LONG_CELL_NUMBER) return (tc_cell_number){.value = value, .text = 1};
    uint64_t digits = tc_decimal_digits(value) >> 8;
    uint64_t last_digit = UINT64_C(1) << TC_LAST_DIGIT_BIT;
    uint64_t padded = digits | TC_EACH_BYTE('0') >> 8 | (uint64_t)']' << TC_BRACKET_BIT;
    unsigned padding_bits = (unsigned)__builtin_ctzll(digits | last_digit) / 8 * 8;
    return (tc_cell_number){.value = value,
                            .until_carry = 9 - (uint32_t)(digits >> TC_LAST_DIGIT_BIT),
                            .size = 8 - padding_bits / 8,
                            .text = padded >> padding_bits,
                            .mask = UINT64_MAX >> padding_bits,
                            .unit = last_digit >> padding_bits};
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

/* Compares `size` bytes in overlapping vectors: 48 to 64, which the types and counts take, or with
 * `longer` up to 96, which leaves room for a meta word and a tag around them. */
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

    /* The tag's digits are the meta word's own, less those of its low half. */
    bool has_tag = digits > TC_LOW_HALF_DIGITS;
    size_t tag_digits = has_tag ? digits - TC_LOW_HALF_DIGITS : 1;
    uint64_t expected = has_tag ? tc_load8(start) : '0';
    if ((tc_peek8(c, 0) ^ expected) << (64 - 8 * tag_digits)) return false;
    c->at += tag_digits;
    *last = (tc_last_cell){start, (size_t)(c->at - start), meta};
    return true;
}

/* A product with one of these adds each field, times 10 or 100, to the field above it. */
enum { TC_JOIN_DIGITS = 10 << 8 | 1, TC_JOIN_PAIRS = 100 << 16 | 1, TC_SMALL_DIGITS = 4 };

/* The value of `count` digits, 1 to 4, that begin `digits`; too large if one is a leading zero. */
TC_INLINE uint32_t tc_small_value(uint64_t digits, unsigned count) {
    uint32_t leading_zero = ((digits & 0xff) == 0) & (count > 1);
    uint32_t four_digits = (uint32_t)digits << 8 * (TC_SMALL_DIGITS - count);
    uint32_t two_pairs = four_digits * TC_JOIN_DIGITS >> 8 & 0x00ff00ff;
    return two_pairs * TC_JOIN_PAIRS >> 16 | leading_zero << 31;
}

/* The same for 1 to 8 digits. */
TC_INLINE uint32_t tc_large_value(uint64_t digits, unsigned count) {
    uint32_t leading_zero = ((digits & 0xff) == 0) & (count > 1);
    uint64_t pairs = (digits << 8 * (8 - count)) * TC_JOIN_DIGITS >> 8 & 0x00ff00ff00ff00ff;
    uint64_t fours = pairs * TC_JOIN_PAIRS >> 16 & 0x0000ffff0000ffff;
    return (uint32_t)(fours * (UINT64_C(10000) << 32 | 1) >> 32) | leading_zero << 31;
}

/* Sets bit 7 of each byte that is 10 or more. Bytes after such a one may be set wrongly. */
TC_INLINE uint64_t tc_above_nine(uint64_t digits) {
    return ((digits + TC_EACH_BYTE(0x80 - 10)) | digits) & TC_EACH_BYTE(0x80);
}

TC_INLINE bool tc_take_long_id(tc_cursor *c, uint32_t *id) {
    const uint64_t never_zero = UINT64_C(1) << 63;
    uint64_t digits = tc_peek8(c, 0) ^ TC_EACH_BYTE('0'), others = tc_above_nine(digits);
    unsigned mark = (unsigned)__builtin_ctzll(others | never_zero) / 8;
    if (mark - 1 >= TC_SMALL_DIGITS || (uint8_t)(digits >> 8 * mark) != ('!' ^ '0')) return false;
    uint64_t after = tc_peek8(c, mark + 1) ^ TC_EACH_BYTE('0');
    unsigned op_digits = (unsigned)__builtin_ctzll(tc_above_nine(after) | never_zero) / 8;
    if (op_digits == 0) return false;
    uint32_t func = tc_small_value(digits, mark), op = tc_large_value(after, op_digits);
    if (func > TC_MAX_FUNC || op > TC_MAX_OP) return false;
    *id = func << TC_OP_BITS | op;
    c->at += mark + 1 + op_digits;
    return true;
}

/* Reads "func!op". Nearly every id fits in one word together with the byte after it. */
TC_INLINE bool tc_take_id(tc_cursor *c, uint32_t *id) {
    uint64_t digits = tc_peek8(c, 0) ^ TC_EACH_BYTE('0'), others = tc_above_nine(digits);
    uint64_t later = others & (others - 1);
    if (TC_UNLIKELY(!later)) return tc_take_long_id(c, id);
    unsigned mark = (unsigned)__builtin_ctzll(others) / 8;
    unsigned end = (unsigned)__builtin_ctzll(later) / 8;
    unsigned op_digits = end - mark - 1;
    if (TC_UNLIKELY(((mark - 1) | (op_digits - 1)) >= TC_SMALL_DIGITS))
        return tc_take_long_id(c, id);
    uint32_t func = tc_small_value(digits, mark);
    uint32_t op = tc_small_value(digits >> 8 * (mark + 1), op_digits);
    if (!((c->at[mark] == '!') & (func <= TC_MAX_FUNC) & (op <= TC_MAX_OP))) return false;
    *id = func << TC_OP_BITS | op;
    c->at += end;
    return true;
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
