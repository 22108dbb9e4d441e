/* Fills, look-ups and op lists on table memory. */
#include "codec/cell.h"

uint32_t tc_cell_fill(const tc_cell_layout *layout, uint64_t *cell, uint32_t type, uint32_t tag,
                      uint32_t id) {
    if (layout->capacity[type] == 0) return TC_NO_LIST;
    uint32_t count = tc_fill_meta(cell, type, tag, layout->capacity[type]);
    if (count == 0) return TC_LIST_FULL;
    cell[tc_list_start(layout, type) + count - 1] = (uint64_t)tag << 32 | id;
    return 0;
}

uint32_t tc_cell_lookup(uint64_t meta, uint32_t type, uint32_t tag) {
    uint32_t current = tc_group_of(meta, false).type;
    if (current == TC_NONE || tc_tag_of(meta) != tag) return 0;
    return tc_conflict(type, current) ? 1 : 2;
}

tc_status tc_table_lists(const tc_cell_layout *layout, const uint64_t *words, size_t n_cells,
                         bool previous, int64_t *offsets, uint64_t *ids, tc_error *error) {
    size_t cell_words = tc_cell_words(layout);
    /* Live memory can change between the counting call and this one. */
    int64_t total = 0, room = ids ? offsets[n_cells] : INT64_MAX;
    for (size_t cell = 0; cell < n_cells; cell++, words += cell_words) {
        offsets[cell] = total;
        tc_group group = tc_group_of(words[0], previous);
        if (!tc_is_listed(group, previous)) continue;
        if (group.count > layout->capacity[group.type])
            return tc_over_capacity(layout, cell, group, error);
        const uint64_t *list = words + tc_list_start(layout, group.type);
        for (uint32_t i = 0; i < group.count; i++) {
            if (list[i] == TC_UNSET) continue;
            if (total == room)
                return tc_fail(error, TC_TOO_MANY,
                               (tc_error){.position = cell, .limit = (uint64_t)room});
            if (ids) ids[total] = list[i];
            total++;
        }
    }
    offsets[n_cells] = total;
    return TC_OK;
}
