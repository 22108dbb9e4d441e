/* Most pairs share an edge. The rest are answered 64 sources at a time, by pushing bit sets through
 * just the stretch of a topological order that lies between the sources and their targets. */
#include "analysis/reach.h"
#include "base/support.h"
#include <stdlib.h>

enum { MAX_QUERIES = 1 << 20 };

static bool list_incoming(const tc_graph *graph, tc_incoming *in) {
    *in = (tc_incoming){graph, calloc((size_t)graph->n_nodes + 2, sizeof(uint32_t)),
                        calloc(graph->n_edges + 1, sizeof(uint32_t))};
    if (!in->starts || !in->edges) return false;
    for (size_t e = 0; e < graph->n_edges; e++) in->starts[graph->targets[e] + 2]++;
    for (size_t v = 0; v < graph->n_nodes; v++) in->starts[v + 2] += in->starts[v + 1];
    for (size_t e = 0; e < graph->n_edges; e++)
        in->edges[in->starts[graph->targets[e] + 1]++] = (uint32_t)e;
    return true;
}

typedef struct {
    uint32_t from, to; /* ranks */
    tc_pair pair;
} query;

/* Depth-first over predecessors, in node order, which keeps nearby functions near in rank. */
static tc_status rank_nodes(tc_reach *s, tc_vec *cycles) {
    enum { UNSEEN = -1, ON_PATH = -2 };
    const uint32_t n = s->in.graph->n_nodes;
    typedef struct {
        uint32_t node, next;
    } frame;
    frame *stack = malloc(((size_t)n + 1) * sizeof *stack);
    if (!stack) return TC_NO_MEMORY;
    memset(s->rank, 0xff, n * sizeof *s->rank);
    for (uint32_t root = 0, ranked = 0; root < n; root++) {
        if (s->rank[root] != (uint32_t)UNSEEN) continue;
        size_t depth = 1;
        stack[0] = (frame){root, s->in.starts[root]};
        while (depth) {
            frame *top = &stack[depth - 1];
            s->rank[top->node] = (uint32_t)ON_PATH;
            if (top->next == s->in.starts[top->node + 1]) {
                s->by_rank[ranked] = top->node;
                s->rank[top->node] = ranked++;
                depth--;
                continue;
            }
            uint32_t before = tc_source_at(&s->in, top->next++);
            if (s->rank[before] == (uint32_t)UNSEEN)
                stack[depth++] = (frame){before, s->in.starts[before]};
            else if (s->rank[before] == (uint32_t)ON_PATH && before != top->node)
                TC_PUSH(cycles, uint32_t, before);
        }
    }
    free(stack);
    return cycles->failed ? TC_NO_MEMORY : TC_OK;
}

static int by_source(const void *a, const void *b) {
    uint32_t x = ((const query *)a)->from, y = ((const query *)b)->from;
    return (x > y) - (x < y);
}

void tc_reach_answer(tc_reach *s) {
    query *queries = TC_ITEMS(s->queries, query);
    size_t n = TC_COUNT(s->queries, query);
    if (n) qsort(queries, n, sizeof *queries, by_source);
    for (size_t first = 0, end; first < n; first = end) {
        uint32_t low = queries[first].from, high = low, sources = 0;
        for (end = first; end < n; end++) {
            sources += end == first || queries[end].from != queries[end - 1].from;
            if (sources > 64) break;
            high = TC_MAX(high, queries[end].to);
        }
        memset(s->reached + low, 0, ((size_t)(high - low) + 1) * sizeof *s->reached);
        for (size_t i = first, bit = 0; i < end; i++) {
            bit += i > first && queries[i].from != queries[i - 1].from;
            s->reached[queries[i].from] = UINT64_C(1) << bit;
        }
        for (uint32_t rank = low; rank <= high; rank++) {
            uint32_t node = s->by_rank[rank];
            for (uint32_t e = s->in.starts[node]; e < s->in.starts[node + 1]; e++) {
                uint32_t before = s->rank[tc_source_at(&s->in, e)];
                if (before >= low) s->reached[rank] |= s->reached[before];
            }
        }
        for (size_t i = first, bit = 0; i < end; i++) {
            bit += i > first && queries[i].from != queries[i - 1].from;
            if (!(s->reached[queries[i].to] >> bit & 1))
                tc_vec_append(s->pairs, &queries[i].pair, sizeof(tc_pair));
        }
    }
    s->queries.size = 0;
}

