/* The portable kernel, and the reference for the others. */
#include "kernels/kernels.h"

enum { BLOCK = 1024 }; /* words that stay in L1 while each field takes its turn */

#define UNPACK_FIELD(type)                                                                         \
    for (size_t i = start; i < end; i++)                                                           \
    ((type *)columns[f])[i] = (type)((uint32_t)words[i] >> field.shift & field.mask)

void tc_unpack_rest(const tc_word_layout *layout, const uint64_t *words, size_t done, size_t n,
                    void *const *columns) {
    for (size_t start = done; start < n; start += BLOCK) {
        size_t end = TC_MIN(start + BLOCK, n);
        for (int f = 0; f < TC_LOW_FIELDS; f++) {
            tc_field field = layout->low[f];
            if (field.width == 1)
                UNPACK_FIELD(uint8_t);
            else if (field.width == 2)
                UNPACK_FIELD(uint16_t);
            else
                UNPACK_FIELD(uint32_t);
        }
        uint32_t *high = columns[TC_LOW_FIELDS];
        for (size_t i = start; i < end; i++) high[i] = (uint32_t)(words[i] >> 32);
    }
}

bool tc_pack_rest(const tc_word_layout *layout, void *const *columns, size_t done, size_t n,
                  uint64_t *words) {
    uint32_t excess = 0;
    for (size_t start = done; start < n; start += BLOCK) {
        size_t end = TC_MIN(start + BLOCK, n);
        const uint32_t *high = columns[TC_LOW_FIELDS];
        for (size_t i = start; i < end; i++) words[i] = (uint64_t)high[i] << 32;
        for (int f = 0; f < TC_LOW_FIELDS; f++) {
            tc_field field = layout->low[f];
            const void *column = columns[f];
            for (size_t i = start; i < end; i++) {
                uint32_t value = tc_column_get(column, field.width, i);
                excess |= value & ~field.mask;
                words[i] |= value << field.shift;
            }
        }
    }
    return excess == 0;
}

size_t tc_index_rest(const char *text, size_t done, size_t size, uint32_t *newlines, bool *dirty) {
    size_t n = 0;
    for (size_t i = done; i < size; i++) {
        if (TC_LIKELY((uint8_t)text[i] >= 0x20)) continue;
        if (text[i] == '\n')
            newlines[n++] = (uint32_t)i;
        else
            *dirty = true;
    }
    return n;
}

TC_INLINE void transpose_as(tc_rows to, tc_rows from, size_t rows, size_t cols, size_t width) {
    for (size_t c = 0; c < cols; c++)
        for (size_t r = 0; r < rows; r++)
            memcpy(tc_rows_at(to, c, r * width).at, tc_rows_at(from, r, c * width).at, width);
}

static void transpose(tc_rows to, tc_rows from, size_t rows, size_t cols, size_t width) {
    switch (width) {
    case 1: transpose_as(to, from, rows, cols, 1); break;
    case 2: transpose_as(to, from, rows, cols, 2); break;
    case 4: transpose_as(to, from, rows, cols, 4); break;
    default: transpose_as(to, from, rows, cols, 8); break;
    }
}

void tc_transpose_rest(tc_rows to, tc_rows from, size_t done_rows, size_t done_cols, size_t rows,
                       size_t cols, size_t width) {
    if (done_cols < cols)
        transpose(tc_rows_at(to, done_cols, 0), tc_rows_at(from, 0, done_cols * width), done_rows,
                  cols - done_cols, width);
    if (done_rows < rows)
        transpose(tc_rows_at(to, 0, done_rows * width), tc_rows_at(from, done_rows, 0),
                  rows - done_rows, cols, width);
}

static void unpack(const tc_word_layout *layout, const uint64_t *words, size_t n,
                   void *const *columns, bool streaming) {
    (void)streaming;
    tc_unpack_rest(layout, words, 0, n, columns);
}

static bool pack(const tc_word_layout *layout, void *const *columns, size_t n, uint64_t *words,
                 bool streaming) {
    (void)streaming;
    return tc_pack_rest(layout, columns, 0, n, words);
}

static size_t index_lines(const char *text, size_t size, uint32_t *newlines, bool *dirty) {
    *dirty = false;
    return tc_index_rest(text, 0, size, newlines, dirty);
}

static void mark_lines(const char *text, size_t size, const uint32_t *newlines, size_t n,
                       uint8_t *marks) {
    for (size_t i = 0; i < n; i++) {
        size_t from = newlines[i] + 1 + TC_MARK_FROM;
        const char *hit =
            from + TC_MARK_SPAN <= size ? memchr(text + from, ']', TC_MARK_SPAN) : NULL;
        marks[i] = hit ? (uint8_t)(hit - text - from) : TC_MARK_SPAN;
    }
}

const tc_kernel tc_scalar_kernel = {
    .name = "scalar",
    .unpack = unpack,
    .pack = pack,
    .index_lines = index_lines,
    .mark_lines = mark_lines,
    .transpose = transpose,
};
