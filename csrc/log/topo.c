/* The rows of dyn_topo.txt. Columns that are not needed, such as hashes, are not looked at. */
#include "api/formats.h"
#include "base/text.h"

static tc_cursor next_field(tc_cursor *line, char delimiter) {
    tc_cursor field = {line->at, line->at};
    for (bool quoted = false; field.end < line->end && (quoted || *field.end != delimiter);
         field.end++)
        quoted ^= *field.end == '"';
    line->at = field.end + (field.end < line->end);
    tc_skip_blanks(&field);
    tc_trim_end(&field);
    if (tc_left(&field) >= 2 && *field.at == '"' && field.end[-1] == '"') field.at++, field.end--;
    return field;
}

static bool is_blank_row(tc_cursor line, char delimiter) {
    while (tc_left(&line)) {
        tc_cursor field = next_field(&line, delimiter);
        if (tc_left(&field)) return false;
    }
    return true;
}

/* Returns -1, or the number of the column that is missing or not a number. */
static int32_t parse_row(const tc_topo_columns *columns, tc_cursor line, tc_topo_row *row,
                         tc_vec *successors) {
    int32_t column = 0;
    for (; tc_left(&line); column++) {
        tc_cursor field = next_field(&line, columns->delimiter);
        uint32_t successor;
        uint32_t *value = column == columns->task                            ? &row->task
                          : column == columns->id                            ? &row->id
                          : column == columns->key                           ? &row->key
                          : column == columns->core_type                     ? &row->core_type
                          : column >= columns->successors && tc_left(&field) ? &successor
                                                                             : NULL;
        if (!value) continue;
        if (!tc_take_decimal(&field, UINT32_MAX, value) || tc_left(&field)) return column;
        if (value != &successor) continue;
        tc_vec_append(successors, value, sizeof *value);
        row->successors++;
    }
    return column < columns->successors ? column : -1;
}

tc_status tc_topo_parse(const tc_topo_columns *columns, const char *text, size_t size, tc_vec *rows,
                        tc_vec *successors, tc_error *error) {
    tc_cursor c = {text, text + size};
    for (int64_t number = 0; tc_left(&c); number++) {
        tc_cursor line = c;
        TC_FIND(&c, "\n");
        line.end = c.at;
        TC_TAKE(&c, "\n");
        /* Files that were joined repeat their header. */
        if (TC_SEES(&line, "seqNo") || is_blank_row(line, columns->delimiter)) continue;
        tc_topo_row row = {.line = number};
        int32_t bad = parse_row(columns, line, &row, successors);
        if (bad >= 0)
            return tc_fail(error, TC_MALFORMED,
                           (tc_error){.position = (uint64_t)number,
                                      .offset = (uint64_t)(line.at - text),
                                      .field = (uint32_t)bad});
        tc_vec_append(rows, &row, sizeof row);
    }
    return rows->failed || successors->failed ? TC_NO_MEMORY : TC_OK;
}
