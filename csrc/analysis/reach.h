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

enum { TC_SET_WORDS = 8, TC_SET_SOURCES = 64 * TC_SET_WORDS };

typedef struct {
    uint64_t words[TC_SET_WORDS];
} tc_source_set;

typedef struct {
    tc_incoming in;
    uint32_t *rank, *by_rank;
    uint32_t *feeds; /* one more than the latest target whose predecessors were marked */
    uint32_t marked; /* that value */
    uint64_t *reached;
    tc_source_set *sets; /* by rank, from `lowest` on; made on first use */
    uint32_t lowest;
    tc_vec queries, *pairs;
} tc_reach;

/* `cycles` gets a uint32_t node of each cycle. Call `tc_reach_end` whatever this returns. */
tc_status tc_reach_begin(tc_reach *reach, const tc_graph *graph, tc_vec *pairs, tc_vec *cycles);
/* Fastest if `to` is the same as in the call before. */
bool tc_reach_has_edge(tc_reach *reach, uint32_t from, uint32_t to);
/* The predecessor that has the most predecessors, or else the node itself. */
uint32_t tc_reach_busiest_before(const tc_reach *reach, uint32_t node);
/* Unless a path leads from `from` to `to`, `pair` is among the pairs by the end. */
void tc_reach_require(tc_reach *reach, uint32_t from, uint32_t to, tc_pair pair);
void tc_reach_answer(tc_reach *reach);
/* Follows up to TC_SET_SOURCES nodes at once, to all nodes up to the rank `highest`. For each of
 * those, `tc_reach_sources` then tells which lead to it. False without memory. */
bool tc_reach_spread(tc_reach *reach, const uint32_t *sources, size_t count, uint32_t highest);

static inline tc_source_set tc_reach_sources(const tc_reach *reach, uint32_t node) {
    const uint32_t rank = reach->rank[node];
    return rank < reach->lowest ? (tc_source_set){{0}} : reach->sets[rank - reach->lowest];
}

/* Answers what is open, frees the memory, and passes a bad `status` on. */
tc_status tc_reach_end(tc_reach *reach, tc_status status);
