/* Copies between a row-major matrix and tile storage, a panel of whole boxes at a time.
 *
 * In both, a panel is a few long runs of bytes. Large copies assemble each panel in cache and then
 * stream its runs, so that memory sees what it sees of a plain copy. The next panel is fetched
 * during both steps, half in each, or memory would idle while boxes are assembled.
 */
#include "api/tiles.h"
#include "kernels/kernels.h"
#include <stdlib.h>

enum { PANEL_BYTES = 64 << 10, PANEL_ROWS = 128, STREAM_STEP = 512 };

typedef struct {
    const tc_kernel *kernel;
    size_t h, w, width; /* of a box */
    size_t panel_rows, panel_cols;
    bool boxed, boxes_by_column, elements_by_column, to_storage;
} plan;

/* `count` runs of `bytes` each. */
typedef struct {
    tc_rows rows;
    size_t count, bytes;
} runs;

/* What is left to fetch of the next panel. */
typedef struct {
    runs rest;
    size_t byte; /* in the first run */
} fetcher;

TC_INLINE void fetch(fetcher *next, size_t bytes) {
    for (size_t done = 0; done < bytes && next->rest.count; done += TC_CACHE_LINE) {
        __builtin_prefetch(next->rest.rows.at + next->byte, 0, 2);
        next->byte += TC_CACHE_LINE;
        if (next->byte >= next->rest.bytes) {
            next->rest.rows = tc_rows_at(next->rest.rows, 1, 0);
            next->rest.count--;
            next->byte = 0;
        }
    }
}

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
static void move_panel(const plan *p, tc_rows matrix, tc_rows strips, size_t rows, size_t cols,
                       fetcher *next) {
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
            fetch(next, h * step * width / 2);
        }
}

typedef struct {
    size_t tile, r, c; /* where it starts */
    size_t rows, cols;
    runs from, to;
} panel;

static runs joined(runs r) {
    return r.rows.stride == r.bytes ? (runs){r.rows, 1, r.count * r.bytes} : r;
}

static void stream(const tc_kernel *kernel, uint8_t *to, const uint8_t *from, size_t size) {
    size_t head = TC_MIN(-(uintptr_t)to % TC_CACHE_LINE, size);
    size_t tail = (size - head) % TC_CACHE_LINE;
    if (head) memcpy(to, from, head);
    kernel->stream_lines(to + head, from + head, (size - head) / TC_CACHE_LINE);
    if (tail) memcpy(to + size - tail, from + size - tail, tail);
}

/* Streams `staged` to `to`, and fetches what move_panel has left of `next`. */
static void stream_panel(const plan *p, runs to, const uint8_t *staged, fetcher next) {
    for (size_t run = 0; run < to.count; run++)
        for (size_t done = 0, step; done < to.bytes; done += step, staged += step) {
            uint8_t *at = tc_rows_at(to.rows, run, done).at;
            step = TC_MIN(to.bytes - done, STREAM_STEP - (uintptr_t)at % TC_CACHE_LINE);
            fetch(&next, p->boxed ? step / 2 : step);
            stream(p->kernel, at, staged, step);
        }
}

static void locate(const plan *p, const tc_tile *tile, uint8_t *from, uint8_t *to, panel *at) {
    const size_t width = p->width, across = p->boxes_by_column ? p->w : p->h;
    const size_t start = at->tile * tile->rows * tile->cols * width;
    at->rows = TC_MIN(p->panel_rows, tile->rows - at->r);
    at->cols = TC_MIN(p->panel_cols, tile->cols - at->c);
    tc_rows matrix = {(p->to_storage ? from : to) + start, tile->cols * width};
    tc_rows storage = {(p->to_storage ? to : from) + start,
                       across * (p->boxes_by_column ? tile->rows : tile->cols) * width};
    runs lines = {tc_rows_at(matrix, at->r, at->c * width), at->rows, at->cols * width};
    runs strips = p->boxes_by_column
                      ? (runs){tc_rows_at(storage, at->c / across, at->r * across * width),
                               at->cols / across, at->rows * across * width}
                      : (runs){tc_rows_at(storage, at->r / across, at->c * across * width),
                               at->rows / across, at->cols * across * width};
    at->from = p->to_storage ? lines : strips;
    at->to = p->to_storage ? strips : lines;
}

static void copy_tiles(const plan *p, const tc_tile *tile, uint8_t *from, uint8_t *to,
                       size_t n_tiles, tc_share share, uint8_t *staging) {
    /* Threads share the rows of panels, so that one large matrix is split too. */
    const size_t per_tile = (tile->rows + p->panel_rows - 1) / p->panel_rows;
    size_t band = tc_share_start(share, n_tiles * per_tile);
    const size_t end = tc_share_end(share, n_tiles * per_tile);
    panel next = {.tile = band / per_tile, .r = band % per_tile * p->panel_rows};
    if (band < end) locate(p, tile, from, to, &next);
    while (band < end) {
        panel now = next;
        if ((next.c += next.cols) == tile->cols) next.c = 0, next.r += next.rows, band++;
        if (next.r == tile->rows) next.r = 0, next.tile++;
        if (band < end) locate(p, tile, from, to, &next);
        tc_rows target = staging ? (tc_rows){staging, now.to.bytes} : now.to.rows;
        fetcher ahead = {staging ? joined(next.from) : (runs){.count = 0}, 0};
        move_panel(p, p->to_storage ? now.from.rows : target,
                   p->to_storage ? target : now.from.rows, now.rows, now.cols, &ahead);
        if (staging) stream_panel(p, joined(now.to), staging, ahead);
    }
}

tc_status tc_tile_copy(const tc_tile *tile, bool to_storage, const uint8_t *from, uint8_t *to,
                       size_t n_tiles, tc_share share) {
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
        size_t start = tc_share_start(share, size);
        if (size) memcpy(to + start, from + start, tc_share_end(share, size) - start);
        return TC_OK;
    }
    p.panel_cols = TC_MIN(tile->cols, PANEL_BYTES / PANEL_ROWS / p.width);
    p.panel_rows = PANEL_BYTES / (p.panel_cols * p.width) / PANEL_ROWS * PANEL_ROWS;
    /* Tiny tiles are read and written in order as they are. */
    bool streaming =
        p.kernel->stream_lines && size >= TC_STREAM_BYTES && tile_bytes > 4 * STREAM_STEP;
    uint8_t *staging = streaming ? aligned_alloc(TC_CACHE_LINE, PANEL_BYTES) : NULL;
    copy_tiles(&p, tile, (uint8_t *)from, to, n_tiles, share, staging);
    if (staging) p.kernel->end_stream();
    free(staging);
    return TC_OK;
}

void tc_nibbles_pack(const uint8_t *values, size_t n_bytes, uint8_t *bytes) {
    for (size_t i = 0; i < n_bytes; i++)
        bytes[i] = (uint8_t)(values[2 * i] | values[2 * i + 1] << 4);
}

void tc_nibbles_unpack(const uint8_t *bytes, size_t n_bytes, uint8_t *values) {
    for (size_t i = 0; i < n_bytes; i++) {
        values[2 * i] = bytes[i] & 15;
        values[2 * i + 1] = bytes[i] >> 4;
    }
}
