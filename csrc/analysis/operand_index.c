#include "analysis/operand_index.h"
#include <stdlib.h>

static uint64_t mix(uint64_t hash, int64_t word) {
    hash = (hash + (uint64_t)word) * TC_GOLDEN_RATIO_64;
    return hash ^ hash >> 32;
}

/* Here and for spots, an entry whose hash is taken goes under the next one. */
static uint32_t number_view(tc_operand_index *index, const tc_view *view, int64_t step) {
    uint64_t hash = mix((uint64_t)view->space + (uint64_t)view->start, view->width), found;
    for (int axis = 0; axis < view->rank; axis++) hash = mix(hash, view->raw[axis]);
    for (; (found = tc_map_get(&index->by_hash, hash)); hash++)
        if (tc_have_same_words(&TC_ITEMS(index->views, tc_indexed_view)[found - 1].view, view,
                               sizeof *view))
            return (uint32_t)found - 1;
    TC_PUSH(&index->views, tc_indexed_view, *view, step, step, false, TC_NO_NODE, TC_NO_NODE, 0);
    if (index->views.failed) return TC_NO_NODE;
    tc_map_put(&index->by_hash, hash, TC_COUNT(index->views, tc_indexed_view));
    return (uint32_t)TC_COUNT(index->views, tc_indexed_view) - 1;
}

static uint32_t number_spot(tc_operand_index *index, tc_spot spot, const tc_box *box,
                            int64_t rank) {
    uint64_t hash = mix(mix(spot.view, (int64_t)spot.access << 32), spot.kind), found;
    for (int axis = 0; axis < rank; axis++)
        hash = mix(hash, (int64_t)((uint64_t)box->low[axis] * TC_GOLDEN_RATIO_64) ^ box->end[axis]);
    for (; (found = tc_map_get(&index->by_hash, hash)); hash++) {
        const tc_spot *known = TC_ITEMS(index->spots, tc_spot) + found - 1;
        if (known->view == spot.view && known->access == spot.access && known->kind == spot.kind &&
            tc_have_same_words(&TC_ITEMS(index->nodes, tc_tree_node)[found - 1].box, box,
                               sizeof *box))
            return (uint32_t)found - 1;
    }
    tc_vec_append(&index->spots, &spot, sizeof spot);
    TC_PUSH(&index->nodes, tc_tree_node, *box, TC_NO_NODE, TC_NO_NODE, TC_NO_NODE, 0);
    if (index->spots.failed || index->nodes.failed) return TC_NO_NODE;
    TC_ITEMS(index->views, tc_indexed_view)[spot.view].n_spots++;
    tc_map_put(&index->by_hash, hash, TC_COUNT(index->spots, tc_spot));
    return (uint32_t)TC_COUNT(index->spots, tc_spot) - 1;
}

typedef struct {
    int64_t space, start;
    uint32_t view;
} view_place;

static int by_place(const void *a, const void *b) {
    const view_place *x = a, *y = b;
    if (x->space != y->space) return x->space < y->space ? -1 : 1;
    if (x->start != y->start) return x->start < y->start ? -1 : 1;
    return (x->view > y->view) - (x->view < y->view);
}

static void add_neighbour(tc_operand_index *index, tc_indexed_view *view, uint32_t neighbour) {
    TC_PUSH(&index->links, tc_view_link, neighbour, view->neighbours);
    view->neighbours = (uint32_t)TC_COUNT(index->links, tc_view_link) - 1;
}

static bool can_conflict(const tc_indexed_view *a, const tc_indexed_view *b, bool assume_overlap) {
    return (a->is_written || b->is_written) &&
           (a->first_step != b->last_step || a->last_step != b->first_step) &&
           (assume_overlap || tc_comparable(&a->view, &b->view));
}

/* A sweep over the views, in the order of their addresses. */
static bool link_views(tc_operand_index *index, bool assume_overlap) {
    tc_indexed_view *views = TC_ITEMS(index->views, tc_indexed_view);
    const size_t count = TC_COUNT(index->views, tc_indexed_view);
    if (!tc_vec_reserve(&index->scratch, (count + 1) * sizeof(view_place))) return false;
    view_place *places = TC_ITEMS(index->scratch, view_place);
    for (uint32_t i = 0; i < count; i++)
        places[i] = (view_place){views[i].view.space, views[i].view.start, i};
    qsort(places, count, sizeof *places, by_place);
    for (size_t i = 0; i < count; i++) {
        tc_indexed_view *own = &views[places[i].view];
        const int64_t end = tc_view_end(&own->view);
        for (size_t j = i; j < count && places[j].space == places[i].space && places[j].start < end;
             j++) {
            tc_indexed_view *other = &views[places[j].view];
            if (!can_conflict(own, other, assume_overlap)) continue;
            add_neighbour(index, own, places[j].view);
            if (j != i) add_neighbour(index, other, places[i].view);
        }
    }
    return !index->links.failed;
}

