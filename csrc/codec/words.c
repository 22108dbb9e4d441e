/* Checks the arguments of the word kernels, and feeds them in blocks. */
#include "kernels/kernels.h"

/* Words per step. Small steps let the reads of one overlap the writes of the one before. */
enum { BLOCK = 512 };

static bool are_aligned(const tc_word_layout *layout, const uint64_t *words, void *const *columns) {
    uintptr_t excess = (uintptr_t)words % 8;
    for (int f = 0; f < TC_FIELDS; f++)
        excess |= (uintptr_t)columns[f] & (tc_column_width(layout, f) - 1);
    return excess == 0;
}

static bool columns_overlap(const tc_word_layout *layout, void *const *columns, size_t n) {
    for (int a = 0; a < TC_FIELDS; a++)
        for (int b = 0; b < a; b++)
            if (tc_overlap(columns[a], n * tc_column_width(layout, a), columns[b],
                           n * tc_column_width(layout, b)))
                return true;
    return false;
}

/* Unpacks into L1 and streams whole cache lines from there. Each column reaches a line boundary
 * after its own number of words, so a step unpacks one line more than it writes. */
static size_t unpack_streaming(const tc_kernel *kernel, const tc_word_layout *layout,
                               const uint64_t *words, size_t n, void *const *columns) {
    _Alignas(TC_CACHE_LINE) uint32_t staging[TC_FIELDS][BLOCK + TC_CACHE_LINE];
    void *staged[TC_FIELDS];
    for (int f = 0; f < TC_FIELDS; f++) staged[f] = staging[f];
    kernel->unpack(layout, words, TC_CACHE_LINE, columns);
    size_t done = 0;
    for (; done + BLOCK + TC_CACHE_LINE <= n; done += BLOCK) {
        kernel->unpack(layout, words + done, BLOCK + TC_CACHE_LINE, staged);
        for (int f = 0; f < TC_FIELDS; f++) {
            size_t width = tc_column_width(layout, f);
            size_t skew = -(uintptr_t)columns[f] % TC_CACHE_LINE;
            kernel->stream((char *)columns[f] + done * width + skew, (char *)staged[f] + skew,
                           BLOCK * width);
        }
    }
    kernel->end_stream();
    return done;
}

tc_status tc_unpack_words(const tc_word_layout *layout, const uint64_t *words, size_t n,
                          void **columns) {
    if (n && !are_aligned(layout, words, columns)) return TC_UNALIGNED;
    for (int f = 0; f < TC_FIELDS; f++)
        if (tc_overlap(words, 8 * n, columns[f], n * tc_column_width(layout, f))) return TC_OVERLAP;
    if (columns_overlap(layout, columns, n)) return TC_OVERLAP;
    const tc_kernel *kernel = tc_active_kernel();
    size_t done = 0;
    if (kernel->stream && 8 * n >= TC_STREAM_BYTES)
        done = unpack_streaming(kernel, layout, words, n, columns);
    void *rest[TC_FIELDS];
    tc_skip_columns(layout, columns, done, rest);
    kernel->unpack(layout, words + done, n - done, rest);
    return TC_OK;
}

static tc_status first_excess(const tc_word_layout *layout, void *const *columns, size_t start,
                              size_t n, tc_error *error) {
    *error = (tc_error){.position = start};
    for (size_t i = 0; i < n; i++)
        for (uint32_t f = 0; f < TC_LOW_FIELDS; f++) {
            uint32_t value = tc_column_get(columns[f], layout->low[f].width, i);
            if (value > layout->low[f].mask)
                return tc_fail(error, TC_OUT_OF_RANGE,
                               (tc_error){.position = start + i,
                                          .actual = value,
                                          .limit = layout->low[f].mask,
                                          .field = f});
        }
    return TC_OUT_OF_RANGE;
}

tc_status tc_pack_words(const tc_word_layout *layout, void **columns, uint32_t constant, size_t n,
                        uint64_t *words, tc_error *error) {
    if (n && !are_aligned(layout, words, columns)) return TC_UNALIGNED;
    _Alignas(TC_CACHE_LINE) uint32_t repeated[TC_FIELDS][BLOCK];
    _Alignas(TC_CACHE_LINE) uint64_t staging[BLOCK];
    for (int f = 0; f < TC_FIELDS; f++) {
        size_t width = tc_column_width(layout, f);
        if (constant >> f & 1)
            for (size_t i = 0; i < TC_MIN(n, BLOCK); i++)
                memcpy((char *)repeated[f] + i * width, columns[f], width);
        else if (tc_overlap(words, 8 * n, columns[f], n * width))
            return TC_OVERLAP;
    }
    const tc_kernel *kernel = tc_active_kernel();
    bool streaming = kernel->stream && 8 * n >= TC_STREAM_BYTES;
    tc_status status = TC_OK;
    for (size_t done = 0, step; done < n && status == TC_OK; done += step) {
        /* The first step ends at a cache line, so that the others write whole lines. */
        size_t past_line = (uintptr_t)(words + done) % TC_CACHE_LINE / 8;
        step = TC_MIN(n - done, past_line               ? TC_CACHE_LINE / 8 - past_line
                                : constant || streaming ? BLOCK
                                                        : n);
        void *block[TC_FIELDS];
        for (int f = 0; f < TC_FIELDS; f++)
            block[f] = constant >> f & 1 ? (char *)repeated[f]
                                         : (char *)columns[f] + done * tc_column_width(layout, f);
        if (!kernel->pack(layout, block, step, streaming ? staging : words + done))
            status = error ? first_excess(layout, block, done, step, error) : TC_OUT_OF_RANGE;
        else if (streaming)
            kernel->stream(words + done, staging, 8 * step);
    }
    if (streaming) kernel->end_stream();
    return status;
}
