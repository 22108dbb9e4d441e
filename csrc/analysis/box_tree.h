/* Trees over fixed boxes. Each box has a few flags that change, and a search skips every branch
 * that is elsewhere or lacks the flags that it wants. */
#pragma once
#include "analysis/boxes.h"

#define TC_NO_NODE UINT32_MAX

typedef struct {
    tc_box box;
    uint32_t parent, left, right; /* a leaf has no children */
    uint8_t flags;
} tc_tree_node;

/* Joins `count` leaves of `nodes` into a tree, and returns its root. It reorders `leaves`, and
 * appends `count - 1` nodes, for which there must be room. */
uint32_t tc_tree_build(tc_vec *nodes, uint32_t *leaves, size_t count);
void tc_tree_set_flags(tc_tree_node *nodes, uint32_t leaf, uint8_t flags);
/* Appends the leaves, as uint32_t, that meet `box` and have one of `flags`. */
void tc_tree_find(const tc_tree_node *nodes, uint32_t root, const tc_box *box, uint8_t flags,
                  tc_vec *found);
