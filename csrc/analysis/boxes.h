/* Where in memory an operand lies. Positions count half bytes, the narrowest element. */
#pragma once
#include "api/analysis.h"

/* A row-major tensor. It has no padding, so that it can be hashed and compared as words. */
typedef struct {
    int64_t space;    /* TC_ADDRESS_SPACE, or the base of a tensor that stands alone */
    int64_t start;    /* within that space */
    int64_t width;    /* of an element; 0 if it is unknown */
    int64_t elements; /* 0 if it is unknown */
    int64_t length;   /* the most that it can be */
    int64_t rank;
    int64_t has_shape; /* or else it is one row, and every box is all of it */
    int64_t raw[TC_BOX_AXES];
} tc_view;

enum { TC_ADDRESS_SPACE = -1 };

/* In a view's elements. Axes beyond its rank go from 0 to 1. */
typedef struct {
    int64_t low[TC_BOX_AXES], end[TC_BOX_AXES];
} tc_box;

void tc_view_of(const tc_operands *operands, size_t index, tc_view *view);
/* The box is cut to the operand's view. Returns false if nothing is left of it. */
bool tc_box_in(const tc_operands *operands, size_t index, const tc_view *view, tc_box *box);
void tc_cover_whole(const tc_view *view, tc_box *box);
int64_t tc_view_end(const tc_view *view);
/* Whether a box of one says anything about the elements of the other. */
bool tc_comparable(const tc_view *a, const tc_view *b);
/* Finds a box of `to` around all that `box` covers of it, or returns false if that is nothing. */
bool tc_project(const tc_view *from, const tc_box *box, const tc_view *to, tc_box *around);
/* Exact for views that are comparable. For others, whether they would with some widths. */
bool tc_share_memory(const tc_view *a, const tc_box *in_a, const tc_view *b, const tc_box *in_b);

/* Whether two operands are sure to have one view. */
static inline bool tc_same_tensor(const tc_operands *operands, size_t a, size_t b) {
    bool same = operands->base[a] == operands->base[b] && operands->size[a] == operands->size[b] &&
                operands->rank[a] == operands->rank[b] && operands->bits[a] == operands->bits[b];
    for (int axis = 0; same && axis < operands->rank[a]; axis++)
        same = operands->raw[operands->first_axis[a] + axis] ==
               operands->raw[operands->first_axis[b] + axis];
    return same;
}

static inline bool tc_boxes_meet(const tc_box *a, const tc_box *b) {
    for (int axis = 0; axis < TC_BOX_AXES; axis++)
        if (a->low[axis] >= b->end[axis] || b->low[axis] >= a->end[axis]) return false;
    return true;
}

static inline bool tc_box_holds(const tc_box *outer, const tc_box *inner) {
    for (int axis = 0; axis < TC_BOX_AXES; axis++)
        if (inner->low[axis] < outer->low[axis] || inner->end[axis] > outer->end[axis])
            return false;
    return true;
}
