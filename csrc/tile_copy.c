/* Copies between a row-major matrix and tile storage, a panel of whole boxes at a time.
 *
 * In both, a panel is a few long runs of bytes. Large copies assemble each panel in cache and then
 * stream its runs, so that memory sees only sequential reads and writes. */
#include "api/tiles.h"
#include "kernels.h"
#include <stdlib.h>

enum { PANEL_BYTES = 64 << 10, PANEL_ROWS = 64, STAGING_PAD = 64 };

typedef struct {
    const tc_kernel *kernel;
    size_t h, w, width; /* of a box */
    bool boxed, boxes_by_column, elements_by_column, to_storage;
} plan;

TC_INLINE void copy_rows_as(tc_rows to, tc_rows from, size_t rows, size_t bytes) {
    for (size_t r = 0; r < rows; r++)
        memcpy(tc_rows_at(to, r, 0).at, tc_rows_at(from, r, 0).at, bytes);
}

TC_INLINE void copy_rows(tc_rows to, tc_rows from, size_t rows, size_t bytes) {
    switch (bytes) {
    case 2: copy_rows_as(to, from, rows, 2); break;
    case 4: copy_rows_as(to, from, rows, 4); break;
    case 16: copy_rows_as(to, from, rows, 16); break;
    case 32: copy_rows_as(to, from, rows, 32); break;
    case 64: copy_rows_as(to, from, rows, 64); break;
    default: copy_rows_as(to, from, rows, bytes); break;
    }
}

/* Moves `rows` x `cols` elements that storage holds by row, or by column, `stored.stride` apart. */
TC_INLINE void move(const plan *p, tc_rows matrix, tc_rows stored, size_t rows, size_t cols) {
    tc_rows to = p->to_storage ? stored : matrix, from = p->to_storage ? matrix : stored;
    if (!p->elements_by_column)
        copy_rows(to, from, rows, cols * p->width);
    else if (p->to_storage)
        p->kernel->transpose(to, from, rows, cols, p->width);
    else
        p->kernel->transpose(to, from, cols, rows, p->width);
}

/* A "row" of `strips` is a row or a column of boxes, whichever storage keeps together. */
static void move_panel(const plan *p, tc_rows matrix, tc_rows strips, size_t rows, size_t cols) {
    const size_t h = p->h, w = p->w, width = p->width;
    if (!p->boxed) {
        move(p, matrix, strips, rows, cols);
        return;
    }
    const size_t line = (p->elements_by_column ? h : w) * width;
    /* In a Zn strip, the columns of one box run on into those of the next. */
    const size_t step = p->elements_by_column && !p->boxes_by_column ? cols : w;
    for (size_t r = 0, box_row = 0; r < rows; r += h, box_row++)
        for (size_t c = 0, box_col = 0; c < cols; c += step, box_col++) {
            tc_rows box = p->boxes_by_column ? tc_rows_at(strips, box_col, r * w * width)
                                             : tc_rows_at(strips, box_row, c * h * width);
            move(p, tc_rows_at(matrix, r, c * width), (tc_rows){box.at, line}, TC_MIN(h, rows - r),
                 step);
        }
}

static void stream_runs(const tc_kernel *kernel, tc_rows to, tc_rows from, size_t n, size_t bytes) {
    if (to.stride == bytes && from.stride == bytes)
        kernel->stream(to.at, from.at, n * bytes);
    else
        for (size_t i = 0; i < n; i++)
            kernel->stream(tc_rows_at(to, i, 0).at, tc_rows_at(from, i, 0).at, bytes);
}

static void copy_tile(const plan *p, const tc_tile *tile, uint8_t *matrix_at, uint8_t *storage_at,
                      uint8_t *staging) {
    const size_t width = p->width, across = p->boxes_by_column ? p->w : p->h;
    const tc_rows matrix = {matrix_at, tile->cols * width};
    const tc_rows storage = {storage_at,
                             across * (p->boxes_by_column ? tile->rows : tile->cols) * width};
    const size_t panel_cols = TC_MIN(tile->cols, PANEL_BYTES / PANEL_ROWS / width);
    const size_t panel_rows = PANEL_BYTES / (panel_cols * width) / PANEL_ROWS * PANEL_ROWS;
    for (size_t r = 0; r < tile->rows; r += panel_rows)
        for (size_t c = 0; c < tile->cols; c += panel_cols) {
            size_t rows = TC_MIN(panel_rows, tile->rows - r),
                   cols = TC_MIN(panel_cols, tile->cols - c);
            tc_rows part = tc_rows_at(matrix, r, c * width);
            tc_rows strips = p->boxes_by_column
                                 ? tc_rows_at(storage, c / across, r * across * width)
                                 : tc_rows_at(storage, r / across, c * across * width);
            if (!staging) {
                move_panel(p, part, strips, rows, cols);
                continue;
            }
            size_t runs = !p->to_storage ? rows : (p->boxes_by_column ? cols : rows) / across;
            tc_rows staged = {staging, rows * cols * width / runs};
            move_panel(p, p->to_storage ? part : staged, p->to_storage ? staged : strips, rows,
                       cols);
            stream_runs(p->kernel, p->to_storage ? strips : part, staged, runs, staged.stride);
        }
}

tc_status tc_tile_copy(const tc_tile *tile, bool to_storage, const uint8_t *from, uint8_t *to,
                       size_t n_tiles) {
    size_t tile_bytes = tile->rows * tile->cols * tile->width, size = n_tiles * tile_bytes;
    if (tc_overlap(from, size, to, size)) return TC_OVERLAP;
    plan p = {.kernel = tc_active_kernel(),
              .h = (size_t)1 << tile->box_rows_log2,
              .w = (size_t)1 << tile->box_cols_log2,
              .width = tile->width,
              .boxes_by_column = tile->boxes_by_column,
              .elements_by_column = tile->elements_by_column,
              .to_storage = to_storage};
    p.boxed = p.h * p.w > 1;
    if (!p.elements_by_column && (!p.boxed || p.w == tile->cols)) {
        if (size) memcpy(to, from, size);
        return TC_OK;
    }
    uint8_t *staging = p.kernel->stream && size >= TC_STREAM_BYTES
                           ? aligned_alloc(TC_CACHE_LINE, PANEL_BYTES)
                           : NULL;
    for (size_t at = 0; at < size; at += tile_bytes) {
        uint8_t *source = (uint8_t *)from + at;
        copy_tile(&p, tile, to_storage ? source : to + at, to_storage ? to + at : source, staging);
    }
    if (staging) p.kernel->end_stream();
    free(staging);
    return TC_OK;
}

tc_status tc_nibbles_pack(const uint8_t *values, size_t n_bytes, uint8_t *bytes, tc_error *error) {
    uint8_t any = 0;
    for (size_t i = 0; i < n_bytes; i++) {
        any |= values[2 * i] | values[2 * i + 1];
        bytes[i] = (uint8_t)(values[2 * i] | values[2 * i + 1] << 4);
    }
    for (size_t i = 0; any > 15 && i < 2 * n_bytes; i++)
        if (values[i] > 15)
            return tc_fail(error, TC_OUT_OF_RANGE,
                           (tc_error){.position = i, .actual = values[i], .limit = 15});
    return TC_OK;
}

void tc_nibbles_unpack(const uint8_t *bytes, size_t n_bytes, uint8_t *values) {
    for (size_t i = 0; i < n_bytes; i++) {
        values[2 * i] = bytes[i] & 15;
        values[2 * i + 1] = bytes[i] >> 4;
    }
}
