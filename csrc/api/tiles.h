/* Offsets in tiles and tensors, and copies between a matrix and tile storage. */
#pragma once
#include "core.h"

/* A grid of boxes. A layout without boxes is given as one with boxes of 1 x 1. */
typedef struct {
    uint64_t rows, cols;
    uint32_t box_rows_log2, box_cols_log2;
    bool boxes_by_column, elements_by_column;
    uint32_t width; /* bytes per element */
} tc_tile;

/* A step of 0 repeats one coordinate. `error->field` is 0 for a row and 1 for a column. */
tc_status tc_tile_offsets(const tc_tile *tile, const int64_t *rows, size_t row_step,
                          const int64_t *cols, size_t col_step, size_t n, int64_t *offsets,
                          tc_error *error);
/* Fails at an offset that no element has. No two elements may share one. */
tc_status tc_tile_coords(const tc_tile *tile, const int64_t *offsets, size_t n, int64_t *rows,
                         int64_t *cols, tc_error *error);
/* The tile's offsets must be a permutation. Each matrix has `rows` x `cols` elements, which can be
 * less than a box short of the tile. Storage is then padded with zeros. */
tc_status tc_tile_copy(const tc_tile *tile, size_t rows, size_t cols, bool to_storage,
                       uint8_t *matrices, uint8_t *storage, size_t n_tiles, tc_share share);

void tc_nibbles_pack(const uint8_t *values, size_t n_bytes, uint8_t *bytes);
void tc_nibbles_unpack(const uint8_t *bytes, size_t n_bytes, uint8_t *values);

/* sums[i] += terms[i] * factor, modulo 2^64. */
void tc_add_scaled(uint64_t *sums, const uint64_t *terms, uint64_t factor, size_t n);
