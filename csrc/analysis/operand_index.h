/* An index of the operands of one group that could conflict with one of another step.
 *
 * Operands with one view, box, access and kind share a spot. Each view has a tree of its spots, and
 * a list of the views whose memory it shares. Most views are one function's alone, or are never
 * written, and are left out. */
#pragma once
#include "analysis/box_tree.h"
#include "base/support.h"

typedef struct {
    tc_view view;
    int64_t first_step, last_step;
    bool is_written;
    uint32_t neighbours; /* the first link, or TC_NO_NODE. A view can be its own neighbour */
    uint32_t root, n_spots;
} tc_indexed_view;

typedef struct {
    uint32_t view, next;
} tc_view_link;

typedef struct {
    uint32_t view, kind;
    uint8_t access;
} tc_spot;

/* Start it zeroed. Spot i has its box in node i. */
typedef struct {
    tc_vec views, links, spots, nodes;
    tc_vec spot_of; /* a uint32_t for each operand of the group, or TC_NO_NODE */
    tc_vec scratch;
    tc_map by_hash;
} tc_operand_index;

/* Replaces the index with one of the operands from `first` up to `end`. False without memory.
 * `kinds` may be NULL. */
bool tc_index_operands(tc_operand_index *index, const tc_operands *operands, const int64_t *steps,
                       const uint32_t *kinds, size_t first, size_t end);
void tc_index_free(tc_operand_index *index);
