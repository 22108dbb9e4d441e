/* The x86-64 kernel. Only these functions are compiled for AVX2, so the build runs anywhere. */
#include "kernels/x86.h"

#if defined(__x86_64__)
#define AVX2 __attribute__((target("avx2,bmi,popcnt")))
#define AVX2_INLINE TC_INLINE AVX2

AVX2_INLINE __m256i load(const void *at) {
    return _mm256_loadu_si256(at);
}

AVX2_INLINE void store(void *at, __m256i value) {
    _mm256_storeu_si256(at, value);
}

AVX2_INLINE void store_words(uint64_t *at, __m256i value, bool streaming) {
    if (streaming)
        _mm256_stream_si256((void *)at, value);
    else
        store(at, value);
}

AVX2_INLINE void store_field(tc_field field, const __m256i low[4], char *column, size_t i) {
    __m256i shift = _mm256_set1_epi32((int)field.shift), mask = _mm256_set1_epi32((int)field.mask);
    __m256i v[4];
    for (int k = 0; k < 4; k++) v[k] = _mm256_and_si256(_mm256_srlv_epi32(low[k], shift), mask);
    if (field.width == 4) {
        for (int k = 0; k < 4; k++) store(column + 4 * i + 32 * k, v[k]);
        return;
    }
    /* Packing works within 128-bit lanes; the permutes restore the order. */
    __m256i a = _mm256_packus_epi32(v[0], v[1]), b = _mm256_packus_epi32(v[2], v[3]);
    if (field.width == 2) {
        store(column + 2 * i, _mm256_permute4x64_epi64(a, 0xd8));
        store(column + 2 * i + 32, _mm256_permute4x64_epi64(b, 0xd8));
    } else {
        store(column + i, _mm256_permutevar8x32_epi32(_mm256_packus_epi16(a, b),
                                                      _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
    }
}

/* Words 0, 1, 4 and 5: one in-lane shuffle with the other four gives eight halves in order. */
AVX2_INLINE __m256 load_pairs(const uint64_t *words) {
    return _mm256_castsi256_ps(_mm256_loadu2_m128i((const void *)(words + 4), (const void *)words));
}

AVX2_INLINE void unpack_as(const tc_word_layout *layout, const uint64_t *words, size_t n,
                           void *const *columns) {
    const tc_word_layout fields = *layout;
    char *out[TC_FIELDS];
    memcpy(out, columns, sizeof out);
    size_t i = 0;
    for (; i + 32 <= n; i += 32) {
        __m256i low[4];
        for (size_t k = 0; k < 4; k++) {
            __m256 a = load_pairs(words + i + 8 * k), b = load_pairs(words + i + 8 * k + 2);
            low[k] = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88));
            store(out[TC_LOW_FIELDS] + 4 * (i + 8 * k),
                  _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xdd)));
        }
#pragma GCC unroll 5
        for (int f = 0; f < TC_LOW_FIELDS; f++) store_field(fields.low[f], low, out[f], i);
    }
    tc_unpack_rest(layout, words, i, n, columns);
}

AVX2_INLINE void load_field(size_t width, const char *column, size_t i, __m256i v[4]) {
    if (width == 1)
        for (size_t k = 0; k < 4; k++)
            v[k] = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)(column + i + 8 * k)));
    else if (width == 2)
        for (size_t k = 0; k < 4; k++)
            v[k] = _mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)(column + 2 * (i + 8 * k))));
    else
        for (size_t k = 0; k < 4; k++) v[k] = load(column + 4 * (i + 8 * k));
}

