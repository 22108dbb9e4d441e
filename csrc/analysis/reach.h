/* Tells whether a path leads from one node to another, for many pairs at once. */
#pragma once
#include "api/analysis.h"

/* For each node, the indices of the edges that end in it. */
typedef struct {
    const tc_graph *graph;
    uint32_t *starts, *edges;
} tc_incoming;

static inline uint32_t tc_source_at(const tc_incoming *in, uint32_t position) {
    return in->graph->sources[in->edges[position]];
}

typedef struct {
    tc_incoming in;
    uint32_t *rank, *by_rank;
    uint32_t *feeds; /* one more than the latest target whose predecessors were marked */
    uint32_t marked; /* that value */
    uint64_t *reached;
    tc_vec queries, *pairs;
} tc_reach;

/* `cycles` gets a uint32_t node of each cycle. Call `tc_reach_end` whatever this returns. */
tc_status tc_reach_begin(tc_reach *reach, const tc_graph *graph, tc_vec *pairs, tc_vec *cycles);
/* Unless a path leads from `from` to `to`, `pair` is among the pairs by the end. */
void tc_reach_require(tc_reach *reach, uint32_t from, uint32_t to, tc_pair pair);
/* Answers what is open, frees the memory, and passes a bad `status` on. */
tc_status tc_reach_end(tc_reach *reach, tc_status status);
