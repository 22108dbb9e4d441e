/* The aarch64 kernel. Every such CPU has NEON. */
#include "kernels/kernels.h"

#if defined(__aarch64__)
#include <arm_neon.h>

TC_INLINE void store_field(tc_field field, const uint32x4_t low[4], void *column, size_t i) {
    int32x4_t shift = vdupq_n_s32(-(int32_t)field.shift);
    uint32x4_t v[4];
    for (int k = 0; k < 4; k++) v[k] = vandq_u32(vshlq_u32(low[k], shift), vdupq_n_u32(field.mask));
    if (field.width == 4) {
        for (size_t k = 0; k < 4; k++) vst1q_u32((uint32_t *)column + i + 4 * k, v[k]);
        return;
    }
    uint16x8_t a = vmovn_high_u32(vmovn_u32(v[0]), v[1]), b = vmovn_high_u32(vmovn_u32(v[2]), v[3]);
    if (field.width == 2) {
        vst1q_u16((uint16_t *)column + i, a);
        vst1q_u16((uint16_t *)column + i + 8, b);
    } else {
        vst1q_u8((uint8_t *)column + i, vmovn_high_u16(vmovn_u16(a), b));
    }
}

static void unpack(const tc_word_layout *layout, const uint64_t *words, size_t n,
                   void *const *columns, bool streaming) {
    (void)streaming;
    const tc_word_layout fields = *layout;
    size_t i = 0;
    for (; i + 16 <= n; i += 16) {
        uint32x4_t low[4];
        for (size_t k = 0; k < 4; k++) {
            uint32x4_t a = vreinterpretq_u32_u64(vld1q_u64(words + i + 4 * k));
            uint32x4_t b = vreinterpretq_u32_u64(vld1q_u64(words + i + 4 * k + 2));
            low[k] = vuzp1q_u32(a, b);
            vst1q_u32((uint32_t *)columns[TC_LOW_FIELDS] + i + 4 * k, vuzp2q_u32(a, b));
        }
#pragma GCC unroll 5
        for (int f = 0; f < TC_LOW_FIELDS; f++) store_field(fields.low[f], low, columns[f], i);
    }
    tc_unpack_rest(layout, words, i, n, columns);
}

TC_INLINE void load_field(size_t width, const void *column, size_t i, uint32x4_t v[4]) {
    if (width == 4) {
        for (size_t k = 0; k < 4; k++) v[k] = vld1q_u32((const uint32_t *)column + i + 4 * k);
        return;
    }
    uint16x8_t halves[2];
    for (size_t k = 0; k < 2; k++) {
        halves[k] = width == 2 ? vld1q_u16((const uint16_t *)column + i + 8 * k)
                               : vmovl_u8(vld1_u8((const uint8_t *)column + i + 8 * k));
        v[2 * k] = vmovl_u16(vget_low_u16(halves[k]));
        v[2 * k + 1] = vmovl_high_u16(halves[k]);
    }
}

static bool pack(const tc_word_layout *layout, void *const *columns, size_t n, uint64_t *words,
                 bool streaming) {
    (void)streaming;
    const tc_word_layout fields = *layout;
    uint32x4_t excess = vdupq_n_u32(0);
    size_t i = 0;
    for (; i + 16 <= n; i += 16) {
        uint32x4_t low[4] = {{0}}, v[4];
#pragma GCC unroll 5
        for (int f = 0; f < TC_LOW_FIELDS; f++) {
            tc_field field = fields.low[f];
            load_field(field.width, columns[f], i, v);
            excess |= vbicq_u32(v[0] | v[1] | v[2] | v[3], vdupq_n_u32(field.mask));
            for (int k = 0; k < 4; k++)
                low[k] |= vshlq_u32(v[k], vdupq_n_s32((int32_t)field.shift));
        }
        load_field(4, columns[TC_LOW_FIELDS], i, v);
        for (size_t k = 0; k < 4; k++) {
            vst1q_u64(words + i + 4 * k, vreinterpretq_u64_u32(vzip1q_u32(low[k], v[k])));
            vst1q_u64(words + i + 4 * k + 2, vreinterpretq_u64_u32(vzip2q_u32(low[k], v[k])));
        }
    }
    return tc_pack_rest(layout, columns, i, n, words) && vmaxvq_u32(excess) == 0;
}

/* NEON has no move-mask: give each byte its own bit, then add neighbours until 8 bytes are left. */
TC_INLINE uint64_t bits_of(const uint8x16_t matches[4]) {
    const uint8x16_t weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201u));
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(matches[0] & weights, matches[1] & weights),
                                vpaddq_u8(matches[2] & weights, matches[3] & weights));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

