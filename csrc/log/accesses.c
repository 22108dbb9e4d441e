/* Completes look-ups, edges and fills with what the records after them tell. */
#include "merger.h"

static void settle_edge(tc_merger *m, tc_thread *t) {
    if (t->has_edge) TC_ADD_ROW(m, TC_ROWS_EDGES, t->edge);
    t->has_edge = false;
}

void tc_settle_lookup(tc_merger *m, tc_thread *t) {
    settle_edge(m, t);
    if (t->has_lookup) TC_ADD_ROW(m, TC_ROWS_LOOKUPS, t->lookup);
    t->has_lookup = false;
}

static void learn_address(tc_thread *t, uint64_t address, int32_t slot) {
    if (address && slot >= 0)
        tc_map_put(&t->address_owner, address,
                   ((uint64_t)t->task + 1) << 32 | ((uint64_t)slot + 1));
}

static int32_t slot_at(const tc_thread *t, uint64_t address) {
    return (int32_t)((uint32_t)tc_map_get(&t->address_owner, address) - 1);
}

static int32_t *slot_of(tc_waiting_fill *waiting) {
    return waiting->failed ? &waiting->failure.slot : &waiting->fill.slot;
}

/* Emits fills in order, up to the first whose slot a later record may still tell. */
static void release_fills(tc_merger *m, tc_thread *t, bool last_chance) {
    tc_waiting_fill *fills = TC_ITEMS(t->fills, tc_waiting_fill);
    size_t done = 0;
    for (; done < t->n_orphans; done++) {
        tc_waiting_fill *waiting = &fills[done];
        int32_t *slot = slot_of(waiting);
        if (*slot < 0) *slot = slot_at(t, waiting->address);
        if (*slot < 0 && !last_chance) break;
        if (*slot < 0) tc_lose(m, waiting->place, TC_LOSS_UNPLACED_FILLS, 1);
        if (waiting->failed)
            TC_ADD_ROW(m, TC_ROWS_FAILED_FILLS, waiting->failure);
        else
            TC_ADD_ROW(m, TC_ROWS_FILLS, waiting->fill);
    }
    if (done == 0) return;
    t->fills.size -= done * sizeof *fills;
    t->n_orphans -= done;
    memmove(fills, fills + done, t->fills.size);
}

void tc_orphan_fills(tc_merger *m, tc_thread *t, bool last_chance) {
    t->n_orphans = TC_COUNT(t->fills, tc_waiting_fill);
    release_fills(m, t, last_chance);
}

/* Whether a fill shows that its own snapshot was lost. A table's memory can pass to another slot,
 * but only between tasks. */
static bool belongs_elsewhere(const tc_thread *t, const tc_waiting_fill *waiting,
                              const tc_snapshots_row *snapshot) {
    uint64_t owner = tc_map_get(&t->address_owner, waiting->address);
    if (!owner) return !waiting->failed && waiting->fill.tag != snapshot->tag;
    return slot_at(t, waiting->address) != snapshot->slot &&
           (owner >> 32 == (uint64_t)t->task + 1 ||
            (!waiting->failed && waiting->fill.tag != snapshot->tag));
}

void tc_place_fills(tc_merger *m, tc_thread *t, const tc_snapshots_row *snapshot) {
    tc_waiting_fill *fills = TC_ITEMS(t->fills, tc_waiting_fill);
    size_t n = TC_COUNT(t->fills, tc_waiting_fill);
    if (n > t->n_orphans && !belongs_elsewhere(t, &fills[n - 1], snapshot)) {
        uint64_t address = fills[n - 1].address;
        learn_address(t, address, snapshot->slot);
        /* Earlier fills into another table have lost their own snapshot. */
        for (; n > t->n_orphans; n--) {
            if (address && fills[n - 1].address && fills[n - 1].address != address) break;
            *slot_of(&fills[n - 1]) = snapshot->slot;
        }
    }
    tc_orphan_fills(m, t, false);
}

static void add_fill(tc_thread *t, const tc_event *e) {
    tc_waiting_fill waiting = {.failed = e->kind == TC_FAILED_FILL, .address = t->fill_address};
    if (waiting.failed) {
        waiting.failure = e->failed_fill;
        waiting.failure.func = t->task < 0 ? -1 : t->func;
    } else {
        waiting.fill = e->fill;
    }
    *slot_of(&waiting) = -1;
    tc_vec_append(&t->fills, &waiting, sizeof waiting);
    t->fill_address = 0;
}

static void add_edge_source(tc_merger *m, tc_thread *t, const tc_edges_row *source) {
    tc_edges_row *edge = &t->edge;
    if (!t->has_edge || edge->src_func != source->src_func || edge->src_op != source->src_op ||
        edge->dst_func != source->dst_func || edge->dst_op != source->dst_op)
        return;
    edge->slot = source->slot;
    if (t->has_lookup && t->lookup.slot == source->slot) edge->cell = t->lookup.cell;
    settle_edge(m, t);
}

void tc_apply_access(tc_merger *m, tc_thread *t, const tc_event *e) {
    switch (e->kind) {
    case TC_LOOKUP:
        t->lookup = e->lookup;
        t->has_lookup = true;
        learn_address(t, e->address, e->lookup.slot);
        break;
    case TC_OUTCOME:
        if (t->has_lookup && t->lookup.cell == e->lookup.cell && e->lookup.outcome)
            t->lookup.outcome = e->lookup.outcome;
        break;
    case TC_EDGE:
        settle_edge(m, t);
        t->edge = e->edge;
        t->has_edge = true;
        break;
    case TC_EDGE_DUPLICATE: t->edge.duplicate = true; break;
    case TC_EDGE_SOURCE: add_edge_source(m, t, &e->edge); break;
    case TC_FILL_ADDRESS: t->fill_address = e->address; break;
    case TC_FILL:
    case TC_FAILED_FILL: add_fill(t, e); break;
    default: break;
    }
}