AVX2_INLINE bool pack_any(const tc_word_layout *layout, void *const *columns, size_t n,
                          uint64_t *words, bool streaming) {
    const tc_word_layout fields = *layout;
    const char *in[TC_FIELDS];
    memcpy(in, columns, sizeof in);
    __m256i excess = _mm256_setzero_si256();
    size_t i = 0;
    for (; i + 32 <= n; i += 32) {
        __m256i low[4] = {{0}}, v[4];
#pragma GCC unroll 5
        for (int f = 0; f < TC_LOW_FIELDS; f++) {
            tc_field field = fields.low[f];
            load_field(field.width, in[f], i, v);
            __m256i any = (v[0] | v[1]) | (v[2] | v[3]),
                    shift = _mm256_set1_epi32((int)field.shift);
            excess |= _mm256_andnot_si256(_mm256_set1_epi32((int)field.mask), any);
            for (int k = 0; k < 4; k++) low[k] |= _mm256_sllv_epi32(v[k], shift);
        }
        load_field(4, in[TC_LOW_FIELDS], i, v);
        for (size_t k = 0; k < 4; k++) {
            __m256i a = _mm256_unpacklo_epi32(low[k], v[k]),
                    b = _mm256_unpackhi_epi32(low[k], v[k]);
            store_words(words + i + 8 * k, _mm256_permute2x128_si256(a, b, 0x20), streaming);
            store_words(words + i + 8 * k + 4, _mm256_permute2x128_si256(a, b, 0x31), streaming);
        }
    }
    return tc_pack_rest(layout, columns, i, n, words) && _mm256_testz_si256(excess, excess);
}

/* For layouts in which no field crosses bit 16: each half of the low word takes 16-bit lanes. */
AVX2_INLINE bool pack_halves(const tc_word_layout *layout, void *const *columns, size_t n,
                             uint64_t *words, bool streaming) {
    const char *in[TC_FIELDS];
    memcpy(in, columns, sizeof in);
    __m256i seen[TC_LOW_FIELDS] = {{0}};
    size_t i = 0;
    for (; i + 16 <= n; i += 16) {
        __m256i halves[2] = {{0}};
#pragma GCC unroll 5
        for (int f = 0; f < TC_LOW_FIELDS; f++) {
            tc_field field = layout->low[f];
            __m256i v = field.width == 2
                            ? load(in[f] + 2 * i)
                            : _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)(in[f] + i)));
            if (field.mask != (1u << 8 * field.width) - 1) seen[f] |= v;
            halves[field.shift / 16] |= _mm256_slli_epi16(v, field.shift % 16);
        }
        __m256i packed[4];
        /* Unpacking works within lanes, so `low` has words 0-3 and 8-11, or 4-7 and 12-15. */
        for (size_t k = 0; k < 2; k++) {
            __m256i low = k ? _mm256_unpackhi_epi16(halves[0], halves[1])
                            : _mm256_unpacklo_epi16(halves[0], halves[1]);
            const char *tags = in[TC_LOW_FIELDS] + 4 * (i + 4 * k);
            __m256i high = _mm256_loadu2_m128i((const void *)(tags + 32), (const void *)tags);
            __m256i a = _mm256_unpacklo_epi32(low, high), b = _mm256_unpackhi_epi32(low, high);
            packed[k] = _mm256_permute2x128_si256(a, b, 0x20);
            packed[k + 2] = _mm256_permute2x128_si256(a, b, 0x31);
        }
        for (size_t k = 0; k < 4; k++) store_words(words + i + 4 * k, packed[k], streaming);
    }
    bool fits = i == n || tc_pack_rest(layout, columns, i, n, words);
#pragma GCC unroll 5
    for (int f = 0; f < TC_LOW_FIELDS; f++)
        fits &= _mm256_testz_si256(seen[f], _mm256_set1_epi16((short)~layout->low[f].mask));
    return fits;
}

static AVX2 void unpack_cached(const tc_word_layout *layout, const uint64_t *words, size_t n,
                               void *const *columns) {
    if (tc_is_common(layout, 0))
        unpack_as(&tc_common_layouts[0], words, n, columns);
    else if (tc_is_common(layout, 1))
        unpack_as(&tc_common_layouts[1], words, n, columns);
    else
        unpack_as(layout, words, n, columns);
}

