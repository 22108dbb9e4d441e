#include "log/accesses.h"

typedef struct {
    bool failed;
    uint64_t address;
    union {
        tc_place place;
        tc_fills_row fill;
        tc_failed_fills_row failure;
    };
} waiting_fill;

static void learn_address(tc_accesses *a, uint64_t address, int32_t task, int32_t slot) {
    if (address && slot >= 0)
        tc_map_put(&a->address_owner, address, ((uint64_t)task + 1) << 32 | ((uint64_t)slot + 1));
}

static int32_t slot_at(const tc_accesses *a, uint64_t address) {
    return (int32_t)((uint32_t)tc_map_get(&a->address_owner, address) - 1);
}

static void settle_edge(tc_accesses *a) {
    if (a->has_edge) tc_add_row(a->out, TC_TABLE(edges), &a->edge);
    a->has_edge = false;
}

void tc_settle_lookup(tc_accesses *a) {
    settle_edge(a);
    if (a->has_lookup) tc_add_row(a->out, TC_TABLE(lookups), &a->lookup);
    a->has_lookup = false;
}

void tc_begin_lookup(tc_accesses *a, const tc_event *e) {
    a->lookup = e->row.lookups;
    a->has_lookup = true;
    learn_address(a, e->address, e->place.task, a->lookup.slot);
}

static bool is_current_edge(const tc_accesses *a, const tc_edges_row *named) {
    return a->has_edge && a->edge.src_op == named->src_op && a->edge.dst_func == named->dst_func &&
           a->edge.dst_op == named->dst_op;
}

static bool add_edge_source(tc_accesses *a, const tc_edges_row *source) {
    tc_edges_row *edge = &a->edge;
    if (!is_current_edge(a, source) || (edge->src_func >= 0 && edge->src_func != source->src_func))
        return false;
    edge->src_func = source->src_func;
    edge->slot = edge->stitch_slot = source->slot;
    if (a->has_lookup && a->lookup.slot == source->slot) edge->cell = a->lookup.cell;
    settle_edge(a);
    return true;
}

bool tc_follow_lookup(tc_accesses *a, const tc_event *e) {
    switch (e->kind) {
    case TC_OUTCOME:
        if (!a->has_lookup || a->lookup.cell != e->row.lookups.cell) return false;
        if (e->row.lookups.outcome) a->lookup.outcome = e->row.lookups.outcome;
        return true;
    case TC_EDGE:
        settle_edge(a);
        a->edge = e->row.edges;
        a->edge.slot = a->edge.cell = a->edge.stitch_slot = -1;
        a->has_edge = true;
        return true;
    case TC_EDGE_DUPLICATE: a->edge.duplicate = true; return a->has_edge;
    case TC_EDGE_KIND:
        if (!is_current_edge(a, &e->row.edges)) return false;
        a->edge.kind = e->row.edges.kind;
        a->edge.stitch_slot = e->row.edges.stitch_slot;
        return true;
    default: return add_edge_source(a, &e->row.edges);
    }
}

static int32_t *slot_of(waiting_fill *waiting) {
    return waiting->failed ? &waiting->failure.slot : &waiting->fill.slot;
}

void tc_hold_fill(tc_accesses *a, const tc_event *e) {
    waiting_fill waiting = {.failed = e->kind == TC_FAILED_FILL, .address = a->fill_address};
    if (waiting.failed)
        waiting.failure = e->row.failed_fills;
    else
        waiting.fill = e->row.fills;
    *slot_of(&waiting) = -1;
    tc_vec_append(&a->fills, &waiting, sizeof waiting);
    a->fill_address = 0;
}

/* Emits fills in order, up to the first whose slot a later record may still tell. */
void tc_orphan_fills(tc_accesses *a, bool last_chance) {
    waiting_fill *fills = TC_ITEMS(a->fills, waiting_fill);
    size_t done = 0, n = TC_COUNT(a->fills, waiting_fill);
    for (; done < n; done++) {
        waiting_fill *waiting = &fills[done];
        int32_t *slot = slot_of(waiting);
        if (*slot < 0) *slot = slot_at(a, waiting->address);
        if (*slot < 0 && !last_chance) break;
        if (*slot < 0) tc_lose(a->out, waiting->place, TC_LOSS_UNPLACED_FILLS, 1);
        if (waiting->failed)
            tc_add_row(a->out, TC_TABLE(failed_fills), &waiting->failure);
        else
            tc_add_fill(a->out, &waiting->fill);
    }
    a->n_orphans = n - done;
    a->fills.size = a->n_orphans * sizeof *fills;
    if (done) memmove(fills, fills + done, a->fills.size);
}

/* Whether a fill shows that its own snapshot was lost. A table's memory can pass to another slot,
 * but only between tasks. */
static bool belongs_elsewhere(const tc_accesses *a, const waiting_fill *waiting,
                              const tc_snapshots_row *snapshot) {
    bool has_other_tag = !waiting->failed && waiting->fill.tag != snapshot->tag;
    uint64_t owner = tc_map_get(&a->address_owner, waiting->address);
    if (!owner) return has_other_tag;
    bool owned_in_this_task = owner >> 32 == (uint64_t)snapshot->place.task + 1;
    return slot_at(a, waiting->address) != snapshot->slot && (owned_in_this_task || has_other_tag);
}

void tc_place_fills(tc_accesses *a, const tc_snapshots_row *snapshot) {
    waiting_fill *fills = TC_ITEMS(a->fills, waiting_fill);
    size_t n = TC_COUNT(a->fills, waiting_fill);
    if (n > a->n_orphans && !belongs_elsewhere(a, &fills[n - 1], snapshot)) {
        uint64_t address = fills[n - 1].address;
        learn_address(a, address, snapshot->place.task, snapshot->slot);
        /* Earlier fills into another table have lost their own snapshot. */
        for (; n > a->n_orphans; n--) {
            if (address && fills[n - 1].address && fills[n - 1].address != address) break;
            *slot_of(&fills[n - 1]) = snapshot->slot;
        }
    }
    tc_orphan_fills(a, false);
}

void tc_finish_accesses(tc_accesses *a) {
    tc_settle_lookup(a);
    tc_orphan_fills(a, true);
    a->out->failed |= a->fills.failed || a->address_owner.failed;
    tc_vec_free(&a->fills);
    tc_map_free(&a->address_owner);
}
