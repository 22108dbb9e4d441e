/* Checks the arguments of the word kernels, and feeds them in blocks. */
#include "kernels/kernels.h"

/* Words per step, where a constant stands for a column. */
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

static bool is_streamed(const tc_kernel *kernel, size_t n) {
    return kernel->stream_lines && 8 * n >= TC_STREAM_BYTES;
}

/* An access that straddles two cache lines counts twice, so kernels begin at the start of one. */
static size_t words_before_line(const uint64_t *words) {
    return -(uintptr_t)words % TC_CACHE_LINE / 8;
}

tc_status tc_unpack_words(const tc_word_layout *layout, const uint64_t *words, size_t n,
                          void **columns, tc_share share) {
    if (n && !are_aligned(layout, words, columns)) return TC_UNALIGNED;
    for (int f = 0; f < TC_FIELDS; f++)
        if (tc_overlap(words, 8 * n, columns[f], n * tc_column_width(layout, f))) return TC_OVERLAP;
    if (columns_overlap(layout, columns, n)) return TC_OVERLAP;
    const tc_kernel *kernel = tc_active_kernel();
    const size_t start = tc_share_start(share, n), count = tc_share_end(share, n) - start;
    void *own[TC_FIELDS];
    tc_skip_columns(layout, columns, start, own);
    size_t head = TC_MIN(words_before_line(words + start), count);
    tc_unpack_rest(layout, words + start, 0, head, own);
    tc_skip_columns(layout, own, head, own);
    bool streaming = is_streamed(kernel, n) && tc_streaming_columns_pays();
    kernel->unpack(layout, words + start + head, count - head, own, streaming);
    if (streaming) kernel->end_stream();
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
                        uint64_t *words, tc_share share, tc_error *error) {
    if (n && !are_aligned(layout, words, columns)) return TC_UNALIGNED;
    _Alignas(TC_CACHE_LINE) uint32_t repeated[TC_FIELDS][BLOCK];
    for (int f = 0; f < TC_FIELDS; f++) {
        size_t width = tc_column_width(layout, f);
        if (constant >> f & 1)
            for (size_t i = 0; i < TC_MIN(n, BLOCK); i++)
                memcpy((char *)repeated[f] + i * width, columns[f], width);
        else if (tc_overlap(words, 8 * n, columns[f], n * width))
            return TC_OVERLAP;
    }
    const tc_kernel *kernel = tc_active_kernel();
    const bool streaming = is_streamed(kernel, n);
    const size_t end = tc_share_end(share, n);
    tc_status status = TC_OK;
    for (size_t done = tc_share_start(share, n), step; done < end && status == TC_OK;
         done += step) {
        size_t head = words_before_line(words + done);
        step = TC_MIN(end - done, head ? head : constant ? BLOCK : n);
        void *block[TC_FIELDS];
        for (int f = 0; f < TC_FIELDS; f++)
            block[f] = constant >> f & 1 ? (char *)repeated[f]
                                         : (char *)columns[f] + done * tc_column_width(layout, f);
        if (!kernel->pack(layout, block, step, words + done, streaming && !head))
            status = error ? first_excess(layout, block, done, step, error) : TC_OUT_OF_RANGE;
    }
    if (streaming) kernel->end_stream();
    return status;
}
