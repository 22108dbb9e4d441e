/* Any text parses or fails in bounds, and the rows count the items of the lists. */
#include "api/formats.h"
#include "harness.h"

static void parse(const char *text, size_t size, tc_vec *result) {
    tc_operation_lists lists = {0};
    tc_error error = {0};
    size_t used = 0;
    tc_status status = tc_operations_parse(text, size, "stitchIndex", &lists, &used, &error);
    record_outcome(result, status, &error);
    CHECK(used <= size && error.offset <= size);
    size_t attributes = 0, inputs = 0;
    for (size_t i = 0; i < TC_COUNT(lists.rows, tc_operation_row); i++) {
        attributes += (size_t)TC_ITEMS(lists.rows, tc_operation_row)[i].n_attributes;
        inputs += (size_t)TC_ITEMS(lists.rows, tc_operation_row)[i].n_inputs;
    }
    CHECK(status != TC_OK || attributes == TC_COUNT(lists.attributes, uint64_t));
    CHECK(status != TC_OK || 2 * inputs == TC_COUNT(lists.inputs, int32_t));
    tc_operation_lists_free(&lists);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return compare_kernels(parse, data, size);
}
