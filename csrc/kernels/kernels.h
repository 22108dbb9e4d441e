/* The loops that have vector forms. Every kernel gives the scalar kernel's results. */
#pragma once
#include "api/words.h"
#include "base/support.h"

enum {
    TC_CACHE_LINE = 64,
    /* Outputs above this would push everything else out of the cache, so they bypass it. */
    TC_STREAM_BYTES = 16 << 20,
    /* Where the "]" that ends a record's source position is looked for, from the line's start. */
    TC_MARK_FROM = 40,
    TC_MARK_SPAN = 64,
    /* Entries that index_lines may overwrite past those that it reports. */
    TC_INDEX_SLACK = 4
};

typedef struct {
    uint8_t *at;
    size_t stride; /* bytes from one row to the next */
} tc_rows;

typedef struct {
    const char *name;
    /* With `streaming`, which a kernel may ignore, the output bypasses the cache. */
    void (*unpack)(const tc_word_layout *layout, const uint64_t *words, size_t n,
                   void *const *columns, bool streaming);
    /* Returns false if a value is too large for its field. With `streaming`, `words` begins a cache
     * line. */
    bool (*pack)(const tc_word_layout *layout, void *const *columns, size_t n, uint64_t *words,
                 bool streaming);
    /* A copy to whole cache lines that bypasses the cache, and the fence that ends a series of
     * them. NULL if absent. */
    void (*stream_lines)(void *to, const void *from, size_t lines);
    void (*end_stream)(void);
    /* Lists the offsets of newlines and returns their number. `*dirty` tells whether there is
     * any other byte below 0x20. */
    size_t (*index_lines)(const char *text, size_t size, uint32_t *newlines, bool *dirty);
    /* For the line after each newline: the distance from TC_MARK_FROM to the next "]".
     * TC_MARK_SPAN if there is none in that span, or if the span passes `size`. */
    void (*mark_lines)(const char *text, size_t size, const uint32_t *newlines, size_t n,
                       uint8_t *marks);
    /* `from` has `rows` x `cols` elements of `width` bytes, and `to` gets `cols` x `rows`. */
    void (*transpose)(tc_rows to, tc_rows from, size_t rows, size_t cols, size_t width);
} tc_kernel;

extern const tc_kernel tc_scalar_kernel, tc_avx2_kernel, tc_avx512_kernel, tc_neon_kernel;

const tc_kernel *tc_active_kernel(void);
bool tc_streaming_columns_pays(void);

TC_INLINE size_t tc_column_width(const tc_word_layout *layout, int field) {
    return field < TC_LOW_FIELDS ? layout->low[field].width : 4;
}

TC_INLINE void tc_skip_columns(const tc_word_layout *layout, void *const *columns, size_t n,
                               void **rest) {
    for (int f = 0; f < TC_FIELDS; f++)
        rest[f] = (char *)columns[f] + n * tc_column_width(layout, f);
}

TC_INLINE uint32_t tc_column_get(const void *column, size_t width, size_t i) {
    return width == 1   ? ((const uint8_t *)column)[i]
           : width == 2 ? ((const uint16_t *)column)[i]
                        : ((const uint32_t *)column)[i];
}

TC_INLINE tc_rows tc_rows_at(tc_rows rows, size_t row, size_t byte) {
    return (tc_rows){rows.at + row * rows.stride + byte, rows.stride};
}

/* The scalar kernel finishes what is too short for a vector. */
void tc_unpack_rest(const tc_word_layout *layout, const uint64_t *words, size_t done, size_t n,
                    void *const *columns);
bool tc_pack_rest(const tc_word_layout *layout, void *const *columns, size_t done, size_t n,
                  uint64_t *words);
size_t tc_index_rest(const char *text, size_t done, size_t size, uint32_t *newlines, bool *dirty);
void tc_transpose_rest(tc_rows to, tc_rows from, size_t done_rows, size_t done_cols, size_t rows,
                       size_t cols, size_t width);

/* Lists the set bits of a 64-byte block. Most blocks have no more than two, which take no branch.
 */
TC_INLINE size_t tc_list_bits(uint64_t bits, size_t count, size_t base, uint32_t *out) {
    const uint64_t never_zero = UINT64_C(1) << 63; /* a test for zero would become a branch */
    out[0] = (uint32_t)base + (uint32_t)__builtin_ctzll(bits | never_zero);
    bits &= bits - 1;
    out[1] = (uint32_t)base + (uint32_t)__builtin_ctzll(bits | never_zero);
    if (TC_UNLIKELY(count > 2))
        for (size_t i = 2; (bits &= bits - 1); i++)
            out[i] = (uint32_t)base + (uint32_t)__builtin_ctzll(bits);
    return count;
}
