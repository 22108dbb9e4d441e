/* The rows of dyn_topo.txt and of the operand file. Columns of no use are not looked at. */
#include "api/formats.h"
#include "api/rows.h"
#include "base/text.h"

enum { MAX_RANK = 6 };

/* A list keeps its semicolons also where those are the delimiter. */
static tc_cursor next_field(tc_cursor *line, char delimiter) {
    tc_cursor field = {line->at, line->at};
    for (bool quoted = false, listed = false;
         field.end < line->end && (quoted || listed || *field.end != delimiter); field.end++) {
        quoted ^= *field.end == '"';
        listed = *field.end == '[' || (listed && *field.end != ']');
    }
    line->at = field.end + (field.end < line->end);
    tc_skip_blanks(&field);
    tc_trim_end(&field);
    if (tc_left(&field) >= 2 && *field.at == '"' && field.end[-1] == '"') field.at++, field.end--;
    return field;
}

/* Files that were joined repeat their header. */
static bool is_row(tc_cursor line, char delimiter) {
    if (tc_left(&line) && tc_is_digit(*line.at)) return true;
    while (tc_left(&line)) {
        tc_cursor field = next_field(&line, delimiter);
        TC_TAKE(&field, "\xef\xbb\xbf");
        if (tc_left(&field)) return !TC_SEES(&field, "seqNo");
    }
    return false;
}

/* Moves to the next row, and counts the lines before it. */
static bool next_row(tc_cursor *c, char delimiter, tc_cursor *row, int64_t *number) {
    while (tc_left(c)) {
        row->at = c->at;
        TC_FIND(c, "\n");
        row->end = c->at;
        TC_TAKE(c, "\n");
        ++*number;
        if (is_row(*row, delimiter)) return true;
    }
    return false;
}

static tc_status fail_at(tc_error *error, ptrdiff_t offset, int32_t column) {
    return tc_fail(error, TC_MALFORMED,
                   (tc_error){.offset = (uint64_t)offset, .field = (uint32_t)column});
}

static bool take_int32(tc_cursor *c, int32_t *value) {
    int64_t wide;
    if (!tc_take_int64(c, &wide) || wide < INT32_MIN || wide > UINT32_MAX) return false;
    *value = (int32_t)wide;
    return true;
}

static bool take_topo_field(const tc_topo_columns *columns, int32_t column, tc_cursor *c,
                            tc_topo_row *row, tc_vec *successors) {
    uint32_t successor;
    if (column == columns->task) return tc_take_decimal(c, UINT32_MAX, &row->task);
    if (column == columns->id) return tc_take_decimal(c, UINT32_MAX, &row->id);
    if (column == columns->key) return tc_take_decimal(c, UINT32_MAX, &row->key);
    if (column == columns->core_type) return tc_take_decimal(c, UINT32_MAX, &row->core_type);
    if ((column == columns->successors || column >= columns->named) && tc_left(c)) {
        if (!tc_take_decimal(c, UINT32_MAX, &successor)) return false;
        tc_vec_append(successors, &successor, sizeof successor);
        row->successors++;
        return true;
    }
    /* The graph does not depend on the rest, and a spreadsheet rounds hashes. */
    int32_t *number = column == columns->leaf      ? &row->leaf
                      : column == columns->opmagic ? &row->opmagic
                      : column == columns->wrap    ? &row->wrap
                                                   : NULL;
    uint64_t *hash = column == columns->root_hash   ? &row->root_hash
                     : column == columns->leaf_hash ? &row->leaf_hash
                                                    : NULL;
    if (number && (!take_int32(c, number) || tc_left(c))) *number = -1;
    if (hash && (!tc_take_wide_decimal(c, hash) || tc_left(c))) *hash = 0;
    c->at = c->end;
    return true;
}

/* How many more fields a row has than the header. */
static int32_t surplus_of(const tc_topo_columns *columns, tc_cursor line) {
    int32_t count = line.end[-1] == columns->delimiter;
    for (; tc_left(&line); count++) next_field(&line, columns->delimiter);
    return count - columns->named;
}

