#include "analysis/box_tree.h"
#include "base/support.h"

/* Splits on the axis along which the boxes are spread the furthest for their size. Returns how many
 * go to the left. A split halves a range of 64-bit numbers, which bounds the depth. */
static size_t split(const tc_tree_node *nodes, uint32_t *leaves, size_t count) {
    int best = -1;
    int64_t middle = 0;
    double best_spread = 0;
    for (int axis = 0; axis < TC_BOX_AXES; axis++) {
        int64_t least = INT64_MAX, most = 0;
        double extents = 0;
        for (size_t i = 0; i < count; i++) {
            const tc_box *box = &nodes[leaves[i]].box;
            least = TC_MIN(least, box->low[axis]);
            most = TC_MAX(most, box->low[axis]);
            extents += (double)(box->end[axis] - box->low[axis]);
        }
        const double spread = (double)(most - least) / extents;
        if (spread <= best_spread) continue;
        best = axis;
        best_spread = spread;
        middle = least + (most - least) / 2;
    }
    if (best < 0) return count / 2;
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        const uint32_t leaf = leaves[i];
        if (nodes[leaf].box.low[best] > middle) continue;
        leaves[i] = leaves[left];
        leaves[left++] = leaf;
    }
    return left;
}

uint32_t tc_tree_build(tc_vec *nodes, uint32_t *leaves, size_t count) {
    if (count == 1) return leaves[0];
    tc_tree_node *all = TC_ITEMS(*nodes, tc_tree_node), joint = {.parent = TC_NO_NODE};
    const size_t on_left = split(all, leaves, count);
    joint.left = tc_tree_build(nodes, leaves, on_left);
    joint.right = tc_tree_build(nodes, leaves + on_left, count - on_left);
    tc_tree_node *left = &all[joint.left], *right = &all[joint.right];
    for (int axis = 0; axis < TC_BOX_AXES; axis++) {
        joint.box.low[axis] = TC_MIN(left->box.low[axis], right->box.low[axis]);
        joint.box.end[axis] = TC_MAX(left->box.end[axis], right->box.end[axis]);
    }
    left->parent = right->parent = (uint32_t)TC_COUNT(*nodes, tc_tree_node);
    tc_vec_append(nodes, &joint, sizeof joint);
    return left->parent;
}

void tc_tree_set_flags(tc_tree_node *nodes, uint32_t leaf, uint8_t flags) {
    for (uint32_t at = leaf; nodes[at].flags != flags;) {
        nodes[at].flags = flags;
        at = nodes[at].parent;
        if (at == TC_NO_NODE) return;
        flags = nodes[nodes[at].left].flags | nodes[nodes[at].right].flags;
    }
}

void tc_tree_find(const tc_tree_node *nodes, uint32_t root, const tc_box *box, uint8_t flags,
                  tc_vec *found) {
    const tc_tree_node *node = &nodes[root];
    if (!(node->flags & flags) || !tc_boxes_meet(&node->box, box)) return;
    if (node->left == TC_NO_NODE) {
        TC_PUSH(found, uint32_t, root);
        return;
    }
    tc_tree_find(nodes, node->left, box, flags, found);
    tc_tree_find(nodes, node->right, box, flags, found);
}
