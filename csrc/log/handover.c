/* Copies rows into columns, on any thread. */
#include "log/handover.h"
#include "log/output.h"
#include <stdlib.h>

/* So many rows stay in the nearest cache while each of their fields is copied. */
enum { ROWS_AT_ONCE = 256 };

tc_handover *tc_handover_new(void) {
    tc_handover *handover = calloc(1, sizeof *handover);
    if (handover && (handover->sources.joined = tc_chunk_new())) return handover;
    free(handover);
    return NULL;
}

void tc_sources_free(tc_sources *sources) {
    tc_vec_free(&sources->snapshots);
    tc_vec_free(&sources->operands);
    tc_chunk_free(sources->joined);
}

void tc_handover_free(tc_handover *handover) {
    for (int table = 0; table < TC_N_TABLES; table++) tc_vec_free(&handover->rows[table]);
    tc_sources_free(&handover->sources);
    free(handover);
}

tc_vec *tc_handover_rows(tc_handover *handover) {
    return handover->rows;
}

static bool is_kept(const bool *keep, size_t index) {
    return !keep || keep[index];
}

static void copy_cells(const tc_sources *from, const bool *keep, const tc_cell_columns *out) {
    for (size_t i = 0, at = 0; i < TC_COUNT(from->snapshots, tc_snapshot_source); i++) {
        tc_snapshot_source source = TC_ITEMS(from->snapshots, tc_snapshot_source)[i];
        if (!is_kept(keep, i) || source.n_cells == 0) continue;
        memcpy(out->meta + at, TC_ITEMS(source.rows->metas, uint64_t) + source.first_cell,
               source.n_cells * sizeof(uint64_t));
        memcpy(out->cell + at, TC_ITEMS(source.rows->numbers, uint32_t) + source.first_cell,
               source.n_cells * sizeof(uint32_t));
        for (size_t k = 0; k < source.n_cells; k++) out->snapshot[at + k] = source.snapshot;
        at += source.n_cells;
    }
}

static void copy_ops(const tc_sources *from, const bool *keep, const tc_op_columns *columns) {
    const tc_op_columns out = *columns;
    for (size_t i = 0, at = 0; i < TC_COUNT(from->snapshots, tc_snapshot_source); i++) {
        tc_snapshot_source source = TC_ITEMS(from->snapshots, tc_snapshot_source)[i];
        if (!is_kept(keep, i) || source.n_ops == 0) continue;
        const tc_listed_op *ops = TC_ITEMS(source.rows->ops, tc_listed_op) + source.first_op;
        size_t n = source.n_ops;
        for (size_t k = 0; k < n; k++) out.snapshot[at + k] = source.snapshot;
        for (size_t k = 0; k < n; k++) out.cell[at + k] = (int32_t)ops[k].cell;
        for (size_t k = 0; k < n; k++)
            ((uint8_t *)out.is_prev)[at + k] = ops[k].id >= TC_PREVIOUS_GROUP;
        for (size_t k = 0; k < n; k++) out.func[at + k] = ops[k].id >> TC_OP_BITS & TC_MAX_FUNC;
        for (size_t k = 0; k < n; k++) out.op[at + k] = ops[k].id & TC_MAX_OP;
        at += n;
    }
}

/* -1 without a box, or for one that no tensor could hold. */
static int64_t count_elements(const tc_axis *axes, size_t rank) {
    int64_t count = 1;
    bool is_known = rank > 0;
    for (size_t i = 0; i < rank; i++) {
        if (axes[i].valid <= 0) return 0;
        is_known &= !__builtin_mul_overflow(count, axes[i].valid, &count);
    }
    return is_known ? count : -1;
}

static void copy_operands(const tc_sources *from, const bool *keep,
                          const tc_operand_columns *columns) {
    const tc_operand_columns out = *columns;
    for (size_t i = 0, at = 0; i < TC_COUNT(from->operands, tc_operand_source); i++) {
        const tc_operand_source source = TC_ITEMS(from->operands, tc_operand_source)[i];
        const tc_graphs_row graph = source.graph.row;
        const tc_operand *own =
            TC_ITEMS(source.chunk->operands, tc_operand) + source.graph.first_operand;
        const size_t n = is_kept(keep, i) ? source.graph.n_operands : 0;
        for (size_t k = 0; k < n; k++) out.operand[at + k] = source.first_ordinal + (int64_t)k;
        for (size_t k = 0; k < n; k++) out.launch[at + k] = graph.place.launch;
        for (size_t k = 0; k < n; k++) out.task[at + k] = graph.place.task;
        for (size_t k = 0; k < n; k++) out.func[at + k] = graph.func;
        for (size_t k = 0; k < n; k++) out.size[at + k] = -1;
        for (size_t k = 0, axis = source.graph.first_axis; k < n; axis += own[k++].rank, at++) {
            const tc_axis *axes = own[k].rank ? TC_ITEMS(source.chunk->axes, tc_axis) + axis : NULL;
            out.elements[at] = count_elements(axes, own[k].rank);
            out.op[at] = own[k].op;
            out.write[at] = own[k].write;
            out.base[at] = own[k].base;
            out.rank[at] = own[k].rank;
            out.location[at] = own[k].location;
            out.raw_tensor[at] = own[k].raw_tensor;
        }
    }
}

