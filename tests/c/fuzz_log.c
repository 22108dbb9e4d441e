/* A log scanned whole by the scalar kernel must equal the same log scanned by the vector kernel,
 * in ranges and blocks of arbitrary sizes. */
#include "api/trace.h"
#include "harness.h"
#include "log/tables.h"

/* The bytes of each row that are not padding. make_seeds.py takes them from the structs. */
static const struct {
    size_t size;
    const char *used;
} rows[TC_N_TABLES] = {
#include "row_bytes.h"
};

/* The columns of cells and ops, those of operands and axes, and all else. */
enum { CELL_PARTS = 8, PARTS = CELL_PARTS + 15 + 1 };

typedef struct {
    tc_merger *merger;
    size_t snapshots_taken, spans_taken;
    tc_vec parts[PARTS];
} decoding;

static void *room_for(tc_vec *vec, size_t size) {
    tc_vec_repeat(vec, 0, size);
    return size ? vec->data + vec->size - size : NULL;
}

static void take_cells(decoding *d) {
    const tc_vec *snapshots = tc_merger_rows(d->merger, TC_TABLE(snapshots));
    size_t cells = 0, ops = 0;
    tc_vec keep = {0}, *v = d->parts;
    for (; d->snapshots_taken < TC_COUNT(*snapshots, tc_snapshots_row); d->snapshots_taken++) {
        cells += (size_t)TC_ITEMS(*snapshots, tc_snapshots_row)[d->snapshots_taken].cells_seen;
        ops += (size_t)TC_ITEMS(*snapshots, tc_snapshots_row)[d->snapshots_taken].ops_seen;
        TC_PUSH(&keep, bool, true);
    }
    tc_merger_copy_cells(d->merger, TC_ITEMS(keep, bool),
                         &(tc_cell_columns){room_for(v, 4 * cells), room_for(v + 1, 4 * cells),
                                            room_for(v + 2, 8 * cells)});
    tc_merger_copy_ops(d->merger, TC_ITEMS(keep, bool),
                       &(tc_op_columns){room_for(v + 3, 4 * ops), room_for(v + 4, 4 * ops),
                                        room_for(v + 5, ops), room_for(v + 6, 4 * ops),
                                        room_for(v + 7, 4 * ops)});
    tc_vec_free(&keep);
}

static void take_operands(decoding *d) {
    const tc_vec *spans = tc_merger_rows(d->merger, TC_TABLE(operand_spans));
    size_t n = 0, axes = 0;
    tc_vec keep = {0}, *v = d->parts + CELL_PARTS;
    for (; d->spans_taken < TC_COUNT(*spans, tc_operand_spans_row); d->spans_taken++) {
        n += (size_t)TC_ITEMS(*spans, tc_operand_spans_row)[d->spans_taken].operands;
        axes += (size_t)TC_ITEMS(*spans, tc_operand_spans_row)[d->spans_taken].axes;
        TC_PUSH(&keep, bool, true);
    }
    tc_operand_columns operands = {
        room_for(v, 8 * n),     room_for(v + 1, 4 * n), room_for(v + 2, 4 * n),
        room_for(v + 3, 4 * n), room_for(v + 4, 4 * n), room_for(v + 5, n),
        room_for(v + 6, 8 * n), room_for(v + 7, 8 * n), room_for(v + 8, n),
        room_for(v + 9, n),     room_for(v + 10, 4 * n)};
    tc_merger_copy_operands(d->merger, TC_ITEMS(keep, bool), &operands);
    tc_merger_copy_axes(d->merger, TC_ITEMS(keep, bool),
                        &(tc_axis_columns){room_for(v + 11, 8 * axes), room_for(v + 12, 8 * axes),
                                           room_for(v + 13, 8 * axes), room_for(v + 14, 8 * axes)});
    for (size_t i = 0; i < n; i++) axes -= operands.rank[i];
    CHECK(axes == 0);
    tc_vec_free(&keep);
}

static void merge(decoding *d, tc_chunk *chunk) {
    CHECK(tc_merger_add(d->merger, chunk) == TC_OK);
    take_cells(d);
    take_operands(d);
    tc_chunk_clear(chunk);
}

static void scan_range(decoding *d, tc_chunk *chunk, const uint8_t *data, size_t size, size_t start,
                       size_t end, size_t block) {
    tc_scanner *scanner = tc_scanner_new(start > 0);
    bool wanted = true;
    for (size_t at = start - (start > 0), step; wanted && at < size; at += step) {
        step = TC_MIN(block, (at < end ? end : size) - at);
        char *text = copy_of(data + at, step);
        wanted = tc_scanner_feed(scanner, text, step, chunk);
        free(text);
        if (wanted && at + step == end && end < size) wanted = tc_scanner_hand_over(scanner);
        if (block % 2) merge(d, chunk);
    }
    tc_scanner_finish(scanner, chunk);
    merge(d, chunk);
    tc_scanner_free(scanner);
}

static void take_rows(decoding *d) {
    const tc_merged *out = tc_merger_output(d->merger);
    tc_vec *rest = &d->parts[PARTS - 1];
    for (size_t table = 0; table < TC_N_TABLES; table++) {
        const tc_vec *own = tc_merger_rows(d->merger, table);
        for (size_t row = 0; row < own->size; row += rows[table].size)
            for (size_t at = 0; at < rows[table].size; at++)
                if (rows[table].used[at] == 'x') tc_vec_append(rest, own->data + row + at, 1);
    }
    tc_vec_append(rest, out->text.data, out->text.size);
    tc_vec_append(rest, out->loss, sizeof out->loss);
    tc_vec_append(rest, &out->has_records, sizeof out->has_records);
}

static decoding decode(const char *kernel, const uint8_t *data, size_t size, size_t range,
                       size_t block) {
    CHECK(tc_kernel_select(kernel));
    decoding d = {.merger = tc_merger_new(false, true)};
    tc_chunk *chunk = tc_chunk_new();
    for (size_t start = 0; start < size; start += range)
        scan_range(&d, chunk, data, size, start, TC_MIN(start + range, size), block);
    CHECK(tc_merger_finish(d.merger) == TC_OK);
    take_cells(&d);
    take_operands(&d);
    take_rows(&d);
    tc_chunk_free(chunk);
    tc_merger_free(d.merger);
    return d;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint32_t hash = 0;
    for (size_t i = 0; i < size; i++) hash = hash * 31 + data[i];
    decoding whole = decode("scalar", data, size, size, size + size % 2);
    decoding split = decode(tc_kernel_available(0), data, size, size / (1 + hash % 13) + 1,
                            1 + (hash >> 8) % (2 * size + 1));
    for (int i = 0; i < PARTS; i++) {
        CHECK(same_bytes(&whole.parts[i], &split.parts[i]));
        tc_vec_free(&whole.parts[i]);
        tc_vec_free(&split.parts[i]);
    }
    return 0;
}
