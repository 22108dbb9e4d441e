/* The merger's state, shared by its parts: merger.c takes chunks, joining.c joins segments,
 * control.c follows launches and tasks, and accesses.c completes look-ups, edges and fills. */
#pragma once
#include "events.h"

/* A long message whose segments are still arriving. */
typedef struct {
    bool open, headless;
    uint32_t last, total; /* kept after it closes, to tell a repeat of its last segment */
    int64_t lost, seen;
    int32_t last_file;
    tc_place place;
    tc_vec text;
} tc_joining;

typedef struct {
    bool failed;
    uint64_t address;
    union {
        tc_place place;
        tc_fills_row fill;
        tc_failed_fills_row failure;
    };
} tc_waiting_fill;

/* One thread of one process. Keeping all state here is what keeps processes apart. */
typedef struct {
    uint64_t id;
    tc_joining joining;

    enum { TC_BEFORE_LAUNCH, TC_IN_LAUNCH, TC_AFTER_LAUNCH } phase;
    int32_t launch, task, func;
    int32_t last_task; /* the latest that the launch has named, or -1 */
    bool submitted;    /* `last_task` was */
    bool adrift;       /* records are missing, and that loss is already counted */
    bool may_skip_task;
    bool listing_after;
    tc_map named_keys, table_sizes;

    bool has_lookup, has_edge;
    tc_lookups_row lookup;
    tc_edges_row edge;

    uint64_t fill_address;
    tc_vec fills;         /* tc_waiting_fill */
    size_t n_orphans;     /* the first so many have lost their snapshot */
    tc_map address_owner; /* (task + 1) << 32 | (slot + 1) */
} tc_thread;

typedef struct {
    const tc_chunk *chunk;
    size_t first_cell, n_cells, first_op, n_ops;
    int32_t snapshot;
} tc_snapshot_source;

struct tc_merger {
    tc_merged out;
    tc_vec threads; /* tc_thread */
    tc_map thread_numbers;
    tc_chunk *joined; /* what the messages joined here hold */
    tc_vec sources;   /* tc_snapshot_source */
    int32_t file, n_launches, n_snapshots, n_flat_snapshots;
    int64_t lines; /* in this file, before the current chunk */
    bool has_unnumbered_launch, failed;
};

#define TC_ADD_ROW(m, kind, row) tc_vec_append(&(m)->out.rows[kind], &(row), sizeof(row))

TC_INLINE tc_place tc_place_in(const tc_thread *t, tc_place at) {
    return (tc_place){t->launch, t->task, at.file, at.line};
}

void tc_lose(tc_merger *m, tc_place place, tc_loss reason, int64_t count);

void tc_join_segment(tc_merger *m, tc_thread *t, const tc_chunk *chunk, const tc_event *event);
void tc_end_joining(tc_merger *m, tc_thread *t);

/* Turns an event, whose place has its file and line, into rows. */
void tc_apply(tc_merger *m, tc_thread *t, const tc_chunk *chunk, tc_event *event);
void tc_end_launch(tc_merger *m, tc_thread *t);

void tc_apply_access(tc_merger *m, tc_thread *t, const tc_event *event);
/* Emits the look-up and the edge that were waiting for their follow-up records. */
void tc_settle_lookup(tc_merger *m, tc_thread *t);
void tc_place_fills(tc_merger *m, tc_thread *t, const tc_snapshots_row *snapshot);
/* The waiting fills will get no snapshot. With `last_chance`, no address will be learnt either. */
void tc_orphan_fills(tc_merger *m, tc_thread *t, bool last_chance);