static void copy_axes(const tc_sources *from, const bool *keep, const tc_axis_columns *columns) {
    const tc_axis_columns out = *columns;
    for (size_t i = 0, at = 0; i < TC_COUNT(from->operands, tc_operand_source); i++) {
        const tc_operand_source source = TC_ITEMS(from->operands, tc_operand_source)[i];
        if (!is_kept(keep, i) || !source.graph.n_axes) continue;
        const tc_operand *own =
            TC_ITEMS(source.chunk->operands, tc_operand) + source.graph.first_operand;
        const tc_axis *axis = TC_ITEMS(source.chunk->axes, tc_axis) + source.graph.first_axis;
        for (size_t k = 0; k < source.graph.n_operands; k++)
            for (uint8_t number = 0; number < own[k].rank; number++, axis++, at++) {
                out.axis[at] = number;
                out.operand[at] = source.first_ordinal + (int64_t)k;
                out.offset[at] = axis->offset;
                out.valid[at] = axis->valid;
                out.raw[at] = axis->raw;
            }
    }
}

TC_INLINE char *copy_field(char *to, const char *from, size_t width, size_t row_size,
                           size_t count) {
    for (size_t i = 0; i < count; i++) memcpy(to + i * width, from + i * row_size, width);
    return to + count * width;
}

static void copy_rows(const tc_vec *rows, const tc_target *target, char **columns) {
    const size_t size = tc_row_size(target->table), n_rows = rows->size / size;
    for (size_t first = 0; first < n_rows;) {
        size_t count = 0;
        while (count < TC_MIN(ROWS_AT_ONCE, n_rows - first) && is_kept(target->keep, first + count))
            count++;
        for (size_t i = 0; count && i < target->n_fields; i++) {
            const char *from = rows->data + first * size + target->fields[i].offset;
            switch (target->fields[i].width) {
            case 1: columns[i] = copy_field(columns[i], from, 1, size, count); break;
            case 4: columns[i] = copy_field(columns[i], from, 4, size, count); break;
            case 8: columns[i] = copy_field(columns[i], from, 8, size, count); break;
            default:
                columns[i] = copy_field(columns[i], from, target->fields[i].width, size, count);
            }
        }
        first += TC_MAX(count, 1);
    }
}

static void copy_table(const tc_handover *handover, const tc_target *target) {
    union {
        char *all[TC_MAX_FIELDS];
        tc_cell_columns cells;
        tc_op_columns ops;
        tc_operand_columns operands;
        tc_axis_columns axes;
    } columns;
    char *start = target->block + target->capacity * sizeof(int32_t);
    for (size_t i = 0; i < target->n_fields; i++) {
        columns.all[i] = start + target->first * target->fields[i].width;
        start += target->capacity * target->fields[i].width;
    }
    const tc_sources *from = &handover->sources;
    switch (target->table) {
    case TC_TABLE(cells): copy_cells(from, target->keep, &columns.cells); break;
    case TC_TABLE(ops): copy_ops(from, target->keep, &columns.ops); break;
    case TC_TABLE(operands): copy_operands(from, target->keep, &columns.operands); break;
    case TC_TABLE(operand_axes): copy_axes(from, target->keep, &columns.axes); break;
    default: copy_rows(&handover->rows[target->table], target, columns.all);
    }
}

void tc_handover_copy(const tc_handover *handover, int32_t stream, const tc_target *targets,
                      size_t n_targets) {
    for (const tc_target *target = targets; target < targets + n_targets; target++) {
        copy_table(handover, target);
        int32_t *streams = (int32_t *)(void *)target->block + target->first;
        for (size_t i = 0, count = target->count; i < count; i++) streams[i] = stream;
    }
}
