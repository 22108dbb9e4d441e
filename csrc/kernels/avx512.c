/* For x86-64 with AVX-512 and its byte permutes: Ice Lake, Zen 4 and later. It has only the loops
 * that gain from the width, and takes the others from AVX2. */
#include "kernels/x86.h"

#if defined(__x86_64__)
#define AVX512 __attribute__((target("avx512f,avx512bw,avx512vbmi,bmi,popcnt")))
#define AVX512_INLINE TC_INLINE AVX512

AVX512_INLINE __m512i load(const void *at) {
    return _mm512_loadu_si512(at);
}

/* The numbers from 0 up, in lanes of `width` bytes. */
AVX512_INLINE __m512i counting(size_t width) {
    const uint64_t __attribute__((vector_size(64))) places = {0, 1, 2, 3, 4, 5, 6, 7};
    return (__m512i)(width == 1   ? places * 0x0808080808080808 + 0x0706050403020100
                     : width == 2 ? places * 0x0004000400040004 + 0x0003000200010000
                                  : places * 0x0000000200000002 + 0x0000000100000000);
}

AVX512_INLINE __m512i permute(__m512i a, __m512i picks, __m512i b, size_t width) {
    return width == 1   ? _mm512_permutex2var_epi8(a, picks, b)
           : width == 2 ? _mm512_permutex2var_epi16(a, picks, b)
                        : _mm512_permutex2var_epi32(a, picks, b);
}

AVX512_INLINE __m512i each(int value, size_t width) {
    return width == 1   ? _mm512_set1_epi8((char)value)
           : width == 2 ? _mm512_set1_epi16((short)value)
                        : _mm512_set1_epi32(value);
}

/* The even lanes of two vectors, or the odd ones. */
AVX512_INLINE __m512i unzip(const __m512i two[2], size_t width, int odd) {
    return permute(two[0], _mm512_slli_epi16(counting(width), 1) | each(odd, width), two[1], width);
}

/* Lanes of `a` and `b` in turn, from their first halves or their second. */
AVX512_INLINE __m512i zip(__m512i a, __m512i b, size_t width, int second) {
    __m512i lane = counting(width), of_b = lane & each(1, width);
    __m512i picks = _mm512_srli_epi16(lane, 1) | _mm512_slli_epi16(of_b, width == 2 ? 5 : 4);
    return permute(a, picks | each(second * 32 / (int)width, width), b, width);
}

AVX512_INLINE void store_line(void *at, __m512i value, bool streaming) {
    if (streaming)
        _mm512_stream_si512(at, value);
    else
        _mm512_storeu_si512(at, value);
}

/* Writes vectors one after another to any address, as whole cache lines: each line is the end of
 * one vector and the start of the next. */
typedef struct {
    __m512i last, picks;
    char *start, *lines;
} line_writer;

AVX512_INLINE line_writer writer_at(char *start) {
    int skew = (int)((uintptr_t)start % TC_CACHE_LINE);
    return (line_writer){.picks = _mm512_add_epi8(counting(1), each(TC_CACHE_LINE - skew, 1)),
                         .start = start,
                         .lines = (char *)((uintptr_t)start - (uintptr_t)skew)};
}

AVX512_INLINE void write_at(line_writer *w, size_t offset, __m512i value, bool is_first,
                            bool streaming) {
    if (is_first)
        _mm512_storeu_si512(w->start + offset, value);
    else
        store_line(w->lines + offset, permute(w->last, w->picks, value, 1), streaming);
    w->last = value;
}

/* Splits 64 words into halves, quarters and bytes, as far as each field needs. */
AVX512_INLINE void unpack_step(const tc_word_layout *layout, const uint64_t *words, size_t i,
                               line_writer *out, bool is_first, bool streaming) {
    __m512i low[4];
#pragma GCC unroll 4
    for (size_t k = 0; k < 4; k++) {
        __m512i two[2] = {load(words + i + 16 * k), load(words + i + 16 * k + 8)};
        low[k] = unzip(two, 4, 0);
        write_at(&out[TC_LOW_FIELDS], 4 * i + 64 * k, unzip(two, 4, 1), is_first, streaming);
    }
#pragma GCC unroll 5
    for (int f = 0; f < TC_LOW_FIELDS; f++) {
        const tc_field field = layout->low[f];
        __m512i v[2] = {unzip(low, 2, field.shift >= 16), unzip(low + 2, 2, field.shift >= 16)};
        if (field.width == 1) v[0] = unzip(v, 1, field.shift % 16 >= 8);
        for (size_t k = 0; k < field.width; k++) {
            __m512i shifted = _mm512_srli_epi16(v[k], field.shift % (8 * field.width));
            write_at(&out[f], field.width * i + 64 * k,
                     shifted & each((int)field.mask, field.width), is_first, streaming);
        }
    }
}

