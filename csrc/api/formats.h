/* The loops of the smaller text formats: a program's code and operations, side files, and exported
 * rows. */
#pragma once
#include "core.h"

/* Appends a program's rows for `code`, each after `indent` spaces and ending in a newline. */
tc_status tc_hex_rows_render(const uint8_t *code, size_t size, size_t indent, tc_vec *text);
/* Reads rows until `code` has `size` bytes. `*used` is where the last row's digits end. */
tc_status tc_hex_rows_parse(const char *text, size_t text_size, size_t size, tc_vec *code,
                            size_t *used, tc_error *error);

typedef struct {
    int64_t n_inputs, n_outputs, n_attributes, n_successors, n_groups, pred_count, stitch_index;
} tc_operation_row;

/* A row for each operation, and the lists of all operations in turn. An input or an output is two
 * int32_t, an attribute is a uint64_t as in an image, and the others are int32_t. */
typedef struct {
    tc_vec rows, inputs, outputs, attributes, successors, groups;
} tc_operation_lists;

/* Reads lines for as long as they begin like an operation. `*used` is where the last one ends. An
 * error has the operation's number as its position. */
tc_status tc_operations_parse(const char *text, size_t size, const char *stitch_label,
                              tc_operation_lists *lists, size_t *used, tc_error *error);
void tc_operation_lists_free(tc_operation_lists *lists);

/* Side files. Each parser reads whole rows below the header, and its lines count from 0. The
 * `columns` hold each field's column number, or -1 for one that the file lacks. An error has the
 * row's offset, and in `field` the column that is missing or malformed. */

typedef struct {
    uint32_t task, id, key, core_type;
    int32_t leaf, opmagic, wrap;
    uint64_t root_hash, leaf_hash;
    int64_t line, successors;
} tc_topo_row;

typedef struct {
    char delimiter;
    int32_t task, id, key, core_type, leaf, opmagic, wrap, root_hash, leaf_hash, successors;
    /* Further successors come after the `named` columns. Or they `stand_together`, and push the
     * later columns along. */
    int32_t named;
    bool stand_together;
} tc_topo_columns;

/* Successors are appended as uint32_t. */
tc_status tc_topo_parse(const tc_topo_columns *columns, const char *text, size_t size, tc_vec *rows,
                        tc_vec *successors, tc_error *error);

typedef struct {
    int32_t task, func, op, key;
    bool write;
    uint8_t rank, location;
    int64_t base, size;
} tc_operand_file_row;

typedef struct {
    int64_t offset, valid, raw;
} tc_axis;

typedef struct {
    char delimiter;
    int32_t count; /* of all columns */
    int32_t task, func, op, key, access, base, end, offset, valid, raw, location;
} tc_operand_file_columns;

tc_status tc_operand_file_parse(const tc_operand_file_columns *columns, const char *text,
                                size_t size, tc_vec *rows, tc_vec *axes, tc_error *error);

/* The attributes of a function instance: `n_syms` words of the image, each a constant or, with its
 * top bit set, an index into the instance's `n_values` expression values. */
typedef struct {
    int64_t first_sym, n_syms, first_value, n_values;
} tc_instance;

/* Writes each instance's attributes to `out` in turn, with whether each is known. */
void tc_evaluate_syms(const tc_instance *instances, size_t n_instances, const uint64_t *syms,
                      const int64_t *values, int64_t *out, bool *known);

/* TC_AS_JSON_INT64 puts a number in quotes if a double could not hold it, as JSON's readers need.
 */
typedef enum { TC_AS_SIGNED, TC_AS_UNSIGNED, TC_AS_HEX, TC_AS_NAME, TC_AS_JSON_INT64 } tc_spelling;

typedef struct {
    const char *values;
    uint32_t width;
    tc_spelling spelling;
    const char *before; /* the text that goes before each value */
    size_t before_size;
    /* For TC_AS_NAME: value `i` is spelled as `names[name_ends[i] .. name_ends[i + 1]]`. */
    const char *names;
    const int64_t *name_ends;
    size_t n_names;
    const char *null; /* what -1 is spelled as, or NULL if it is a number like any other */
    size_t null_size;
} tc_text_column;

/* Appends rows `first` to `end`, each followed by `after`. */
tc_status tc_rows_render(const tc_text_column *columns, size_t n_columns, size_t first, size_t end,
                         const char *after, size_t after_size, tc_vec *text, tc_error *error);
