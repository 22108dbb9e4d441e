/* Reading and writing literals and numbers. Digits are handled eight at a time in a 64-bit
 * register, so a number's length costs no branch. */
#pragma once
#include "base/support.h"

#define TC_EACH_BYTE(byte) (0x0101010101010101u * (byte))

typedef struct {
    const char *at, *end;
} tc_cursor;

TC_INLINE size_t tc_left(const tc_cursor *c) {
    return (size_t)(c->end - c->at);
}

TC_INLINE uint64_t tc_load8(const char *at) {
    uint64_t bytes;
    memcpy(&bytes, at, 8);
    return bytes;
}

static __attribute__((cold, noinline, unused)) uint64_t tc_load_last(tc_cursor c, size_t skip) {
    uint64_t bytes = 0;
    for (size_t i = tc_left(&c); i > skip; i--) bytes = bytes << 8 | (uint8_t)c.at[i - 1];
    return bytes;
}

/* Eight bytes from `skip` bytes ahead, with zeros for those past the end. */
TC_INLINE uint64_t tc_peek8(const tc_cursor *c, size_t skip) {
    return TC_LIKELY(tc_left(c) >= skip + 8) ? tc_load8(c->at + skip) : tc_load_last(*c, skip);
}

TC_INLINE bool tc_sees_bytes(const tc_cursor *c, const char *bytes, size_t size) {
    if (tc_left(c) < size) return false;
    if (!__builtin_constant_p(size) || size < 8) return memcmp(c->at, bytes, size) == 0;
    /* GCC would call the library wherever it guesses that code is seldom reached. */
    uint64_t difference = tc_load8(c->at + size - 8) ^ tc_load8(bytes + size - 8);
    for (size_t i = 0; i + 8 < size; i += 8)
        difference |= tc_load8(c->at + i) ^ tc_load8(bytes + i);
    return !difference;
}

TC_INLINE bool tc_take_bytes(tc_cursor *c, const char *bytes, size_t size) {
    if (!tc_sees_bytes(c, bytes, size)) return false;
    c->at += size;
    return true;
}

/* Whether the text agrees with `bytes` for as long as both last: it may have been cut. */
TC_INLINE bool tc_sees_start_of(const tc_cursor *c, const char *bytes, size_t size) {
    return memcmp(c->at, bytes, TC_MIN(size, tc_left(c))) == 0;
}

#define TC_SEES(c, literal) tc_sees_bytes(c, literal, sizeof(literal) - 1)
#define TC_TAKE(c, literal) tc_take_bytes(c, literal, sizeof(literal) - 1)
#define TC_SEES_START_OF(c, literal) tc_sees_start_of(c, literal, sizeof(literal) - 1)
#define TC_FIND(c, literal) tc_find_bytes(c, literal, sizeof(literal) - 1)

/* Moves to the next occurrence of `bytes`, or to the end. */
TC_INLINE bool tc_find_bytes(tc_cursor *c, const char *bytes, size_t size) {
    for (const char *hit; (hit = memchr(c->at, bytes[0], tc_left(c))); c->at++) {
        c->at = hit;
        if (tc_sees_bytes(c, bytes, size)) return true;
    }
    c->at = c->end;
    return false;
}

TC_INLINE bool tc_is_digit(char c) {
    return c >= '0' && c <= '9';
}

TC_INLINE bool tc_is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

TC_INLINE void tc_skip_blanks(tc_cursor *c) {
    while (c->at < c->end && tc_is_blank(*c->at)) c->at++;
}

TC_INLINE void tc_trim_end(tc_cursor *c) {
    while (c->at < c->end && tc_is_blank(c->end[-1])) c->end--;
}

/* Sets bit 7 of each byte that lies in `low..high`. */
TC_INLINE uint64_t tc_bytes_within(uint64_t bytes, uint8_t low, uint8_t high) {
    uint64_t ascii = bytes & TC_EACH_BYTE(0x7f);
    return (ascii + TC_EACH_BYTE(0x80u - low)) & ~(ascii + TC_EACH_BYTE(0x7fu - high)) & ~bytes &
           TC_EACH_BYTE(0x80);
}

TC_INLINE unsigned tc_leading_bytes(uint64_t matches) {
    uint64_t others = matches ^ TC_EACH_BYTE(0x80);
    return others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
}

TC_INLINE bool tc_take_decimal(tc_cursor *c, uint32_t max, uint32_t *value) {
    const char *at = c->at;
    uint64_t sum = 0;
    while (at < c->end && tc_is_digit(*at) && sum <= max) sum = sum * 10 + (uint64_t)(*at++ - '0');
    if (at == c->at || sum > max) return false;
    c->at = at;
    *value = (uint32_t)sum;
    return true;
}

TC_INLINE bool tc_take_wide_decimal(tc_cursor *c, uint64_t *value) {
    const char *start = c->at;
    for (*value = 0; tc_left(c) && tc_is_digit(*c->at); c->at++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, (uint64_t)(*c->at - '0'), value))
            return false;
    return c->at != start;
}

/* 64 bits, printed signed or unsigned. */
TC_INLINE bool tc_take_int64(tc_cursor *c, int64_t *value) {
    bool is_negative = TC_TAKE(c, "-");
    uint64_t bits;
    if (!tc_take_wide_decimal(c, &bits) || (is_negative && bits > (uint64_t)INT64_MAX + 1))
        return false;
    *value = (int64_t)(is_negative ? -bits : bits);
    return true;
}

