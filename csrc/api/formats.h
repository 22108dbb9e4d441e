/* The loops of the smaller text formats: code rows, dyn_topo.txt, and exported rows. */
#pragma once
#include "core.h"

/* Appends a program's rows for `code`, each after `indent` spaces and ending in a newline. */
tc_status tc_hex_rows_render(const uint8_t *code, size_t size, size_t indent, tc_vec *text);
/* Reads rows until `code` has `size` bytes. `*used` is where the last row's digits end. */
tc_status tc_hex_rows_parse(const char *text, size_t text_size, size_t size, tc_vec *code,
                            size_t *used, tc_error *error);

typedef struct {
    uint32_t task, id, key, core_type;
    int64_t line, successors;
} tc_topo_row;

typedef struct {
    char delimiter;
    int32_t task, id, key, core_type, successors; /* column numbers */
} tc_topo_columns;

/* Parses the rows below the header. Successors are appended as uint32_t. Lines count from 0. */
tc_status tc_topo_parse(const tc_topo_columns *columns, const char *text, size_t size, tc_vec *rows,
                        tc_vec *successors, tc_error *error);

typedef enum { TC_AS_SIGNED, TC_AS_UNSIGNED, TC_AS_HEX, TC_AS_NAME } tc_spelling;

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
} tc_text_column;

/* Appends rows `first` to `end`, each followed by `after`. */
tc_status tc_rows_render(const tc_text_column *columns, size_t n_columns, size_t first, size_t end,
                         const char *after, size_t after_size, tc_vec *text, tc_error *error);
