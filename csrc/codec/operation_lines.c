/* The operations of a function in a program's text, one to a line:
 * "%2@1 = !0 %0@0,%1@0 #coa{[...]} #pred{0} #succ{[!1]} #outSuccIndex{[0]} #stitchIndex{0}". */
#include "api/formats.h"
#include "base/text.h"

#define EXPRESSION_BIT (UINT64_C(1) << 63)

/* Reads item number `index` of a list, and appends it. */
typedef bool item_reader(tc_cursor *c, uint32_t index, tc_vec *items);

static bool take_int32(tc_cursor *c, int32_t *value) {
    bool is_negative = TC_TAKE(c, "-");
    uint32_t size;
    if (!tc_take_plain_decimal(c, (uint32_t)INT32_MAX + is_negative, &size)) return false;
    *value = (int32_t)(is_negative ? -(int64_t)size : size);
    return size || !is_negative;
}

static bool take_number(tc_cursor *c, uint32_t index, tc_vec *items) {
    (void)index;
    int32_t number;
    if (!take_int32(c, &number)) return false;
    TC_PUSH(items, int32_t, number);
    return true;
}

static bool take_successor(tc_cursor *c, uint32_t index, tc_vec *items) {
    return TC_TAKE(c, "!") && take_number(c, index, items);
}

static bool take_operand(tc_cursor *c, uint32_t index, tc_vec *items) {
    return TC_TAKE(c, "%") && !TC_SEES(c, "-") && take_number(c, index, items) && TC_TAKE(c, "@") &&
           !TC_SEES(c, "-") && take_number(c, index, items);
}

static bool take_attribute(tc_cursor *c, uint32_t index, tc_vec *items) {
    uint32_t printed_index;
    if (!(TC_TAKE(c, "/*") && tc_take_plain_decimal(c, INT32_MAX, &printed_index) &&
          printed_index == index && TC_TAKE(c, "*/")))
        return false;
    uint64_t mark = TC_TAKE(c, "?") ? EXPRESSION_BIT : 0, value = 0;
    if (!TC_TAKE(c, "0") && !(tc_take_wide_decimal(c, &value) && value < EXPRESSION_BIT))
        return false;
    TC_PUSH(items, uint64_t, mark | value);
    return true;
}

/* Reads items with commas between them. The list is empty if the text goes on with a blank, "]"
 * or "=". */
TC_INLINE bool take_list(tc_cursor *c, item_reader *take_item, tc_vec *items, int64_t *count) {
    if (!tc_left(c) || TC_SEES(c, " ") || TC_SEES(c, "]") || TC_SEES(c, "=")) return true;
    do {
        if (!take_item(c, (uint32_t)(*count)++, items)) return false;
    } while (TC_TAKE(c, ","));
    return true;
}

static void skip_spaces(tc_cursor *c) {
    while (tc_left(c) && tc_is_blank(*c->at) && *c->at != '\n') c->at++;
}

static bool take_operation(tc_cursor *c, size_t index, tc_cursor stitch_label,
                           tc_operation_lists *lists) {
    tc_operation_row row = {0};
    uint32_t printed_index, stitch_index;
    int32_t pred_count;
    if (!take_list(c, take_operand, &lists->outputs, &row.n_outputs)) return false;
    skip_spaces(c);
    if (!(TC_TAKE(c, "= !") && tc_take_plain_decimal(c, INT32_MAX, &printed_index) &&
          printed_index == index && TC_TAKE(c, " ") &&
          take_list(c, take_operand, &lists->inputs, &row.n_inputs) && TC_TAKE(c, " #coa{[") &&
          take_list(c, take_attribute, &lists->attributes, &row.n_attributes) &&
          TC_TAKE(c, "]} #pred{") && take_int32(c, &pred_count) && TC_TAKE(c, "} #succ{[") &&
          take_list(c, take_successor, &lists->successors, &row.n_successors) &&
          TC_TAKE(c, "]} #outSuccIndex{[") &&
          take_list(c, take_number, &lists->groups, &row.n_groups) && TC_TAKE(c, "]} #") &&
          tc_take_bytes(c, stitch_label.at, tc_left(&stitch_label)) && TC_TAKE(c, "{") &&
          tc_take_plain_decimal(c, UINT32_MAX, &stitch_index) && TC_TAKE(c, "}")))
        return false;
    row.pred_count = pred_count;
    row.stitch_index = stitch_index;
    tc_vec_append(&lists->rows, &row, sizeof row);
    skip_spaces(c);
    return TC_SEES_START_OF(c, "\n");
}

tc_status tc_operations_parse(const char *text, size_t size, const char *stitch_label,
                              tc_operation_lists *lists, size_t *used, tc_error *error) {
    tc_cursor c = {text, text + size}, label = {stitch_label, stitch_label + strlen(stitch_label)};
    *used = 0;
    for (size_t index = 0; tc_skip_blanks(&c), TC_SEES(&c, "%") || TC_SEES(&c, "="); index++) {
        if (!take_operation(&c, index, label, lists))
            return tc_fail(error, TC_MALFORMED,
                           (tc_error){.position = index, .offset = (uint64_t)(c.at - text)});
        *used = (size_t)(c.at - text);
    }
    bool has_failed = lists->rows.failed || lists->inputs.failed || lists->outputs.failed ||
                      lists->attributes.failed || lists->successors.failed || lists->groups.failed;
    return has_failed ? TC_NO_MEMORY : TC_OK;
}

void tc_operation_lists_free(tc_operation_lists *lists) {
    tc_vec *all[] = {&lists->rows,       &lists->inputs,     &lists->outputs,
                     &lists->attributes, &lists->successors, &lists->groups};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) tc_vec_free(all[i]);
}