/* Without leading zeros, so that writing the number gives the same text. */
TC_INLINE bool tc_take_plain_decimal(tc_cursor *c, uint32_t max, uint32_t *value) {
    *value = 0;
    return TC_TAKE(c, "0") || tc_take_decimal(c, max, value);
}

TC_INLINE unsigned tc_count_hex(uint64_t bytes) {
    return tc_leading_bytes(tc_bytes_within(bytes, '0', '9') | tc_bytes_within(bytes, 'a', 'f'));
}

TC_INLINE uint64_t tc_hex_value(uint64_t bytes) {
    uint64_t v =
        ((bytes & TC_EACH_BYTE(15)) + (bytes >> 6 & TC_EACH_BYTE(1)) * 9) & TC_EACH_BYTE(15);
    v = (v << 4 | v >> 8) & 0x00ff00ff00ff00ffu;
    v = (v << 8 | v >> 16) & 0x0000ffff0000ffffu;
    return (uint32_t)(v << 16 | v >> 32);
}

/* Up to 16 lower-case hexadecimal digits. The caller checks what follows them. */
TC_INLINE bool tc_take_hex(tc_cursor *c, uint64_t *value) {
    uint64_t first = tc_peek8(c, 0);
    unsigned count = tc_count_hex(first);
    if (count == 0) return false;
    uint64_t sum = tc_hex_value(first) << 32;
    if (count == 8) {
        uint64_t second = tc_peek8(c, 8);
        count += tc_count_hex(second);
        sum |= tc_hex_value(second);
    }
    *value = sum >> (64 - 4 * count);
    c->at += count;
    return true;
}

TC_INLINE bool tc_take_hex32(tc_cursor *c, uint32_t max, uint32_t *value) {
    uint64_t wide;
    if (!tc_take_hex(c, &wide) || wide > max) return false;
    *value = (uint32_t)wide;
    return true;
}

/* The writers below may overwrite up to 16 bytes past the end that they return. */

TC_INLINE char *tc_put_bytes(char *out, const void *bytes, size_t size) {
    memcpy(out, bytes, size);
    return out + size;
}

#define TC_PUT(out, literal) tc_put_bytes(out, literal, sizeof(literal) - 1)

/* The eight digits of a value below 10^8, first digit in the lowest byte, as 0 to 9. */
TC_INLINE uint64_t tc_decimal_digits(uint32_t value) {
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = (fours * 10486) >> 20 & 0x0000007f0000007fu;
    uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (pairs * 103) >> 10 & 0x000f000f000f000fu;
    return tens | (pairs - tens * 10) << 8;
}

/* `value` is below 10^8. */
TC_INLINE char *tc_put_short_decimal(char *out, uint32_t value) {
    uint64_t digits = tc_decimal_digits(value);
    unsigned zeros = (unsigned)__builtin_ctzll(digits | 1ull << 56) / 8;
    digits = (digits | TC_EACH_BYTE('0')) >> 8 * zeros;
    memcpy(out, &digits, 8);
    return out + 8 - zeros;
}

static inline char *tc_put_decimal(char *out, uint64_t value) {
    if (value < 100000000) return tc_put_short_decimal(out, (uint32_t)value);
    uint64_t digits = tc_decimal_digits((uint32_t)(value % 100000000)) | TC_EACH_BYTE('0');
    return tc_put_bytes(tc_put_decimal(out, value / 100000000), &digits, 8);
}

TC_INLINE uint64_t tc_hex_digits(uint32_t value) {
    uint64_t v = value;
    v = (v << 32 | v >> 16) & 0x0000ffff0000ffffu;
    v = (v << 16 | v >> 8) & 0x00ff00ff00ff00ffu;
    v = (v << 8 | v >> 4) & TC_EACH_BYTE(15);
    uint64_t letters = (v + TC_EACH_BYTE(6)) >> 4 & TC_EACH_BYTE(1);
    return v + TC_EACH_BYTE('0') + letters * ('a' - '0' - 10);
}

TC_INLINE unsigned tc_hex_length(uint64_t value) {
    return 16 - (unsigned)__builtin_clzll(value | 1) / 4;
}

/* Exactly `count` digits, 1 to 16. */
TC_INLINE char *tc_put_padded_hex(char *out, uint64_t value, unsigned count) {
    value <<= 64 - 4 * count;
    uint64_t first = tc_hex_digits((uint32_t)(value >> 32)),
             second = tc_hex_digits((uint32_t)value);
    memcpy(out, &first, 8);
    memcpy(out + 8, &second, 8);
    return out + count;
}

TC_INLINE char *tc_put_hex(char *out, uint64_t value) {
    return tc_put_padded_hex(out, value, tc_hex_length(value));
}

TC_INLINE uint64_t tc_hash_text(tc_cursor text) {
    uint64_t hash = tc_left(&text);
    for (size_t i = 0; i < tc_left(&text); i += 8)
        hash = (hash ^ hash >> 29 ^ tc_peek8(&text, i)) * TC_GOLDEN_RATIO_64;
    return hash;
}
