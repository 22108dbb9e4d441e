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

/* The tables that are copied from chunks. */
static const tc_row_field cell_fields[] = {{0, 4}, {0, 4}, {0, 8}};
static const tc_row_field op_fields[] = {{0, 4}, {0, 4}, {0, 1}, {0, 4}, {0, 4}};
static const tc_row_field operand_fields[] = {{0, 8}, {0, 4}, {0, 4}, {0, 4}, {0, 4}, {0, 1},
                                              {0, 8}, {0, 8}, {0, 1}, {0, 1}, {0, 4}, {0, 8}};
static const tc_row_field axis_fields[] = {{0, 8}, {0, 8}, {0, 8}, {0, 8}, {0, 1}};
#define COPIED(name, fields)                                                                       \
    { TC_TABLE(name), fields, sizeof fields / sizeof *fields, NULL, 0, 0, 0, NULL }
static const tc_target copied[] = {COPIED(cells, cell_fields), COPIED(ops, op_fields),
                                   COPIED(operands, operand_fields),
                                   COPIED(operand_axes, axis_fields)};

/* The rows of each table, the columns of the copied ones, and all else. */
enum { N_COPIED = 4, PARTS = TC_N_TABLES + N_COPIED * TC_MAX_FIELDS + 1 };

enum { SHORT_LINE = 100 };

typedef struct {
    tc_merger *merger;
    tc_handover *handover;
    size_t enough_bytes;
    tc_vec parts[PARTS];
} decoding;

static void take_columns(decoding *d, tc_target target, size_t count, tc_vec *columns) {
    size_t row_size = sizeof(int32_t);
    for (size_t i = 0; i < target.n_fields; i++) row_size += target.fields[i].width;
    target.count = count;
    target.capacity = (count + 7) / 8 * 8;
    target.block = malloc(target.capacity * row_size);
    tc_handover_copy(d->handover, 1, &target, 1);
    for (size_t i = 0, start = sizeof(int32_t); i < target.n_fields;
         start += target.fields[i++].width)
        tc_vec_append(columns + i, target.block + start * target.capacity,
                      count * target.fields[i].width);
    free(target.block);
}

static void take_rows(decoding *d) {
    int64_t counts[TC_N_ALL_TABLES];
    tc_merger_hand_over(d->merger, d->handover, counts);
    for (size_t table = 0; table < TC_N_TABLES; table++) {
        const tc_vec *own = tc_handover_rows(d->handover) + table;
        for (size_t row = 0; row < own->size; row += rows[table].size)
            for (size_t at = 0; at < rows[table].size; at++)
                if (rows[table].used[at] == 'x')
                    tc_vec_append(&d->parts[table], own->data + row + at, 1);
    }
    for (size_t i = 0; i < N_COPIED; i++)
        if (counts[copied[i].table])
            take_columns(d, copied[i], (size_t)counts[copied[i].table],
                         d->parts + TC_N_TABLES + i * TC_MAX_FIELDS);
}

static void merge(decoding *d, tc_chunk *chunk) {
    do {
        CHECK(tc_merger_add(d->merger, chunk, d->enough_bytes) == TC_OK);
        take_rows(d);
    } while (tc_merger_output(d->merger)->has_paused);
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

static void take_the_rest(decoding *d) {
    const tc_merged *out = tc_merger_output(d->merger);
    tc_vec *rest = &d->parts[PARTS - 1];
    tc_vec_append(rest, out->text.data, out->text.size);
    tc_vec_append(rest, out->loss, sizeof out->loss);
    tc_vec_append(rest, &out->has_records, sizeof out->has_records);
}

static decoding decode(const char *kernel, const uint8_t *data, size_t size, size_t range,
                       size_t block) {
    CHECK(tc_kernel_select(kernel));
    decoding d = {.merger = tc_merger_new(false, true, UINT64_MAX),
                  .handover = tc_handover_new(),
                  .enough_bytes = range < size ? range : SIZE_MAX};
    tc_chunk *chunk = tc_chunk_new();
    for (size_t start = 0; start < size; start += range)
        scan_range(&d, chunk, data, size, start, TC_MIN(start + range, size), block);
    CHECK(tc_merger_finish(d.merger) == TC_OK);
    take_rows(&d);
    take_the_rest(&d);
    tc_handover_free(d.handover);
    tc_chunk_free(chunk);
    tc_merger_free(d.merger);
    return d;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint32_t hash = 0;
    for (size_t i = 0; i < size; i++) hash = hash * 31 + data[i];
    decoding whole = decode("scalar", data, size, size, size + size % 2);
    /* Half of the time, nearly every record has a scanner of its own. */
    const size_t range = hash >> 31 ? SHORT_LINE : size / (1 + hash % 13) + 1;
    decoding split =
        decode(tc_kernel_available(0), data, size, range, 1 + (hash >> 8) % (2 * size + 1));
    for (int i = 0; i < PARTS; i++) {
        CHECK(same_bytes(&whole.parts[i], &split.parts[i]));
        tc_vec_free(&whole.parts[i]);
        tc_vec_free(&split.parts[i]);
    }
    return 0;
}
