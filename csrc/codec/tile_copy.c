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
    size_t rows, cols; /* of a matrix, without the padding */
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
    case 8: copy_rows_as(to, from, rows, 8); break;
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
    runs lines, strips; /* in the matrix, where it may be smaller, and in storage */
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

static void locate(const plan *p, const tc_tile *tile, uint8_t *matrices, uint8_t *stored,
                   panel *at) {
    const size_t width = p->width, across = p->boxes_by_column ? p->w : p->h;
    at->rows = TC_MIN(p->panel_rows, tile->rows - at->r);
    at->cols = TC_MIN(p->panel_cols, tile->cols - at->c);
    tc_rows matrix = {matrices + at->tile * p->rows * p->cols * width, p->cols * width};
    tc_rows storage = {stored + at->tile * tile->rows * tile->cols * width,
                       across * (p->boxes_by_column ? tile->rows : tile->cols) * width};
    at->lines = (runs){tc_rows_at(matrix, at->r, at->c * width), TC_MIN(at->rows, p->rows - at->r),
                       TC_MIN(at->cols, p->cols - at->c) * width};
    at->strips = p->boxes_by_column
                     ? (runs){tc_rows_at(storage, at->c / across, at->r * across * width),
                              at->cols / across, at->rows * across * width}
                     : (runs){tc_rows_at(storage, at->r / across, at->c * across * width),
                              at->rows / across, at->cols * across * width};
}

/* Room for one panel each: to assemble what is streamed, and for lines with their padding. */
typedef struct {
    uint8_t *staging, *padded;
} scratch;

static void copy_panel(const plan *p, const panel *now, runs upcoming, scratch room) {
    const size_t line = now->cols * p->width;
    const bool has_padding = now->lines.count < now->rows || now->lines.bytes < line;
    const runs lines = has_padding ? (runs){{room.padded, line}, now->rows, line} : now->lines;
    if (has_padding && p->to_storage) {
        memset(room.padded, 0, now->rows * line);
        copy_rows(lines.rows, now->lines.rows, now->lines.count, now->lines.bytes);
    }
    const runs to = p->to_storage ? now->strips : lines;
    const bool streams = room.staging && (p->to_storage || !has_padding);
    const tc_rows target = streams ? (tc_rows){room.staging, to.bytes} : to.rows;
    fetcher ahead = {room.staging ? joined(upcoming) : (runs){.count = 0}, 0};
    move_panel(p, p->to_storage ? lines.rows : target, p->to_storage ? target : now->strips.rows,
               now->rows, now->cols, &ahead);
    if (streams) stream_panel(p, joined(to), room.staging, ahead);
    if (has_padding && !p->to_storage)
        copy_rows(now->lines.rows, lines.rows, now->lines.count, now->lines.bytes);
}

static void advance(panel *at, const tc_tile *tile, bool by_column) {
    if (by_column) {
        if ((at->r += at->rows) == tile->rows) at->r = 0, at->c += at->cols;
        if (at->c == tile->cols) at->c = 0, at->tile++;
    } else {
        if ((at->c += at->cols) == tile->cols) at->c = 0, at->r += at->rows;
        if (at->r == tile->rows) at->r = 0, at->tile++;
    }
}

static void copy_tiles(const plan *p, const tc_tile *tile, uint8_t *matrices, uint8_t *storage,
                       size_t n_tiles, tc_share share, scratch room) {
    const size_t n_down = (tile->rows + p->panel_rows - 1) / p->panel_rows;
    const size_t n_across = (tile->cols + p->panel_cols - 1) / p->panel_cols;
    /* Panels are taken in the order of the target. Each thread then writes pages that no other
     * does, which matters where the system has yet to provide them. */
    const bool by_column = p->to_storage && p->boxes_by_column;
    const size_t first = tc_share_start(share, n_tiles * n_down * n_across);
    const size_t end = tc_share_end(share, n_tiles * n_down * n_across);
    if (first == end) return;
    const size_t in_tile = first % (n_down * n_across);
    panel next = {.tile = first / (n_down * n_across),
                  .r = (by_column ? in_tile % n_down : in_tile / n_across) * p->panel_rows,
                  .c = (by_column ? in_tile / n_down : in_tile % n_across) * p->panel_cols};
    locate(p, tile, matrices, storage, &next);
    for (size_t index = first; index < end; index++) {
        const panel now = next;
        if (index + 1 < end) {
            advance(&next, tile, by_column);
            locate(p, tile, matrices, storage, &next);
        }
        copy_panel(p, &now, p->to_storage ? next.lines : next.strips, room);
    }
}

tc_status tc_tile_copy(const tc_tile *tile, size_t rows, size_t cols, bool to_storage,
                       uint8_t *matrices, uint8_t *storage, size_t n_tiles, tc_share share) {
    const size_t tile_bytes = tile->rows * tile->cols * tile->width, size = n_tiles * tile_bytes;
    if (tc_overlap(matrices, n_tiles * rows * cols * tile->width, storage, size)) return TC_OVERLAP;
    plan p = {.kernel = tc_active_kernel(),
              .h = (size_t)1 << tile->box_rows_log2,
              .w = (size_t)1 << tile->box_cols_log2,
              .width = tile->width,
              .rows = rows,
              .cols = cols,
              .boxes_by_column = tile->boxes_by_column,
              .elements_by_column = tile->elements_by_column,
              .to_storage = to_storage};
    p.boxed = p.h * p.w > 1;
    const bool is_padded = rows < tile->rows || cols < tile->cols;
    if (!is_padded && !p.elements_by_column && (!p.boxed || p.w == tile->cols)) {
        const size_t start = tc_share_start(share, size);
        uint8_t *to = to_storage ? storage : matrices, *from = to_storage ? matrices : storage;
        if (size) memcpy(to + start, from + start, tc_share_end(share, size) - start);
        return TC_OK;
    }
    /* Rows a power of two apart share a set of the cache, so panels are short unless they
     * transpose. */
    const size_t least_rows = p.elements_by_column ? PANEL_ROWS : PANEL_ROWS / 2;
    p.panel_cols = TC_MIN(tile->cols, PANEL_BYTES / least_rows / p.width);
    p.panel_rows = PANEL_BYTES / (p.panel_cols * p.width) / least_rows * least_rows;
    /* Tiny tiles are read and written in order as they are. */
    const bool streaming =
        p.kernel->stream_lines && size >= TC_STREAM_BYTES && tile_bytes > 4 * STREAM_STEP;
    const scratch room = {streaming ? aligned_alloc(TC_CACHE_LINE, PANEL_BYTES) : NULL,
                          is_padded ? aligned_alloc(TC_CACHE_LINE, PANEL_BYTES) : NULL};
    const bool has_room = room.padded || !is_padded;
    if (has_room) copy_tiles(&p, tile, matrices, storage, n_tiles, share, room);
    if (room.staging) p.kernel->end_stream();
    free(room.staging);
    free(room.padded);
    return has_room ? TC_OK : TC_NO_MEMORY;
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
