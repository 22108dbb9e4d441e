/* Replay of fills, order in a task's graph, and overlaps of operands. */
#pragma once
#include "trace.h"

typedef struct {
    const char *values;
    size_t width; /* 1, 2, 4 or 8 */
} tc_key_column;

/* Gives equal rows one number, counting from 0 in the order in which they first appear. `firsts`
 * gets each number's first row, as an int64_t. */
tc_status tc_number_rows(const tc_key_column *columns, size_t n_columns, size_t n_rows,
                         int64_t *numbers, tc_vec *firsts);

/* Finds the place of each value among the `sorted`, or returns false. It is fastest where values
 * are near the one before. */
bool tc_find_places(const int64_t *sorted, size_t n_sorted, const int64_t *values, size_t count,
                    uint32_t *places);

/* The tables of one launch, rebuilt from its records. A cell costs memory only once a record
 * names it, and is either known or not: nothing is assumed about how the launch began. */
typedef struct tc_replay tc_replay;

typedef enum {
    TC_STEP_LOSS, /* records are missing here */
    /* A break in the numbering shows only at a later record, so that loss may lie anywhere since
     * the last boundary. */
    TC_STEP_LATE_LOSS,
    TC_STEP_BOUNDARY,    /* a function begins, or a task is submitted */
    TC_STEP_TASK_BEGINS, /* a boundary too */
    TC_STEP_FILL,
    TC_STEP_SHOW /* a snapshot */
} tc_step_kind;

typedef struct {
    uint8_t kind, type, index;
    int32_t launch, slot, cell;
    uint32_t tag;
    int32_t func, op;
    int64_t first_cell, n_cells, first_op, n_ops; /* a snapshot's rows in the columns */
} tc_step;

/* A cell in which step `step` disagrees with the steps before it. */
typedef struct {
    int64_t step;
    int32_t cell;
    uint64_t replayed, shown;
    bool may_be_loss; /* fills that the log has lost could have led to it */
} tc_contradiction;

typedef struct {
    tc_cell_layout layout; /* the smallest that holds the slot's lists */
    int64_t n_cells;       /* one more than the highest cell named */
    /* Cells that were shown before anything touched them, by what they held. */
    int64_t began_unset, began_all_ones, began_otherwise;
    bool has_loss;
} tc_replay_summary;

tc_replay *tc_replay_new(void);
void tc_replay_free(tc_replay *replay);
/* Applies the first `n_wanted` steps; the rest only tell of losses. Steps are sorted by launch and
 * then in log order, and each launch starts afresh. */
tc_status tc_replay_run(tc_replay *replay, const tc_step *steps, size_t n_steps, size_t n_wanted,
                        const tc_cell_columns *cells, const tc_op_columns *ops,
                        tc_vec *contradictions);
void tc_replay_summarise(const tc_replay *replay, int32_t slot, tc_replay_summary *summary);
/* Sets `known[i]` for each cell below `n_cells` that a record names. */
void tc_replay_known(const tc_replay *replay, int32_t slot, size_t n_cells, bool *known);
/* Writes the known cells from `first` on over `words`, which hold what the launch began with. */
tc_status tc_replay_export(const tc_replay *replay, int32_t slot, const tc_cell_layout *layout,
                           size_t first, size_t n_cells, uint64_t *words, tc_error *error);

typedef struct {
    uint32_t n_nodes;
    size_t n_edges;
    const uint32_t *sources, *targets;
} tc_graph;

/* Sorted by `group`, which stands for one cell under one tag, and then by function. */
typedef struct {
    uint32_t group, func, node;
    uint8_t type;
} tc_access;

typedef struct {
    uint32_t first, second; /* indices of accesses */
} tc_pair;

/* Appends conflicting accesses that no path orders. Pairs that follow from others are left out,
 * but every group that has an unordered pair gets at least one. `cycles` gets a uint32_t node of
 * each cycle; pairs in a part of the graph that has one mean nothing. */
tc_status tc_find_unordered(const tc_graph *graph, const tc_access *accesses, size_t n_accesses,
                            tc_vec *pairs, tc_vec *cycles);