static AVX2 void stream_lines(void *to, const void *from, size_t lines) {
    for (size_t i = 0; i < 2 * lines; i++)
        _mm256_stream_si256((__m256i *)to + i, load((const char *)from + 32 * i));
}

/* Streaming takes whole cache lines, so it goes through L1. Each column reaches a line boundary
 * after its own number of words, so a step unpacks one line more than it writes. */
static AVX2 void unpack(const tc_word_layout *layout, const uint64_t *words, size_t n,
                        void *const *columns, bool streaming) {
    enum { STEP = 512 }; /* small, so that the reads of one overlap the writes of the one before */
    _Alignas(TC_CACHE_LINE) uint32_t staging[TC_FIELDS][STEP + TC_CACHE_LINE];
    void *staged[TC_FIELDS], *rest[TC_FIELDS];
    for (int f = 0; f < TC_FIELDS; f++) staged[f] = staging[f];
    size_t done = 0;
    for (; streaming && done + STEP + TC_CACHE_LINE <= n; done += STEP) {
        if (!done) unpack_cached(layout, words, TC_CACHE_LINE, columns);
        unpack_cached(layout, words + done, STEP + TC_CACHE_LINE, staged);
        for (int f = 0; f < TC_FIELDS; f++) {
            size_t width = tc_column_width(layout, f);
            size_t skew = -(uintptr_t)columns[f] % TC_CACHE_LINE;
            stream_lines((char *)columns[f] + done * width + skew, (char *)staged[f] + skew,
                         STEP * width / TC_CACHE_LINE);
        }
    }
    tc_skip_columns(layout, columns, done, rest);
    unpack_cached(layout, words + done, n - done, rest);
}

static AVX2 bool pack(const tc_word_layout *layout, void *const *columns, size_t n, uint64_t *words,
                      bool streaming) {
    if (tc_is_common(layout, 0))
        return pack_halves(&tc_common_layouts[0], columns, n, words, streaming);
    if (tc_is_common(layout, 1))
        return pack_halves(&tc_common_layouts[1], columns, n, words, streaming);
    return pack_any(layout, columns, n, words, streaming);
}

void tc_x86_end_stream(void) {
    _mm_sfence();
}

AVX2_INLINE uint64_t bits_of(__m256i first, __m256i second) {
    return (uint32_t)_mm256_movemask_epi8(first) | (uint64_t)(uint32_t)_mm256_movemask_epi8(second)
                                                       << 32;
}

static AVX2 size_t index_lines(const char *text, size_t size, uint32_t *newlines, bool *dirty) {
    const __m256i newline = _mm256_set1_epi8('\n');
    __m256i lowest = _mm256_set1_epi8(-1);
    size_t i = 0, n = 0;
    for (; i + 64 <= size; i += 64) {
        __m256i a = load(text + i), b = load(text + i + 32);
        __m256i ends_a = _mm256_cmpeq_epi8(a, newline), ends_b = _mm256_cmpeq_epi8(b, newline);
        lowest = _mm256_min_epu8(lowest, _mm256_min_epu8(a | ends_a, b | ends_b));
        uint64_t bits = bits_of(ends_a, ends_b);
        n += tc_list_bits(bits, (size_t)__builtin_popcountll(bits), i, newlines + n);
    }
    __m256i control = _mm256_subs_epu8(_mm256_set1_epi8(0x20), lowest);
    *dirty = !_mm256_testz_si256(control, control);
    return n + tc_index_rest(text, i, size, newlines + n, dirty);
}

