/* Cell-match tables: their rules and their text. */
#pragma once
#include "core.h"

enum {
    TC_MAX_CELLS = 20000000,
    TC_MAX_CELL_TEXT = 6144, /* room that rendering needs for any one cell or flat entry */
    TC_LIST_FULL = 0x73009,
    TC_NO_LIST = 0x7300a
};

/* Entries in a cell's NW, AW and RD lists. */
typedef struct {
    uint32_t capacity[3];
} tc_cell_layout;

/* Renders cells from `*next` on, until `end` or until fewer than TC_MAX_CELL_TEXT bytes are left.
 * Cell `i` of `words` is printed as `first_number + i`. */
tc_status tc_table_render(const tc_cell_layout *layout, const uint64_t *words, size_t first_number,
                          size_t *next, size_t end, char *text, size_t room, size_t *used,
                          tc_error *error);
tc_status tc_table_parse(const tc_cell_layout *layout, const char *text, size_t size,
                         uint64_t *words, size_t n_cells, tc_error *error);
/* The smallest layout that holds a table's text, and its number of cells. */
tc_status tc_table_measure(const char *text, size_t size, tc_cell_layout *layout, size_t *n_cells,
                           tc_error *error);

/* The ids of each cell's current or previous group. `offsets` has `n_cells + 1` entries.
 * With `ids` NULL, only the offsets are written. */
tc_status tc_table_lists(const tc_cell_layout *layout, const uint64_t *words, size_t n_cells,
                         bool previous, int64_t *offsets, uint64_t *ids, tc_error *error);

/* Returns 0, or the runtime's code for a failed fill. `type` is 0, 1 or 2. */
uint32_t tc_cell_fill(const tc_cell_layout *layout, uint64_t *cell, uint32_t type, uint32_t tag,
                      uint32_t id);
/* The group that an access must wait for: 0 for none, 1 for the current, 2 for the previous. */
uint32_t tc_cell_lookup(uint64_t meta, uint32_t type, uint32_t tag);

typedef struct {
    uint32_t cell;
    int32_t func, op;
    int64_t tag; /* -1 in a full-cover table */
} tc_flat_entry;

/* Renders the entries of a flat table, like tc_table_render. `width` is 4 for a full-cover table
 * and 8 for a 0.2 partial table. */
size_t tc_flat_render(const void *ids, size_t width, size_t *next, size_t end, char *text,
                      size_t room);
/* Parses `{size = N -> ...}` into tc_flat_entry items. */
tc_status tc_flat_parse(const char *text, size_t size, uint32_t *n_cells, tc_vec *entries,
                        tc_error *error);