AVX512_INLINE void unpack_as(const tc_word_layout *layout, const uint64_t *words, size_t n,
                             void *const *columns, bool streaming) {
    size_t i = 0;
    if (n >= 64) {
        line_writer out[TC_FIELDS];
#pragma GCC unroll 6
        for (int f = 0; f < TC_FIELDS; f++) out[f] = writer_at(columns[f]);
        unpack_step(layout, words, 0, out, true, false);
        for (i = 64; i + 64 <= n; i += 64) unpack_step(layout, words, i, out, false, streaming);
#pragma GCC unroll 6
        for (int f = 0; f < TC_FIELDS; f++)
            _mm512_storeu_si512(out[f].start + tc_column_width(layout, f) * i - 64, out[f].last);
    }
    tc_unpack_rest(layout, words, i, n, columns);
}

AVX512_INLINE bool pack_as(const tc_word_layout *layout, void *const *columns, size_t n,
                           uint64_t *words, bool streaming) {
    const char *in[TC_FIELDS];
    memcpy(in, columns, sizeof in);
    __m512i excess = _mm512_setzero_si512();
    size_t i = 0;
    for (; i + 32 <= n; i += 32) {
        __m512i quarters[2] = {{0}};
#pragma GCC unroll 5
        for (int f = 0; f < TC_LOW_FIELDS; f++) {
            const tc_field field = layout->low[f];
            __m512i v = field.width == 2
                            ? load(in[f] + 2 * i)
                            : _mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)(in[f] + i)));
            if (field.mask != (1u << 8 * field.width) - 1) excess |= v & each(~(int)field.mask, 2);
            quarters[field.shift / 16] |= _mm512_slli_epi16(v, field.shift % 16);
        }
#pragma GCC unroll 4
        for (int k = 0; k < 4; k++) {
            __m512i low = zip(quarters[0], quarters[1], 2, k / 2);
            __m512i packed = zip(low, load(in[TC_LOW_FIELDS] + 4 * i + 64 * (k / 2)), 4, k % 2);
            store_line(words + i + 8 * k, packed, streaming);
        }
    }
    bool fits = i == n || tc_pack_rest(layout, columns, i, n, words);
    return fits && !_mm512_test_epi32_mask(excess, excess);
}

static AVX512 void unpack(const tc_word_layout *layout, const uint64_t *words, size_t n,
                          void *const *columns, bool streaming) {
    if (tc_is_common(layout, 0))
        unpack_as(&tc_common_layouts[0], words, n, columns, streaming);
    else if (tc_is_common(layout, 1))
        unpack_as(&tc_common_layouts[1], words, n, columns, streaming);
    else
        tc_avx2_kernel.unpack(layout, words, n, columns, streaming);
}

static AVX512 bool pack(const tc_word_layout *layout, void *const *columns, size_t n,
                        uint64_t *words, bool streaming) {
    if (tc_is_common(layout, 0))
        return pack_as(&tc_common_layouts[0], columns, n, words, streaming);
    if (tc_is_common(layout, 1))
        return pack_as(&tc_common_layouts[1], columns, n, words, streaming);
    return tc_avx2_kernel.pack(layout, columns, n, words, streaming);
}

static AVX512 void stream_lines(void *to, const void *from, size_t lines) {
    for (size_t i = 0; i < lines; i++)
        _mm512_stream_si512((__m512i *)to + i, load((const char *)from + 64 * i));
}

static AVX512 size_t index_lines(const char *text, size_t size, uint32_t *newlines, bool *dirty) {
    __m512i lowest = each(-1, 1);
    size_t i = 0, n = 0;
    for (; i + 64 <= size; i += 64) {
        __m512i bytes = load(text + i);
        uint64_t bits = _mm512_cmpeq_epi8_mask(bytes, each('\n', 1));
        lowest = _mm512_min_epu8(lowest, _mm512_mask_blend_epi8(bits, bytes, each(-1, 1)));
        n += tc_list_bits(bits, (size_t)__builtin_popcountll(bits), i, newlines + n);
    }
    *dirty = _mm512_cmplt_epu8_mask(lowest, each(0x20, 1)) != 0;
    return n + tc_index_rest(text, i, size, newlines + n, dirty);
}

const tc_kernel tc_avx512_kernel = {
    .name = "avx512",
    .unpack = unpack,
    .pack = pack,
    .stream_lines = stream_lines,
    .end_stream = tc_x86_end_stream,
    .index_lines = index_lines,
    .mark_lines = tc_avx2_mark_lines,
    .transpose = tc_avx2_transpose,
};
#endif
