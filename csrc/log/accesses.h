/* Completes a launch's look-ups, edges and fills with what the records after them tell. */
#pragma once
#include "log/events.h"
#include "log/output.h"

typedef struct {
    tc_output *out;
    bool has_lookup, has_edge;
    tc_lookups_row lookup;
    tc_edges_row edge;

    uint64_t fill_address;
    tc_vec fills;         /* that wait for a snapshot to tell their slot */
    size_t n_orphans;     /* the first so many have lost their snapshot */
    tc_map address_owner; /* (task + 1) << 32 | (slot + 1) */
} tc_accesses;

void tc_begin_lookup(tc_accesses *a, const tc_event *event);
/* Takes an outcome or a record about an edge. Returns false if what it is about has not come. */
bool tc_follow_lookup(tc_accesses *a, const tc_event *event);
/* Emits the look-up and the edge that were waiting for such records. */
void tc_settle_lookup(tc_accesses *a);

/* Takes a fill or a failed one. */
void tc_hold_fill(tc_accesses *a, const tc_event *event);
void tc_place_fills(tc_accesses *a, const tc_snapshots_row *snapshot);
/* The waiting fills will get no snapshot. With `last_chance`, no address will be learnt either. */
void tc_orphan_fills(tc_accesses *a, bool last_chance);

/* Emits all that still waits, and frees the memory. `a` can then be used again. */
void tc_finish_accesses(tc_accesses *a);