/* Appends the edges of a shortest path as uint32_t indices, in order; none if there is none. */
tc_status tc_shortest_path(const tc_graph *graph, uint32_t from, uint32_t to, tc_vec *edges);
/* For each node, `depths` gets the greatest sum of `weights` on a path that ends in it, and
 * `arrivals` the last edge of one such path, or -1. `implied`, unless it is NULL, marks each edge
 * whose ends a longer path joins; no edge may then be given twice. `cycles` is as in
 * `tc_find_unordered`. */
tc_status tc_measure_graph(const tc_graph *graph, const uint8_t *weights, int64_t *depths,
                           int64_t *arrivals, bool *implied, tc_vec *cycles);

enum { TC_BOX_AXES = 6 };

/* The bits of an operand's `access`. */
enum { TC_WRITES = 1, TC_ATOMIC = 2, TC_IGNORED = 4 };

/* Columns. An operand has `rank` axes from `first_axis` on, and with none it may be anywhere in its
 * tensor. A `base` below 0 names a buffer that shares memory with no other. A `size` of 0 or less
 * is not known. */
typedef struct {
    size_t count;
    const int64_t *base, *size, *first_axis;
    const uint8_t *rank, *access;
    const uint8_t *bits;  /* of an element; with 0, they follow from the size */
    const bool *anywhere; /* whether the whole tensor counts, whatever the box is */
    const int64_t *offset, *valid, *raw;
    /* Whether operands overlap that would with some widths of element, where those are unknown. */
    bool assume_overlap;
} tc_operands;

/* For each operand, the bits of its elements if its size allows only one width, and else 0. A size
 * includes padding. */
void tc_element_bits(const tc_operands *operands, uint8_t *bits);

/* Appends pairs of operands of one group and different steps that conflict, share a byte, and have
 * no path between their nodes. Operands are sorted by group and then by step. Pairs that follow
 * from others are left out. Operands with one number above 0 in `teams`, which may be NULL, do not
 * conflict with each other. A group's search ends at `limit` pairs, which may then be any of its
 * pairs. `cycles` is as in `tc_find_unordered`. */
tc_status tc_find_overlaps(const tc_operands *operands, const int64_t *groups, const int64_t *steps,
                           const tc_graph *graph, const uint32_t *nodes, const uint32_t *teams,
                           size_t limit, tc_vec *pairs, tc_vec *cycles);
/* The same without teams. It appends the earliest pair for each two `kinds` that have one, whether
 * or not it follows from others. Only an operand whose box lies in that of one of the `seeds` is
 * the first of a pair: any pair that follows from others begins so, if their operands are the
 * seeds. */
tc_status tc_find_examples(const tc_operands *operands, const int64_t *groups, const int64_t *steps,
                           const tc_graph *graph, const uint32_t *nodes, const uint32_t *kinds,
                           const bool *seeds, tc_vec *pairs, tc_vec *cycles);

/* The same without seeds. `counts` gets an int64_t for each example: the pairs of its two kinds,
 * of which none is left out. `involved` gets a mark for each operand of any pair. `kinds` may be
 * NULL. */
tc_status tc_count_overlaps(const tc_operands *operands, const int64_t *groups,
                            const int64_t *steps, const tc_graph *graph, const uint32_t *nodes,
                            const uint32_t *kinds, tc_vec *pairs, tc_vec *counts, bool *involved,
                            tc_vec *cycles);

/* Whole tasks, and what is known of their operands. Those have the access with which no conflict is
 * missed, and `certain_access` is that with which each conflict is certain. `fullest_graph` has all
 * edges that a cut task graph may lack, and the same nodes as `graph`. */
typedef struct {
    const tc_operands *operands;
    const uint8_t *certain_access;
    const int64_t *tasks, *steps;
    const uint32_t *nodes, *fullest_nodes;
    const uint32_t *kinds, *teams;
    const tc_graph *graph, *fullest_graph;
    const int64_t *task_of_node;
    size_t n_tasks;
    /* For each task. Only one that is judged has all its operands, and so can have doubts. Where a
     * pair may be tolerated later, the doubts that follow from it get examples too. */
    const bool *is_judged, *may_tolerate;
    size_t most_pairs; /* that are listed of one task */
    /* What `tc_find_overlaps` has found with `operands`. */
    const tc_pair *possible;
    size_t n_possible;
} tc_part;