bool tc_reach_spread(tc_reach *s, const uint32_t *sources, size_t count, uint32_t highest) {
    if (!s->sets && !(s->sets = malloc(s->in.graph->n_nodes * sizeof *s->sets))) return false;
    uint32_t lowest = highest;
    for (size_t i = 0; i < count; i++) lowest = TC_MIN(lowest, s->rank[sources[i]]);
    s->lowest = lowest;
    memset(s->sets, 0, ((size_t)(highest - lowest) + 1) * sizeof *s->sets);
    for (size_t i = 0; i < count; i++)
        if (s->rank[sources[i]] <= highest)
            s->sets[s->rank[sources[i]] - lowest].words[i / 64] |= UINT64_C(1) << i % 64;
    for (uint32_t rank = lowest; rank <= highest; rank++) {
        const uint32_t node = s->by_rank[rank];
        tc_source_set own = s->sets[rank - lowest];
        for (uint32_t e = s->in.starts[node]; e < s->in.starts[node + 1]; e++) {
            const uint32_t before = s->rank[tc_source_at(&s->in, e)];
            if (before < lowest || before >= rank) continue;
            for (int i = 0; i < TC_SET_WORDS; i++)
                own.words[i] |= s->sets[before - lowest].words[i];
        }
        s->sets[rank - lowest] = own;
    }
    return true;
}

tc_status tc_reach_begin(tc_reach *s, const tc_graph *graph, tc_vec *pairs, tc_vec *cycles) {
    size_t n = (size_t)graph->n_nodes + 1;
    *s = (tc_reach){.pairs = pairs,
                    .rank = calloc(n, sizeof(uint32_t)),
                    .by_rank = calloc(n, sizeof(uint32_t)),
                    .feeds = calloc(n, sizeof(uint32_t)),
                    .reached = calloc(n, sizeof(uint64_t))};
    bool ready = list_incoming(graph, &s->in) && s->rank && s->by_rank && s->feeds && s->reached;
    return ready ? rank_nodes(s, cycles) : TC_NO_MEMORY;
}

bool tc_reach_has_edge(tc_reach *s, uint32_t from, uint32_t to) {
    if (s->marked != to + 1) {
        s->marked = to + 1;
        for (uint32_t e = s->in.starts[to]; e < s->in.starts[to + 1]; e++)
            s->feeds[tc_source_at(&s->in, e)] = s->marked;
    }
    return s->feeds[from] == s->marked;
}

uint32_t tc_reach_busiest_before(const tc_reach *s, uint32_t node) {
    uint32_t busiest = node, most = 0;
    for (uint32_t e = s->in.starts[node]; e < s->in.starts[node + 1]; e++) {
        const uint32_t before = tc_source_at(&s->in, e);
        const uint32_t count = s->in.starts[before + 1] - s->in.starts[before];
        if (count > most) {
            busiest = before;
            most = count;
        }
    }
    return busiest;
}

void tc_reach_require(tc_reach *s, uint32_t from, uint32_t to, tc_pair pair) {
    if (tc_reach_has_edge(s, from, to)) return;
    if (s->rank[from] > s->rank[to])
        tc_vec_append(s->pairs, &pair, sizeof pair);
    else
        TC_PUSH(&s->queries, query, s->rank[from], s->rank[to], pair);
    if (TC_COUNT(s->queries, query) >= MAX_QUERIES) tc_reach_answer(s);
}

tc_status tc_reach_end(tc_reach *s, tc_status status) {
    if (status == TC_OK) tc_reach_answer(s);
    if (s->pairs->failed || s->queries.failed) status = TC_NO_MEMORY;
    tc_vec_free(&s->queries);
    void *arrays[] = {s->in.starts, s->in.edges, s->rank, s->by_rank,
                      s->feeds,     s->reached,  s->sets};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) free(arrays[i]);
    return status;
}

tc_status tc_shortest_path(const tc_graph *graph, uint32_t from, uint32_t to, tc_vec *edges) {
    tc_incoming in;
    size_t n = (size_t)graph->n_nodes + 1, head = 0, tail = 0;
    /* Searching backwards from `to`, `leaves_by` is one more than the edge that leads towards it.
     */
    uint32_t *queue = calloc(n, sizeof *queue), *leaves_by = calloc(n, sizeof *leaves_by);
    bool ready = list_incoming(graph, &in) && queue && leaves_by;
    if (ready) {
        for (queue[tail++] = to; head < tail; head++)
            for (uint32_t e = in.starts[queue[head]]; e < in.starts[queue[head] + 1]; e++) {
                uint32_t before = tc_source_at(&in, e);
                if (leaves_by[before] || before == to) continue;
                leaves_by[before] = in.edges[e] + 1;
                queue[tail++] = before;
            }
        for (uint32_t node = from; leaves_by[node]; node = graph->targets[leaves_by[node] - 1])
            TC_PUSH(edges, uint32_t, leaves_by[node] - 1);
    }
    free(in.starts);
    free(in.edges);
    free(queue);
    free(leaves_by);
    return ready && !edges->failed ? TC_OK : TC_NO_MEMORY;
}