static size_t index_lines(const char *text, size_t size, uint32_t *newlines, bool *dirty) {
    uint8x16_t lowest = vdupq_n_u8(0xff);
    size_t i = 0, n = 0;
    for (; i + 64 <= size; i += 64) {
        uint8x16_t ends[4];
        for (size_t k = 0; k < 4; k++) {
            uint8x16_t bytes = vld1q_u8((const uint8_t *)text + i + 16 * k);
            ends[k] = vceqq_u8(bytes, vdupq_n_u8('\n'));
            lowest = vminq_u8(lowest, bytes | ends[k]);
        }
        uint64_t bits = bits_of(ends);
        n += tc_list_bits(bits, (size_t)__builtin_popcountll(bits), i, newlines + n);
    }
    *dirty = vminvq_u8(lowest) < 0x20;
    return n + tc_index_rest(text, i, size, newlines + n, dirty);
}

static void mark_lines(const char *text, size_t size, const uint32_t *newlines, size_t n,
                       uint8_t *marks) {
    for (size_t i = 0; i < n; i++) {
        size_t from = newlines[i] + 1 + TC_MARK_FROM;
        uint64_t bits = 0;
        if (from + TC_MARK_SPAN <= size) {
            uint8x16_t brackets[4];
            for (size_t k = 0; k < 4; k++)
                brackets[k] =
                    vceqq_u8(vld1q_u8((const uint8_t *)text + from + 16 * k), vdupq_n_u8(']'));
            bits = bits_of(brackets);
        }
        marks[i] = bits ? (uint8_t)__builtin_ctzll(bits) : TC_MARK_SPAN;
    }
}

#define ZIP_AS(bits)                                                                               \
    vreinterpretq_u8_u##bits(                                                                      \
        high ? vzip2q_u##bits(vreinterpretq_u##bits##_u8(a), vreinterpretq_u##bits##_u8(b))        \
             : vzip1q_u##bits(vreinterpretq_u##bits##_u8(a), vreinterpretq_u##bits##_u8(b)))

TC_INLINE uint8x16_t zip(uint8x16_t a, uint8x16_t b, size_t width, bool high) {
    switch (width) {
    case 1: return high ? vzip2q_u8(a, b) : vzip1q_u8(a, b);
    case 2: return ZIP_AS(16);
    case 4: return ZIP_AS(32);
    default: return ZIP_AS(64);
    }
}

/* Zipping the top half of the rows with the bottom half, log2(side) times, is a transpose. */
TC_INLINE void transpose_square(tc_rows to, tc_rows from, size_t width) {
    const size_t side = 16 / width;
    uint8x16_t v[16], zipped[16];
#pragma GCC unroll 16
    for (size_t r = 0; r < side; r++) v[r] = vld1q_u8(tc_rows_at(from, r, 0).at);
#pragma GCC unroll 4
    for (size_t round = 1; round < side; round *= 2) {
#pragma GCC unroll 16
        for (size_t r = 0; r < side; r++)
            zipped[r] = zip(v[r / 2], v[(r + side) / 2], width, r & 1);
        memcpy(v, zipped, side * sizeof *v);
    }
#pragma GCC unroll 16
    for (size_t r = 0; r < side; r++) vst1q_u8(tc_rows_at(to, r, 0).at, v[r]);
}

TC_INLINE void transpose_as(tc_rows to, tc_rows from, size_t rows, size_t cols, size_t width) {
    const size_t side = 16 / width, whole_rows = rows - rows % side,
                 whole_cols = cols - cols % side;
    for (size_t r = 0; r < whole_rows; r += side)
        for (size_t c = 0; c < whole_cols; c += side)
            transpose_square(tc_rows_at(to, c, r * width), tc_rows_at(from, r, c * width), width);
    tc_transpose_rest(to, from, whole_rows, whole_cols, rows, cols, width);
}

static void transpose(tc_rows to, tc_rows from, size_t rows, size_t cols, size_t width) {
    switch (width) {
    case 1: transpose_as(to, from, rows, cols, 1); break;
    case 2: transpose_as(to, from, rows, cols, 2); break;
    case 4: transpose_as(to, from, rows, cols, 4); break;
    default: transpose_as(to, from, rows, cols, 8); break;
    }
}

const tc_kernel tc_neon_kernel = {
    .name = "neon",
    .unpack = unpack,
    .pack = pack,
    .index_lines = index_lines,
    .mark_lines = mark_lines,
    .transpose = transpose,
};
#endif