AVX2 void tc_avx2_mark_lines(const char *text, size_t size, const uint32_t *newlines, size_t n,
                             uint8_t *marks) {
    const __m256i bracket = _mm256_set1_epi8(']');
    for (size_t i = 0; i < n; i++) {
        size_t from = newlines[i] + 1 + TC_MARK_FROM;
        uint64_t bits = 0;
        if (from + TC_MARK_SPAN <= size)
            bits = bits_of(_mm256_cmpeq_epi8(load(text + from), bracket),
                           _mm256_cmpeq_epi8(load(text + from + 32), bracket));
        marks[i] = (uint8_t)_tzcnt_u64(bits);
    }
}

AVX2_INLINE __m256i zip(__m256i a, __m256i b, size_t width, bool high) {
    switch (width) {
    case 1: return high ? _mm256_unpackhi_epi8(a, b) : _mm256_unpacklo_epi8(a, b);
    case 2: return high ? _mm256_unpackhi_epi16(a, b) : _mm256_unpacklo_epi16(a, b);
    case 4: return high ? _mm256_unpackhi_epi32(a, b) : _mm256_unpacklo_epi32(a, b);
    default: return high ? _mm256_unpackhi_epi64(a, b) : _mm256_unpacklo_epi64(a, b);
    }
}

/* Transposes a square of 16-byte rows in each lane: zipping the top half of the rows with the
 * bottom half, log2(side) times, is a transpose. The second square lies below the first. */
AVX2_INLINE void transpose_squares(tc_rows to, tc_rows from, size_t width, bool two) {
    const size_t side = 16 / width;
    __m256i v[16], zipped[16];
#pragma GCC unroll 16
    for (size_t r = 0; r < side; r++)
        v[r] = _mm256_loadu2_m128i((const void *)tc_rows_at(from, two ? r + side : r, 0).at,
                                   (const void *)tc_rows_at(from, r, 0).at);
#pragma GCC unroll 4
    for (size_t round = 1; round < side; round *= 2) {
#pragma GCC unroll 16
        for (size_t r = 0; r < side; r++)
            zipped[r] = zip(v[r / 2], v[(r + side) / 2], width, r & 1);
#pragma GCC unroll 16
        for (size_t r = 0; r < side; r++) v[r] = zipped[r];
    }
#pragma GCC unroll 16
    for (size_t r = 0; r < side; r++) {
        if (two)
            store(tc_rows_at(to, r, 0).at, v[r]);
        else
            _mm_storeu_si128((void *)tc_rows_at(to, r, 0).at, _mm256_castsi256_si128(v[r]));
    }
}

AVX2_INLINE void transpose_as(tc_rows to, tc_rows from, size_t rows, size_t cols, size_t width) {
    const size_t side = 16 / width, whole_cols = cols - cols % side;
    size_t r = 0;
    for (; r + 2 * side <= rows; r += 2 * side)
        for (size_t c = 0; c < whole_cols; c += side)
            transpose_squares(tc_rows_at(to, c, r * width), tc_rows_at(from, r, c * width), width,
                              true);
    for (; r + side <= rows; r += side)
        for (size_t c = 0; c < whole_cols; c += side)
            transpose_squares(tc_rows_at(to, c, r * width), tc_rows_at(from, r, c * width), width,
                              false);
    if (r < rows || whole_cols < cols)
        tc_transpose_rest(to, from, r, whole_cols, rows, cols, width);
}

AVX2 void tc_avx2_transpose(tc_rows to, tc_rows from, size_t rows, size_t cols, size_t width) {
    switch (width) {
    case 1: transpose_as(to, from, rows, cols, 1); break;
    case 2: transpose_as(to, from, rows, cols, 2); break;
    case 4: transpose_as(to, from, rows, cols, 4); break;
    default: transpose_as(to, from, rows, cols, 8); break;
    }
}

const tc_kernel tc_avx2_kernel = {
    .name = "avx2",
    .unpack = unpack,
    .pack = pack,
    .stream_lines = stream_lines,
    .end_stream = tc_x86_end_stream,
    .index_lines = index_lines,
    .mark_lines = tc_avx2_mark_lines,
    .transpose = tc_avx2_transpose,
};
#endif
