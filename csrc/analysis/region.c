#include "analysis/region.h"
#include "base/support.h"
#include <stdlib.h>

/* An `inner` region without slabs stands for all of the other axes. */
struct tc_slab {
    int64_t low, end;
    tc_region inner;
};

void tc_region_clear(tc_region *region) {
    for (size_t i = 0; i < region->count; i++) tc_region_free(&region->slabs[i].inner);
    region->count = 0;
}

void tc_region_free(tc_region *region) {
    if (!region->slabs) return;
    tc_region_clear(region);
    free(region->slabs);
    *region = (tc_region){0};
}

/* The first slab that ends after `position`. */
static size_t slab_at(const tc_region *region, int64_t position) {
    size_t low = 0, end = region->count;
    while (low < end) {
        const size_t middle = (low + end) / 2;
        if (region->slabs[middle].end > position)
            end = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool are_equal(const tc_region *a, const tc_region *b) {
    if (a->count != b->count) return false;
    for (size_t i = 0; i < a->count; i++) {
        const tc_slab *one = &a->slabs[i], *other = &b->slabs[i];
        if (one->low != other->low || one->end != other->end) return false;
        if (!are_equal(&one->inner, &other->inner)) return false;
    }
    return true;
}

static bool insert(tc_region *region, size_t at, int64_t low, int64_t end) {
    if (region->count == region->capacity) {
        const size_t capacity = TC_MAX(2 * region->capacity, 2);
        tc_slab *slabs = realloc(region->slabs, capacity * sizeof *slabs);
        if (!slabs) return false;
        region->slabs = slabs;
        region->capacity = capacity;
    }
    memmove(region->slabs + at + 1, region->slabs + at, (region->count++ - at) * sizeof(tc_slab));
    region->slabs[at] = (tc_slab){.low = low, .end = end};
    return true;
}

static bool copy(tc_region *to, const tc_region *from) {
    for (size_t i = 0; i < from->count; i++) {
        const tc_slab *slab = &from->slabs[i];
        if (!insert(to, i, slab->low, slab->end)) return false;
        if (!copy(&to->slabs[i].inner, &slab->inner)) return false;
    }
    return true;
}

/* Makes two of the slab at `at`, of which the second begins at `position`. */
static bool split(tc_region *region, size_t at, int64_t position) {
    if (!insert(region, at + 1, position, region->slabs[at].end)) return false;
    region->slabs[at].end = position;
    return copy(&region->slabs[at + 1].inner, &region->slabs[at].inner);
}

/* Looks only at the slabs from `first` to `end`, and their two neighbours. */
static void join_equal(tc_region *region, size_t first, size_t end) {
    tc_slab *slabs = region->slabs;
    size_t kept = first ? first - 1 : 0;
    end = TC_MIN(end + 1, region->count);
    for (size_t i = kept + 1; i < end; i++) {
        if (slabs[kept].end == slabs[i].low && are_equal(&slabs[kept].inner, &slabs[i].inner)) {
            slabs[kept].end = slabs[i].end;
            tc_region_free(&slabs[i].inner);
        } else {
            slabs[++kept] = slabs[i];
        }
    }
    if (++kept == end) return;
    memmove(slabs + kept, slabs + end, (region->count - end) * sizeof *slabs);
    region->count -= end - kept;
}

static bool spans_axes_from(const tc_view *view, const tc_box *box, int axis) {
    for (; axis < view->rank; axis++)
        if (box->low[axis] > 0 || box->end[axis] < view->raw[axis]) return false;
    return true;
}

static bool is_everything(const tc_region *region, const tc_view *view, int axis) {
    const tc_slab *only = region->slabs;
    return region->count == 1 && !only->low && only->end == view->raw[axis] && !only->inner.count;
}

bool tc_region_is_all(const tc_region *region, const tc_view *view) {
    return is_everything(region, view, 0);
}

static bool add(tc_region *region, const tc_view *view, const tc_box *box, int axis) {
    const int64_t end = box->end[axis];
    const bool fills_slabs = spans_axes_from(view, box, axis + 1);
    int64_t position = box->low[axis];
    size_t at = slab_at(region, position);
    if (at < region->count && region->slabs[at].low < position && !split(region, at++, position))
        return false;
    const size_t first = at;
    for (; position < end; position = region->slabs[at++].end) {
        const int64_t next = at < region->count ? TC_MIN(region->slabs[at].low, end) : end;
        const bool is_new = position < next;
        if (is_new && !insert(region, at, position, next)) return false;
        if (region->slabs[at].end > end && !split(region, at, end)) return false;
        tc_region *inner = &region->slabs[at].inner;
        if (!is_new && !inner->count) continue;
        if (!fills_slabs && !add(inner, view, box, axis + 1)) return false;
        if (fills_slabs || is_everything(inner, view, axis + 1)) tc_region_free(inner);
    }
    join_equal(region, first, at);
    return true;
}

static bool holds(const tc_region *region, const tc_box *box, int axis) {
    int64_t position = box->low[axis];
    for (size_t at = slab_at(region, position); position < box->end[axis]; at++) {
        if (at == region->count || region->slabs[at].low > position) return false;
        const tc_slab *slab = &region->slabs[at];
        if (slab->inner.count && !holds(&slab->inner, box, axis + 1)) return false;
        position = slab->end;
    }
    return true;
}

bool tc_region_holds(const tc_region *region, const tc_box *box) {
    return holds(region, box, 0);
}

bool tc_region_add(tc_region *region, const tc_view *view, const tc_box *box) {
    return holds(region, box, 0) || add(region, view, box, 0);
}

typedef struct {
    bool inside;
    size_t most;
    tc_vec *parts;
} wanted_parts;

static void list_parts(const tc_region *region, tc_box box, int axis, const wanted_parts *wanted) {
    const int64_t end = box.end[axis];
    int64_t position = box.low[axis];
    size_t at = slab_at(region, position);
    while (position < end && TC_COUNT(*wanted->parts, tc_box) < wanted->most) {
        const int64_t next = at < region->count ? region->slabs[at].low : end;
        const tc_slab *slab = next <= position ? &region->slabs[at++] : NULL;
        box.low[axis] = position;
        box.end[axis] = position = TC_MIN(slab ? slab->end : next, end);
        if (slab && slab->inner.count)
            list_parts(&slab->inner, box, axis + 1, wanted);
        else if ((slab != NULL) == wanted->inside)
            tc_vec_append(wanted->parts, &box, sizeof box);
    }
}

void tc_region_parts(const tc_region *region, const tc_box *box, bool inside, size_t most,
                     tc_vec *parts) {
    list_parts(region, *box, 0, &(wanted_parts){inside, most, parts});
}
