/* Table memory to PyPTO's text. */
#include "codec/cell_text.h"

static char *put_type(char *out, uint32_t type) {
    switch (type) {
    case TC_NW: return TC_PUT(out, "NW");
    case TC_AW: return TC_PUT(out, "AW");
    case TC_RD: return TC_PUT(out, "RD");
    case TC_NONE: return TC_PUT(out, "NONE");
    default: return TC_PUT(out, "?");
    }
}

void tc_fields_cache_store(tc_fields_cache *cache, unsigned entry, uint32_t bits) {
    tc_group current = tc_group_of(bits, false), previous = tc_group_of(bits, true);
    char *out = cache->text[entry];
    out = put_type(TC_PUT(out, " curType="), current.type);
    out = tc_put_short_decimal(TC_PUT(out, " curCnt="), current.count);
    out = put_type(TC_PUT(out, " prevType="), previous.type);
    out = TC_PUT(out, " prevCnt=");
    out = previous.count == TC_INVALID_COUNT ? TC_PUT(out, "INVALID")
                                             : tc_put_short_decimal(out, previous.count);
    out = TC_PUT(out, " tagId=0x");
    cache->size[entry] = (uint8_t)(out - cache->text[entry]);
    cache->key[entry] = bits + 1;
}

TC_INLINE char *put_meta(char *out, tc_fields_cache *cache, uint64_t meta) {
    unsigned digits = tc_hex_length(meta), entry = tc_fields_entry(cache, meta);
    char *start = out;
    out = tc_put_padded_hex(out, meta, digits);
    uint64_t tag = digits > 8 ? tc_load8(start) : '0';
    memcpy(out, cache->text[entry], 64);
    out += cache->size[entry];
    memcpy(out, &tag, 8);
    return out + (digits > 8 ? digits - 8 : 1);
}

/* The digits of 0 to 1023 in the low bytes, and their number in the highest. */
#define DIGIT(n, unit, place) ((uint64_t)('0' + (n) / (unit) % 10) << 8 * (place))
#define WIDTH(n) (1 + ((n) > 9) + ((n) > 99) + ((n) > 999))
#define DIGITS(n)                                                                                  \
    ((DIGIT(n, 1000, 0) | DIGIT(n, 100, 1) | DIGIT(n, 10, 2) | DIGIT(n, 1, 3)) >>                  \
         8 * (4 - WIDTH(n)) |                                                                      \
     (uint64_t)WIDTH(n) << 56)
#define DIGITS_4(n) DIGITS(4 * (n)), DIGITS(4 * (n) + 1), DIGITS(4 * (n) + 2), DIGITS(4 * (n) + 3)
#define DIGITS_16(n)                                                                               \
    DIGITS_4(4 * (n)), DIGITS_4(4 * (n) + 1), DIGITS_4(4 * (n) + 2), DIGITS_4(4 * (n) + 3)
#define DIGITS_64(n)                                                                               \
    DIGITS_16(4 * (n)), DIGITS_16(4 * (n) + 1), DIGITS_16(4 * (n) + 2), DIGITS_16(4 * (n) + 3)
#define DIGITS_256(n)                                                                              \
    DIGITS_64(4 * (n)), DIGITS_64(4 * (n) + 1), DIGITS_64(4 * (n) + 2), DIGITS_64(4 * (n) + 3)
static const uint64_t small_numbers[TC_MAX_FUNC + 1] = {DIGITS_256(0), DIGITS_256(1), DIGITS_256(2),
                                                        DIGITS_256(3)};

TC_INLINE char *put_number(char *out, uint32_t value, char follower) {
    if (TC_LIKELY(value <= TC_MAX_FUNC)) {
        uint64_t digits = small_numbers[value];
        memcpy(out, &digits, 8);
        out += digits >> 56;
    } else {
        out = tc_put_short_decimal(out, value);
    }
    *out = follower;
    return out + 1;
}

TC_INLINE char *put_ids(char *out, const uint64_t *list, uint32_t count) {
    char *start = out;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t id = list[i];
        if (id != TC_UNSET)
            out = put_number(put_number(out, id >> TC_OP_BITS & TC_MAX_FUNC, '!'), id & TC_MAX_OP,
                             ',');
    }
    out -= out != start;
    *out++ = ']';
    return out;
}

TC_INLINE char *put_cell_number(char *out, const tc_cell_number *number) {
    out = TC_PUT(out, "cell[");
    if (TC_UNLIKELY(number->value >= TC_LONG_CELL_NUMBER))
        return TC_PUT(tc_put_short_decimal(out, number->value), "]");
    memcpy(out, &number->text, 8);
    return out + number->size;
}

tc_status tc_table_render(const tc_cell_layout *layout, const uint64_t *words, size_t first_number,
                          size_t *next, size_t end, char *text, size_t room, size_t *used,
                          tc_error *error) {
    tc_fields_cache cache;
    memset(cache.key, 0, sizeof cache.key);
    const tc_cell_layout lists = *layout;
    const size_t starts[TC_TYPES] = {1, tc_list_start(layout, TC_AW), tc_list_start(layout, TC_RD)};
    size_t cell = *next, cell_words = tc_cell_words(layout);
    tc_cell_number number = tc_cell_number_of((uint32_t)(first_number + cell));
    char *out = text;
    for (; cell < end && room - (size_t)(out - text) >= TC_MAX_CELL_TEXT; cell++) {
        const uint64_t *at = words + cell * cell_words, meta = at[0];
        tc_group previous = tc_group_of(meta, true), current = tc_group_of(meta, false);
        out = put_meta(TC_PUT(put_cell_number(out, &number), ": meta=0x"), &cache, meta);
        tc_next_cell_number(&number);
        if (tc_is_listed(previous, true)) {
            if (previous.count > lists.capacity[previous.type])
                return tc_over_capacity(layout, first_number + cell, previous, error);
            out = put_ids(TC_PUT(out, " prev=["), at + starts[previous.type], previous.count);
        }
        if (tc_is_listed(current, false)) {
            if (current.count > lists.capacity[current.type])
                return tc_over_capacity(layout, first_number + cell, current, error);
            out = put_ids(TC_PUT(out, " cur=["), at + starts[current.type], current.count);
        }
        *out++ = '\n';
    }
    *next = cell;
    *used = (size_t)(out - text);
    return TC_OK;
}

size_t tc_flat_render(const void *ids, size_t width, size_t *next, size_t end, char *text,
                      size_t room) {
    size_t cell = *next;
    char *out = text;
    for (; cell < end && room - (size_t)(out - text) >= TC_MAX_CELL_TEXT; cell++) {
        uint64_t id = width == 8 ? ((const uint64_t *)ids)[cell] : ((const uint32_t *)ids)[cell];
        if (id == TC_UNSET) continue;
        if (cell != 0) *out++ = ',';
        out = TC_PUT(tc_put_decimal(TC_PUT(out, "["), cell), "]=");
        if (width == 8) {
            out = TC_PUT(tc_put_decimal(out, id >> 32), "!");
            out = TC_PUT(tc_put_decimal(out, id >> TC_OLD_OP_BITS & TC_OLD_MAX_FUNC), "!");
            out = tc_put_decimal(out, id & TC_OLD_MAX_OP);
        } else {
            out = TC_PUT(tc_put_decimal(out, id >> TC_OP_BITS & TC_MAX_FUNC), "!");
            out = tc_put_decimal(out, id & TC_MAX_OP);
        }
    }
    *next = cell;
    return (size_t)(out - text);
}
