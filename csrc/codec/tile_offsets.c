/* Coordinates to offsets and back. */
#include "api/tiles.h"
#include "base/support.h"

enum { TABLE_SIZE = 4096 };

/* What one axis adds to an offset: so much per box, and so much per element inside it. */
typedef struct {
    uint32_t shift, extent;
    uint64_t per_box, per_element;
} axis;

static void axes_of(const tc_tile *tile, axis *row, axis *col) {
    uint64_t h = UINT64_C(1) << tile->box_rows_log2, w = UINT64_C(1) << tile->box_cols_log2;
    *row = (axis){tile->box_rows_log2, (uint32_t)tile->rows,
                  h * (tile->boxes_by_column ? w : tile->cols), tile->elements_by_column ? 1 : w};
    *col = (axis){tile->box_cols_log2, (uint32_t)tile->cols,
                  w * (tile->boxes_by_column ? tile->rows : h), tile->elements_by_column ? h : 1};
}

TC_INLINE uint64_t part_of(axis a, uint64_t index) {
    return (index >> a.shift) * a.per_box + (index & ((1u << a.shift) - 1)) * a.per_element;
}

tc_status tc_tile_offsets(const tc_tile *tile, const int64_t *rows, size_t row_step,
                          const int64_t *cols, size_t col_step, size_t n, int64_t *offsets,
                          tc_error *error) {
    axis row, col;
    axes_of(tile, &row, &col);
    size_t i = 0;
    /* With many coordinates it pays to work out each row's and each column's part just once. */
    if (n > 2 * TABLE_SIZE && row.extent <= TABLE_SIZE && col.extent <= TABLE_SIZE) {
        uint32_t row_parts[TABLE_SIZE], col_parts[TABLE_SIZE];
        for (uint32_t r = 0; r < row.extent; r++) row_parts[r] = (uint32_t)part_of(row, r);
        for (uint32_t c = 0; c < col.extent; c++) col_parts[c] = (uint32_t)part_of(col, c);
        for (; i < n; i++) {
            uint64_t r = (uint64_t)rows[i * row_step], c = (uint64_t)cols[i * col_step];
            if (TC_UNLIKELY(r >= row.extent || c >= col.extent)) break;
            offsets[i] = row_parts[r] + col_parts[c];
        }
    }
    for (; i < n; i++) {
        uint64_t r = (uint64_t)rows[i * row_step], c = (uint64_t)cols[i * col_step];
        if (TC_UNLIKELY(r >= row.extent || c >= col.extent)) {
            bool bad_col = r < row.extent;
            return tc_fail(error, TC_OUT_OF_RANGE,
                           (tc_error){.position = i,
                                      .actual = bad_col ? c : r,
                                      .limit = (bad_col ? col : row).extent - 1,
                                      .field = bad_col});
        }
        offsets[i] = (int64_t)(part_of(row, r) + part_of(col, c));
    }
    return TC_OK;
}

tc_status tc_tile_coords(const tc_tile *tile, const int64_t *offsets, size_t n, int64_t *rows,
                         int64_t *cols, tc_error *error) {
    axis row, col;
    axes_of(tile, &row, &col);
    const uint64_t strip = tile->boxes_by_column ? col.per_box : row.per_box;
    const uint32_t box_log2 = row.shift + col.shift;
    const uint32_t line_log2 = tile->elements_by_column ? row.shift : col.shift;
    for (size_t i = 0; i < n; i++) {
        uint64_t offset = (uint64_t)offsets[i], outer = offset / strip, rest = offset % strip;
        uint64_t inner = rest >> box_log2, in_box = rest & ((1u << box_log2) - 1);
        uint64_t line = in_box >> line_log2, in_line = in_box & ((1u << line_log2) - 1);
        uint64_t r = (tile->boxes_by_column ? inner : outer) << row.shift |
                     (tile->elements_by_column ? in_line : line);
        uint64_t c = (tile->boxes_by_column ? outer : inner) << col.shift |
                     (tile->elements_by_column ? line : in_line);
        if (offsets[i] < 0 || r >= row.extent || c >= col.extent)
            return tc_fail(error, TC_OUT_OF_RANGE, (tc_error){.position = i, .actual = offset});
        rows[i] = (int64_t)r;
        cols[i] = (int64_t)c;
    }
    return TC_OK;
}

void tc_add_scaled(uint64_t *sums, const uint64_t *terms, uint64_t factor, size_t n) {
    for (size_t i = 0; i < n; i++) sums[i] += terms[i] * factor;
}
