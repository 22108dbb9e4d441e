/* PyPTO's text to table memory. */
#include "codec/cell_text.h"

typedef struct {
    const char *start;
    tc_cursor text;
    tc_last_cell last;
    tc_cell_number number;
} cell_reader;

static tc_status fail_at(const char *start, const char *at, tc_status status, tc_error detail,
                         tc_error *error) {
    detail.offset = (uint64_t)(at - start);
    return tc_fail(error, status, detail);
}

/* Skips blanks, and the full stop that ends a table copied from a log. */
TC_INLINE bool has_cell(tc_cursor *text) {
    if (TC_LIKELY(TC_SEES(text, "\nc"))) return text->at++, true;
    tc_skip_blanks(text);
    tc_cursor rest = *text;
    if (TC_TAKE(&rest, ".")) tc_skip_blanks(&rest);
    return tc_left(&rest) != 0;
}

TC_INLINE tc_status read_cell(cell_reader *reader, tc_fields_cache *cache, size_t expected,
                              tc_cell_text *cell, uint32_t *ids, tc_error *error) {
    tc_cursor *c = &reader->text;
    const char *start = c->at;
    uint32_t number;
    if (!tc_take_cell_number(c, &reader->number, &number) ||
        !tc_take_cell(c, cache, &reader->last, cell, ids) || (tc_left(c) && !tc_is_blank(*c->at)))
        return fail_at(reader->start, start, TC_MALFORMED, (tc_error){.position = expected}, error);
    if (number != expected)
        return fail_at(reader->start, start, TC_WRONG_NUMBER,
                       (tc_error){.position = expected, .actual = number, .limit = expected},
                       error);
    tc_next_cell_number(&reader->number);
    return TC_OK;
}

TC_INLINE void store_ids(uint64_t *list, uint64_t meta, const uint32_t *ids, uint32_t n) {
    uint64_t tag = meta >> 32 << 32;
    if (n == 0) return;
    /* Lists of one and of two are the usual ones, and take the same way. */
    list[0] = tag | ids[0];
    list[n - 1] = tag | ids[n - 1];
    for (uint32_t i = 1; TC_UNLIKELY(i + 1 < n); i++) list[i] = tag | ids[i];
}

/* Two groups of one type are views of one list, so the shorter must begin the longer. */
TC_INLINE bool store_shared_list(uint64_t *list, const tc_cell_text *cell, const uint32_t *ids) {
    struct view {
        uint32_t count, n;
        const uint32_t *ids;
    } views[2] = {{tc_group_of(cell->meta, true).count, cell->n_previous, ids},
                  {tc_group_of(cell->meta, false).count, cell->n_current, ids + cell->n_previous}};
    bool swap = views[0].count > views[1].count;
    struct view shorter = views[swap], longer = views[!swap];
    if (longer.n < shorter.n || longer.n - shorter.n > longer.count - shorter.count) return false;
    for (uint32_t i = 0; i < shorter.n; i++)
        if (shorter.ids[i] != longer.ids[i]) return false;
    store_ids(list, cell->meta, shorter.ids, shorter.n);
    store_ids(list + shorter.count, cell->meta, longer.ids + shorter.n, longer.n - shorter.n);
    return true;
}

tc_status tc_table_parse(const tc_cell_layout *layout, const char *text, size_t size,
                         uint64_t *words, size_t n_cells, tc_error *error) {
    tc_fields_cache cache;
    memset(cache.key, 0, sizeof cache.key);
    cell_reader reader = {text, {text, text + size}, {0}, tc_cell_number_of(0)};
    const size_t starts[TC_TYPES] = {1, tc_list_start(layout, TC_AW), tc_list_start(layout, TC_RD)};
    const size_t cell_words = tc_cell_words(layout), n_words = n_cells * cell_words;
    size_t index = 0, cleared = 0;
    for (uint32_t ids[TC_MAX_CELL_IDS]; has_cell(&reader.text); index++) {
        const char *start = reader.text.at;
        tc_cell_text cell;
        tc_status status = read_cell(&reader, &cache, index, &cell, ids, error);
        if (status != TC_OK) return status;
        if (index == n_cells)
            return fail_at(text, start, TC_TOO_MANY,
                           (tc_error){.position = index, .limit = n_cells}, error);
        /* Clearing a little ahead keeps the words in cache, and spares those never reached. */
        if (cleared < (index + 1) * cell_words)
            for (size_t end = TC_MIN(cleared + cell_words + 512, n_words); cleared < end; cleared++)
                words[cleared] = TC_UNSET;

        uint64_t *at = words + index * cell_words;
        at[0] = cell.meta;
        tc_group previous = tc_group_of(cell.meta, true), current = tc_group_of(cell.meta, false);
        bool has_previous = tc_is_listed(previous, true),
             has_current = tc_is_listed(current, false);
        bool previous_over = has_previous && previous.count > layout->capacity[previous.type];
        if (previous_over || (has_current && current.count > layout->capacity[current.type])) {
            tc_over_capacity(layout, index, previous_over ? previous : current, error);
            return fail_at(text, start, TC_OVER_CAPACITY, *error, error);
        }
        if (has_previous && has_current && previous.type == current.type) {
            if (!store_shared_list(at + starts[current.type], &cell, ids))
                return fail_at(text, start, TC_MALFORMED, (tc_error){.position = index}, error);
            continue;
        }
        if (has_previous) store_ids(at + starts[previous.type], cell.meta, ids, cell.n_previous);
        if (has_current)
            store_ids(at + starts[current.type], cell.meta, ids + cell.n_previous, cell.n_current);
    }
    if (index < n_cells)
        return fail_at(text, reader.text.at, TC_TOO_FEW,
                       (tc_error){.position = index, .actual = index, .limit = n_cells}, error);
    return TC_OK;
}

