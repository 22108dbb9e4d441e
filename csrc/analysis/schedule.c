/* The longest paths of a graph, and the edges that it would not miss. */
#include "analysis/reach.h"
#include "base/support.h"
#include <stdlib.h>

static void find_depths(const tc_reach *s, const uint8_t *weights, int64_t *depths,
                        int64_t *arrivals) {
    for (uint32_t rank = 0; rank < s->in.graph->n_nodes; rank++) {
        uint32_t node = s->by_rank[rank];
        int64_t deepest = 0;
        arrivals[node] = -1;
        for (uint32_t e = s->in.starts[node]; e < s->in.starts[node + 1]; e++) {
            uint32_t before = tc_source_at(&s->in, e);
            if (s->rank[before] >= rank || depths[before] <= deepest) continue;
            deepest = depths[before];
            arrivals[node] = s->in.edges[e];
        }
        depths[node] = deepest + weights[node];
    }
}

/* For the edges that leave the 64 ranks from `low` on, of which none goes beyond `high`. Each node
 * gets a bit for each of those ranks that a path leads from. */
static void mark_implied(tc_reach *s, uint32_t low, uint32_t high, bool *implied) {
    for (uint32_t rank = low; rank <= high; rank++) {
        uint32_t node = s->by_rank[rank];
        uint64_t indirect = 0, direct = 0;
        for (uint32_t e = s->in.starts[node]; e < s->in.starts[node + 1]; e++) {
            uint32_t before = s->rank[tc_source_at(&s->in, e)];
            if (before < low || before >= rank) continue;
            indirect |= s->reached[before];
            if (before - low < 64) direct |= UINT64_C(1) << (before - low);
        }
        s->reached[rank] = indirect | direct;
        if (!(indirect & direct)) continue;
        for (uint32_t e = s->in.starts[node]; e < s->in.starts[node + 1]; e++) {
            uint32_t bit = s->rank[tc_source_at(&s->in, e)] - low;
            if (bit < 64) implied[s->in.edges[e]] = indirect >> bit & 1;
        }
    }
}

static tc_status find_implied(tc_reach *s, bool *implied) {
    const tc_graph *graph = s->in.graph;
    size_t n_blocks = ((size_t)graph->n_nodes + 63) / 64;
    uint32_t *farthest = calloc(n_blocks + 1, sizeof *farthest);
    if (!farthest) return TC_NO_MEMORY;
    for (size_t e = 0; e < graph->n_edges; e++) {
        uint32_t *high = &farthest[s->rank[graph->sources[e]] / 64];
        *high = TC_MAX(*high, s->rank[graph->targets[e]]);
        implied[e] = false;
    }
    for (size_t block = 0; block < n_blocks; block++)
        mark_implied(s, (uint32_t)(64 * block), farthest[block], implied);
    free(farthest);
    return TC_OK;
}

tc_status tc_measure_graph(const tc_graph *graph, const uint8_t *weights, int64_t *depths,
                           int64_t *arrivals, bool *implied, tc_vec *cycles) {
    tc_reach s;
    tc_vec no_pairs = {0};
    tc_status status = tc_reach_begin(&s, graph, &no_pairs, cycles);
    if (status == TC_OK) find_depths(&s, weights, depths, arrivals);
    if (status == TC_OK && implied) status = find_implied(&s, implied);
    return tc_reach_end(&s, status);
}