/* Pairs of operands. The examples have one for each two kinds, and take in the pairs that follow
 * from others. There are none of a task that `has_too_many_pairs`. */
typedef struct {
    tc_vec *certain, *examples, *doubts, *doubt_examples;
    bool *has_too_many_pairs;
} tc_judgement;

tc_status tc_judge(const tc_part *part, tc_judgement *judgement);

/* As `tc_find_overlaps`, where nothing orders the steps. No pair is left out below the limit. */
tc_status tc_find_concurrent(const tc_operands *operands, const int64_t *groups,
                             const int64_t *steps, size_t limit, tc_vec *pairs);
/* Sets `shares[i]` if the operands of pair i share a byte. `bounds` then has, for each of the
 * first's TC_BOX_AXES, the start and the end of a box around what they share. */
void tc_shared_boxes(const tc_operands *operands, const tc_pair *pairs, size_t n_pairs,
                     bool *shares, int64_t *bounds);

enum { TC_BOX_SUMS = 64 };

/* Columns that say which operation each operand is of. `task` is an index into `task_numbers` and
 * `launches`. */
typedef struct {
    const int64_t *task, *task_numbers, *launches;
    const int32_t *func, *op;
    const bool *has_box;
} tc_operand_owners;

/* Adds a checksum of each box, which is free of addresses, to one of its launch's TC_BOX_SUMS. Sums
 * are exact. One for which an operand has no box is not a number. */
void tc_sum_boxes(const tc_operands *operands, const tc_operand_owners *owners, double *sums);

/* Operands as their source lists them, each operation's together. Each owns `rank` axes in turn. */
typedef struct {
    size_t count;
    const int64_t *node;
    const bool *write;
    const uint8_t *rank;
    const int64_t *offset, *valid, *raw;
} tc_listed_operands;

/* Columns. `operation` counts them from 0, and `position` is among its inputs or its outputs. */
typedef struct {
    int64_t *first_axis, *operation, *position;
    bool *is_empty, *is_outside;
} tc_operand_places;

/* Returns the number of operations, and `first_rows` gets the first operand of each. */
size_t tc_place_operands(const tc_listed_operands *operands, const tc_operand_places *places,
                         int64_t *first_rows);

/* The bits that say what an operand's box means. With TOUCHES alone, the box is exact. */
typedef enum {
    TC_MEANING_TOUCHES = 1,
    /* With one of these two, it touches only some part of its bound, and no file says which. */
    TC_MEANING_BY_DATA = 2,
    TC_MEANING_BY_COMPILER = 4,
    TC_MEANING_ANYWHERE = 8, /* the bound is its whole tensor, and not its box */
    TC_MEANING_SCATTER = 16, /* its instances normally pick different places */
    TC_MEANING_SHARED = 32,  /* it is in memory that other ranks use too */
    TC_MEANING_ATOMIC = 64,
    TC_MEANING_MAY_BE_ATOMIC = 128,
    TC_MEANING_MAY_BE_UNWRITTEN = 256, /* a read that does no harm if nothing wrote its box */
    TC_MEANING_UNPROVEN = 512,         /* only the log tells of it */
    TC_MEANING_MAY_BE_HUB = 1024,
    TC_MEANING_NO_NUMBERS = 2048,   /* the log has no box for it */
    TC_MEANING_FOLLOWS_WRITE = 4096 /* a read of what its own operation has written first */
} tc_meaning;

/* Columns. Each operation's operands are together. The atomic bits count only for writes. */
typedef struct {
    size_t count;
    const int64_t *operation, *base;
    const bool *write, *is_placed, *has_box, *is_empty;
    const uint16_t *meaning;
} tc_described_operands;

/* Columns. `meaning` is the given one with what the operand's logged numbers add. With the
 * `possible` access no conflict is missed, and with the `certain` one each conflict is real. */
typedef struct {
    uint16_t *meaning;
    uint8_t *possible, *certain;
    bool *anywhere;
} tc_operand_accesses;

tc_status tc_assign_accesses(const tc_described_operands *operands,
                             const tc_operand_accesses *accesses);