tc_status tc_table_measure(const char *text, size_t size, tc_cell_layout *layout, size_t *n_cells,
                           tc_error *error) {
    tc_fields_cache cache;
    memset(cache.key, 0, sizeof cache.key);
    cell_reader reader = {text, {text, text + size}, {0}, tc_cell_number_of(0)};
    *layout = (tc_cell_layout){{1, 0, 0}};
    uint32_t ids[TC_MAX_CELL_IDS];
    for (*n_cells = 0; has_cell(&reader.text); ++*n_cells) {
        tc_cell_text cell;
        tc_status status = read_cell(&reader, &cache, *n_cells, &cell, ids, error);
        if (status != TC_OK) return status;
        for (int previous = 0; previous < 2; previous++) {
            tc_group group = tc_group_of(cell.meta, previous);
            if (tc_is_listed(group, previous))
                layout->capacity[group.type] = TC_MAX(layout->capacity[group.type], group.count);
        }
    }
    return TC_OK;
}

static bool take_flat_entry(tc_cursor *c, uint32_t first_cell, uint32_t n_cells,
                            tc_flat_entry *entry) {
    bool comma = TC_TAKE(c, ",");
    uint32_t cell, parts[3], n = 0;
    if (!TC_TAKE(c, "[") || !tc_take_decimal(c, TC_MAX_CELLS, &cell) || !TC_TAKE(c, "]=") ||
        cell < first_cell || cell >= n_cells || comma != (cell != 0))
        return false;
    do {
        if (!tc_take_decimal(c, UINT32_MAX, &parts[n++])) return false;
    } while (n < 3 && TC_TAKE(c, "!"));
    /* Without its follower, the last number may have lost digits. */
    if (n < 2 || parts[n - 2] > TC_OLD_MAX_FUNC || parts[n - 1] > TC_OLD_MAX_OP ||
        !(TC_SEES(c, ",") || TC_SEES(c, "}")))
        return false;
    *entry = (tc_flat_entry){cell, (int32_t)parts[n - 2], (int32_t)parts[n - 1],
                             n == 3 ? (int64_t)parts[0] : -1};
    return true;
}

bool tc_take_flat(tc_cursor *c, uint32_t *n_cells, tc_vec *entries) {
    uint32_t size;
    if (!TC_TAKE(c, "{size = ") || !tc_take_decimal(c, TC_MAX_CELLS, &size) || !TC_TAKE(c, " -> "))
        return false;
    *n_cells = size;
    for (uint32_t first_cell = 0; !TC_TAKE(c, "}");) {
        tc_flat_entry entry;
        if (!take_flat_entry(c, first_cell, size, &entry)) return false;
        tc_vec_append(entries, &entry, sizeof entry);
        first_cell = entry.cell + 1;
    }
    return true;
}

tc_status tc_flat_parse(const char *text, size_t size, uint32_t *n_cells, tc_vec *entries,
                        tc_error *error) {
    tc_cursor c = {text, text + size};
    tc_skip_blanks(&c);
    tc_trim_end(&c);
    if (!tc_take_flat(&c, n_cells, entries) || tc_left(&c))
        return fail_at(text, c.at, TC_MALFORMED, (tc_error){0}, error);
    return entries->failed ? TC_NO_MEMORY : TC_OK;
}
