/* A set of a tensor's elements, as sorted ranges of its first axis that each have a region of the
 * other axes. Equal neighbours are joined, so a set has one form in whatever order it was built. */
#pragma once
#include "analysis/boxes.h"

typedef struct tc_slab tc_slab;

/* Start it zeroed. */
typedef struct {
    tc_slab *slabs;
    size_t count, capacity;
} tc_region;

/* Empties it, and keeps some of its memory. */
void tc_region_clear(tc_region *region);
void tc_region_free(tc_region *region);
bool tc_region_is_all(const tc_region *region, const tc_view *view);
/* Returns false if memory ran out. */
bool tc_region_add(tc_region *region, const tc_view *view, const tc_box *box);
bool tc_region_holds(const tc_region *region, const tc_box *box);
/* Appends, as tc_box, the parts of `box` that are in the region, or else those that are not. It
 * stops once `parts` has `most`. */
void tc_region_parts(const tc_region *region, const tc_box *box, bool inside, size_t most,
                     tc_vec *parts);

typedef enum { TC_RESHAPED, TC_NOT_COMPARABLE, TC_RESHAPE_FAILED } tc_reshape_result;

/* Adds the elements of `to` that a box of `from` covers. The two views have one start. */
tc_reshape_result tc_region_add_reshaped(tc_region *region, const tc_view *to, const tc_view *from,
                                         const tc_box *box);