static bool build_trees(tc_operand_index *index) {
    tc_indexed_view *views = TC_ITEMS(index->views, tc_indexed_view);
    const size_t n_views = TC_COUNT(index->views, tc_indexed_view);
    const size_t n_spots = TC_COUNT(index->spots, tc_spot);
    if (!tc_vec_reserve(&index->scratch, (n_views + n_spots + 1) * sizeof(uint32_t)) ||
        !tc_vec_reserve(&index->nodes, n_spots * sizeof(tc_tree_node)))
        return false;
    uint32_t *ends = TC_ITEMS(index->scratch, uint32_t), *leaves = ends + n_views;
    for (uint32_t i = 0, start = 0; i < n_views; start += views[i++].n_spots) ends[i] = start;
    for (uint32_t i = 0; i < n_spots; i++)
        leaves[ends[TC_ITEMS(index->spots, tc_spot)[i].view]++] = i;
    for (size_t i = 0; i < n_views; i++)
        if (views[i].n_spots)
            views[i].root =
                tc_tree_build(&index->nodes, leaves + ends[i] - views[i].n_spots, views[i].n_spots);
    return true;
}

/* Most operands are in the tensor of one shortly before, which spares working out their view. */
static bool number_views(tc_operand_index *index, const tc_operands *operands, const int64_t *steps,
                         size_t first, size_t end, uint32_t *numbers) {
    enum { RECENT_BITS = 10 };
    uint32_t recent[1 << RECENT_BITS] = {0}; /* by a hash of its base, an operand's place plus 1 */
    tc_map_clear(&index->by_hash);
    for (size_t i = first; i < end; i++) {
        uint32_t *number = numbers + (i - first);
        *number = TC_NO_NODE;
        if (operands->access[i] & TC_IGNORED) continue;
        uint32_t *like =
            recent + ((uint64_t)operands->base[i] * TC_GOLDEN_RATIO_64 >> (64 - RECENT_BITS));
        if (*like && tc_same_tensor(operands, i, first + *like - 1)) {
            *number = numbers[*like - 1];
        } else {
            tc_view view;
            tc_view_of(operands, i, &view);
            if ((*number = number_view(index, &view, steps[i])) == TC_NO_NODE) return false;
        }
        *like = (uint32_t)(i - first) + 1;
        tc_indexed_view *own = TC_ITEMS(index->views, tc_indexed_view) + *number;
        own->last_step = steps[i];
        own->is_written |= operands->access[i] & TC_WRITES;
    }
    return true;
}

bool tc_index_operands(tc_operand_index *index, const tc_operands *operands, const int64_t *steps,
                       const uint32_t *kinds, size_t first, size_t end) {
    index->views.size = index->links.size = index->spots.size = index->nodes.size = 0;
    if (!tc_vec_reserve(&index->spot_of, (end - first) * sizeof(uint32_t))) return false;
    uint32_t *numbers = TC_ITEMS(index->spot_of, uint32_t); /* of views at first */
    if (!number_views(index, operands, steps, first, end, numbers) ||
        !link_views(index, operands->assume_overlap))
        return false;

    tc_map_clear(&index->by_hash);
    for (size_t i = first; i < end; i++) {
        const tc_spot spot = {numbers[i - first], kinds ? kinds[i] : 0, operands->access[i]};
        if (spot.view == TC_NO_NODE) continue;
        const tc_indexed_view *own = TC_ITEMS(index->views, tc_indexed_view) + spot.view;
        tc_box box;
        const bool counts =
            own->neighbours != TC_NO_NODE && tc_box_in(operands, i, &own->view, &box);
        numbers[i - first] = counts ? number_spot(index, spot, &box, own->view.rank) : TC_NO_NODE;
    }
    return !index->by_hash.failed && !index->spots.failed && !index->nodes.failed &&
           build_trees(index);
}

void tc_index_free(tc_operand_index *index) {
    tc_vec *vecs[] = {&index->views, &index->links,   &index->spots,
                      &index->nodes, &index->spot_of, &index->scratch};
    for (size_t i = 0; i < sizeof vecs / sizeof *vecs; i++) tc_vec_free(vecs[i]);
    tc_map_free(&index->by_hash);
}
