/* Carries a box over to another shape of the same memory. Axes that the two shapes have in common
 * at their start and at their end keep their ranges. On the axes between, the box falls into runs
 * of consecutive elements, and each run into a few boxes of the other shape. */
#include "analysis/region.h"
#include "base/support.h"

enum { MOST_RUNS = 1 << 20 };

/* The axes of a view from `first` to `end`, and how many elements they have together. */
typedef struct {
    int first, end;
    int64_t elements;
} axis_span;

typedef struct {
    tc_region *region;
    const tc_view *view;
    axis_span axes;
} target;

static axis_span span_of(const tc_view *view, int first, int end) {
    axis_span span = {first, end, 1};
    for (int axis = first; axis < end; axis++) span.elements *= view->raw[axis];
    return span;
}

/* `low` and `end` count the elements of the target's axes from `axis` on. */
static bool add_run(const target *to, tc_box box, int axis, int64_t low, int64_t end) {
    const int64_t stride = span_of(to->view, axis + 1, to->axes.end).elements;
    while (low < end) {
        const int64_t index = low / stride, start = index * stride;
        const bool has_whole_steps = low == start && end - low >= stride;
        box.low[axis] = index;
        box.end[axis] = has_whole_steps ? end / stride : index + 1;
        const int64_t next = TC_MIN(box.end[axis] * stride, end);
        const bool is_added = has_whole_steps
                                  ? tc_region_add(to->region, to->view, &box)
                                  : add_run(to, box, axis + 1, low - start, next - start);
        if (!is_added) return false;
        low = next;
    }
    return true;
}

/* Sets the ranges of the common axes in `same`, and gives the others. */
static void match_axes(const tc_view *from, const tc_box *box, axis_span *own, target *to,
                       tc_box *same) {
    const tc_view *view = to->view;
    const bool same_width = !from->width || !view->width || from->width == view->width;
    const bool same_length =
        same_width ? from->elements == view->elements : from->length == view->length;
    int first = 0, own_end = (int)from->rank, end = (int)view->rank;
    tc_cover_whole(view, same);
    while (same_width && own_end > 1 && end > 1 && from->raw[own_end - 1] == view->raw[end - 1]) {
        same->low[--end] = box->low[--own_end];
        same->end[end] = box->end[own_end];
    }
    for (; same_length && first + 1 < TC_MIN(own_end, end); first++) {
        if (from->raw[first] != view->raw[first]) break;
        same->low[first] = box->low[first];
        same->end[first] = box->end[first];
    }
    *own = span_of(from, first, own_end);
    to->axes = span_of(view, first, end);
}

tc_reshape_result tc_region_add_reshaped(tc_region *region, const tc_view *view,
                                         const tc_view *from, const tc_box *box) {
    const bool has_widths = from->width && view->width;
    if (!has_widths && from->elements != view->elements) return TC_NOT_COMPARABLE;
    const int64_t own_width = has_widths ? from->width : 1, width = has_widths ? view->width : 1;
    target to = {.region = region, .view = view};
    axis_span own;
    tc_box same;
    match_axes(from, box, &own, &to, &same);

    int last = own.end - 1; /* the axes after it are covered in full, so a run goes along it */
    while (last > own.first && !box->low[last] && box->end[last] == from->raw[last]) last--;
    const int64_t stride = span_of(from, last + 1, own.end).elements;
    int64_t n_runs = 1;
    for (int axis = own.first; axis < last; axis++) n_runs *= box->end[axis] - box->low[axis];
    if (n_runs > MOST_RUNS) return TC_NOT_COMPARABLE;

    for (int64_t run = 0; run < n_runs; run++) {
        int64_t start = 0, step = stride * from->raw[last], rest = run;
        for (int axis = last - 1; axis >= own.first; step *= from->raw[axis--]) {
            const int64_t extent = box->end[axis] - box->low[axis];
            start += (box->low[axis] + rest % extent) * step;
            rest /= extent;
        }
        /* Only an element of which every byte is covered counts. */
        const int64_t low = ((start + box->low[last] * stride) * own_width + width - 1) / width;
        const int64_t end = (start + box->end[last] * stride) * own_width / width;
        if (!add_run(&to, same, to.axes.first, low, TC_MIN(end, to.axes.elements)))
            return TC_RESHAPE_FAILED;
    }
    return TC_RESHAPED;
}