tc_status tc_topo_parse(const tc_topo_columns *columns, const char *text, size_t size, tc_vec *rows,
                        tc_vec *successors, tc_error *error) {
    tc_cursor c = {text, text + size}, line;
    for (int64_t number = -1; next_row(&c, columns->delimiter, &line, &number);) {
        const ptrdiff_t offset = line.at - text;
        tc_topo_row row = {.leaf = -1, .opmagic = -1, .wrap = -1, .line = number};
        int32_t surplus = columns->stand_together ? surplus_of(columns, line) : 0, column = 0;
        for (; tc_left(&line); column++) {
            if (column == columns->successors && surplus == -1) column++;
            if (column == columns->successors + 1 && surplus > 0) column--, surplus--;
            tc_cursor field = next_field(&line, columns->delimiter);
            if (!take_topo_field(columns, column, &field, &row, successors) || tc_left(&field))
                return fail_at(error, offset, column);
        }
        if (column == columns->successors && surplus == -1) column++;
        /* The last field can be empty. */
        const int32_t last = columns->named - 1;
        const bool is_needed = last == columns->task || last == columns->id ||
                               last == columns->key || last == columns->core_type;
        const bool may_lack_last =
            last == columns->successors || (!is_needed && line.end[-1] == columns->delimiter);
        if (column < columns->named - may_lack_last) return fail_at(error, offset, column);
        tc_vec_append(rows, &row, sizeof row);
    }
    return rows->failed || successors->failed ? TC_NO_MEMORY : TC_OK;
}

typedef struct {
    tc_operand_file_row row;
    int64_t end, offset[MAX_RANK], valid[MAX_RANK], raw[MAX_RANK];
    bool has_rank;
} listed_operand;

/* All three lists must be of one length. */
static bool take_list(tc_cursor *c, listed_operand *operand, int64_t *values) {
    uint8_t rank = 0;
    if (!TC_TAKE(c, "[")) return false;
    for (; !TC_TAKE(c, "]"); rank++)
        if (rank == MAX_RANK || (rank && !TC_TAKE(c, ";")) || !tc_take_int64(c, &values[rank]))
            return false;
    if (operand->has_rank) return rank == operand->row.rank;
    operand->row.rank = rank;
    return operand->has_rank = true;
}

static bool take_index(tc_cursor *c, uint32_t max, int32_t *value) {
    return tc_take_decimal(c, max, (uint32_t *)value);
}

static bool take_operand_field(const tc_operand_file_columns *columns, int32_t column, tc_cursor *c,
                               listed_operand *operand) {
    tc_operand_file_row *row = &operand->row;
    if (column == columns->task) return take_index(c, INT32_MAX, &row->task);
    if (column == columns->func) return take_index(c, (1 << 11) - 1, &row->func);
    if (column == columns->op) return take_index(c, (1 << 20) - 1, &row->op);
    if (column == columns->key) return take_index(c, INT32_MAX, &row->key);
    if (column == columns->access) return (row->write = TC_TAKE(c, "W")) || TC_TAKE(c, "R");
    if (column == columns->base) return tc_take_int64(c, &row->base);
    if (column == columns->end) return tc_take_int64(c, &operand->end);
    if (column == columns->offset) return take_list(c, operand, operand->offset);
    if (column == columns->valid) return take_list(c, operand, operand->valid);
    if (column == columns->raw) return take_list(c, operand, operand->raw);
    if (column == columns->location)
        row->location = TC_TAKE(c, "LOCAL")     ? TC_LOCATION_WORKSPACE
                        : TC_TAKE(c, "INCAST")  ? TC_LOCATION_INCAST
                        : TC_TAKE(c, "OUTCAST") ? TC_LOCATION_OUTCAST
                                                : TC_LOCATION_UNKNOWN;
    c->at = c->end;
    return true;
}

tc_status tc_operand_file_parse(const tc_operand_file_columns *columns, const char *text,
                                size_t size, tc_vec *rows, tc_vec *axes, tc_error *error) {
    tc_cursor c = {text, text + size}, line;
    listed_operand operand = {0};
    for (int64_t number = -1; next_row(&c, columns->delimiter, &line, &number);) {
        const ptrdiff_t offset = line.at - text;
        operand.has_rank = false;
        operand.row.location = TC_LOCATION_UNKNOWN;
        for (int32_t column = 0; column < columns->count; column++) {
            bool is_there = tc_left(&line);
            tc_cursor field = next_field(&line, columns->delimiter);
            if (!is_there || !take_operand_field(columns, column, &field, &operand) ||
                tc_left(&field))
                return fail_at(error, offset, column);
        }
        if (__builtin_sub_overflow(operand.end, operand.row.base, &operand.row.size) ||
            operand.row.size < 0)
            return fail_at(error, offset, columns->end);
        tc_vec_append(rows, &operand.row, sizeof operand.row);
        for (int i = 0; i < operand.row.rank; i++)
            TC_PUSH(axes, tc_axis, operand.offset[i], operand.valid[i], operand.raw[i]);
    }
    return rows->failed || axes->failed ? TC_NO_MEMORY : TC_OK;
}
