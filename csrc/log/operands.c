#include "log/operands.h"

enum { MAX_RANK = 6, NUMBERS_PER_AXIS = 4 }; /* offset, shape, raw shape and valid shape */

TC_INLINE bool take_index(tc_cursor *c, int32_t *value) {
    return tc_take_decimal(c, INT32_MAX, (uint32_t *)value);
}

/* Most numbers have a few digits, and are far from the text's end. */
TC_INLINE bool take_listed_number(tc_cursor *c, int64_t *value) {
    if (TC_LIKELY(tc_left(c) >= 12)) {
        const char *at = c->at;
        int64_t sum = 0;
        for (int i = 0; i < 9 && tc_is_digit(*at); i++) sum = sum * 10 + (*at++ - '0');
        if (TC_LIKELY(at != c->at && memcmp(at, ", ", 2) == 0)) {
            *value = sum;
            c->at = at + 2;
            return true;
        }
    }
    tc_cursor rest = *c;
    if (!tc_take_int64(&rest, value) || !TC_TAKE(&rest, ",")) return false;
    TC_TAKE(&rest, " ");
    *c = rest;
    return true;
}

/* An operand counts only once what follows it has begun, because a cut can take numbers off it. */
TC_INLINE bool parse_operand(tc_chunk *chunk, tc_cursor *c, int32_t op, bool write) {
    int64_t numbers[MAX_RANK * NUMBERS_PER_AXIS];
    int32_t raw_tensor, position;
    size_t count = 0;
    if (!(take_index(c, &raw_tensor) && TC_TAKE(c, " attridx:") && take_index(c, &position) &&
          TC_TAKE(c, "),")))
        return false;
    TC_TAKE(c, " ");
    while (count < MAX_RANK * NUMBERS_PER_AXIS && tc_left(c) && *c->at != ' ' &&
           take_listed_number(c, &numbers[count]))
        count++;
    tc_skip_blanks(c);
    if (count % NUMBERS_PER_AXIS || !tc_left(c) || (*c->at != 'i' && *c->at != 'o')) return false;

    size_t rank = count / NUMBERS_PER_AXIS;
    if (!tc_vec_reserve(&chunk->axes, rank * sizeof(tc_axis)) ||
        !tc_vec_reserve(&chunk->operands, sizeof(tc_operand)))
        return false;
    for (size_t axis = 0; axis < rank; axis++, chunk->axes.size += sizeof(tc_axis))
        TC_ITEMS(chunk->axes, tc_axis)
    [TC_COUNT(chunk->axes, tc_axis)] = (tc_axis){.offset = numbers[axis],
                                                 .raw = numbers[2 * rank + axis],
                                                 .valid = numbers[3 * rank + axis]};
    TC_ITEMS(chunk->operands, tc_operand)
    [TC_COUNT(chunk->operands, tc_operand)] =
        (tc_operand){-1, op, raw_tensor, write, (uint8_t)rank, TC_LOCATION_UNKNOWN};
    chunk->operands.size += sizeof(tc_operand);
    return true;
}

/* "other attr" is nearly half of the bytes, and has no "#". What comes next has one near its start.
 */
TC_INLINE bool skip_other_attributes(tc_cursor *c) {
    const char *start = c->at;
    if (!TC_FIND(c, "#")) return false;
    if (TC_SEES(c, "#rawT")) return true;
    while (c->at > start && *c->at != '[') c->at--;
    return true;
}

TC_INLINE bool parse_operation(tc_chunk *chunk, tc_cursor *c, int32_t op) {
    tc_operations_row row = {.op = op};
    int32_t listed;
    int64_t id, opmagic;
    if (!(TC_TAKE(c, "[") && take_index(c, &listed) && listed == op &&
          TC_TAKE(c, "]  #funcHash: ") && tc_take_wide_decimal(c, &row.func_hash) &&
          TC_TAKE(c, " #funcIndex: ") && take_index(c, &row.func_index) &&
          TC_TAKE(c, " #taskID:") && tc_take_int64(c, &id) && TC_TAKE(c, " #opMagic: ") &&
          tc_take_int64(c, &opmagic) && opmagic == (int32_t)opmagic))
        return false;
    tc_skip_blanks(c);
    if (!TC_TAKE(c, "#invokeAttrs :")) return false;
    row.opmagic = (int32_t)opmagic;
    tc_vec_append(&chunk->operations, &row, sizeof row);
    tc_skip_blanks(c);
    for (;;) {
        bool write = TC_TAKE(c, "out:@(rawidx:");
        if (!write && !TC_TAKE(c, "in:@(rawidx:")) break;
        if (!parse_operand(chunk, c, op, write)) return false;
    }
    return TC_TAKE(c, "other attr:") && skip_other_attributes(c);
}

typedef struct {
    int64_t base;
    uint32_t location;
} raw_address;

/* The addresses wait at the end of the chunk's values. Returns whether every operand got one. */
static bool parse_addresses(tc_chunk *chunk, tc_cursor *c, size_t first_operand) {
    const size_t start = chunk->values.size;
    raw_address address;
    uint64_t index;
    for (tc_skip_blanks(c);
         tc_take_hex(c, (uint64_t *)&address.base) && TC_TAKE(c, "(location:") &&
         tc_take_decimal(c, TC_LOCATION_OUTCAST, &address.location) &&
         TC_TAKE(c, " offsetOrIdex: ") && tc_take_hex(c, &index) && TC_TAKE(c, "),");
         tc_skip_blanks(c))
        tc_vec_append(&chunk->values, &address, sizeof address);

    const size_t count = (chunk->values.size - start) / sizeof address;
    bool has_all = true;
    for (size_t i = first_operand; i < TC_COUNT(chunk->operands, tc_operand); i++) {
        tc_operand *operand = TC_ITEMS(chunk->operands, tc_operand) + i;
        size_t raw = (size_t)operand->raw_tensor;
        has_all &= raw < count;
        if (raw >= count) continue;
        memcpy(&address, chunk->values.data + start + raw * sizeof address, sizeof address);
        operand->base = address.base;
        operand->location = (uint8_t)address.location;
    }
    chunk->values.size = start;
    return has_all;
}

bool tc_parse_operands(tc_chunk *chunk, tc_graph_event *graph, tc_cursor *c) {
    graph->first_operation = (uint32_t)TC_COUNT(chunk->operations, tc_operations_row);
    graph->first_operand = (uint32_t)TC_COUNT(chunk->operands, tc_operand);
    graph->first_axis = (uint32_t)TC_COUNT(chunk->axes, tc_axis);
    if (!TC_FIND(c, "#funcData: [") || !TC_TAKE(c, "#funcData: [")) return true;
    tc_skip_blanks(c);
    if (!tc_left(c) || TC_SEES(c, "]")) {
        graph->has_all_operands = tc_left(c) && !graph->row.ops_seen;
        return true;
    }
    int32_t op = 0;
    tc_cursor rest = *c; /* a copy can stay in registers */
    while (op < graph->row.ops_seen && parse_operation(chunk, &rest, op)) op++;
    *c = rest;
    graph->has_all_operands = op == graph->row.ops_seen && TC_TAKE(c, "#rawTensorAddrs:") &&
                              parse_addresses(chunk, c, graph->first_operand);
    graph->n_operations =
        (uint32_t)TC_COUNT(chunk->operations, tc_operations_row) - graph->first_operation;
    graph->n_operands = (uint32_t)TC_COUNT(chunk->operands, tc_operand) - graph->first_operand;
    graph->n_axes = (uint32_t)TC_COUNT(chunk->axes, tc_axis) - graph->first_axis;
    return graph->has_all_operands;
}
