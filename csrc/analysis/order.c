/* Finds conflicting accesses that a task's graph does not order.
 *
 * Each access is paired only with those that nothing later has replaced. Most such pairs share an
 * edge. The rest are answered 64 sources at a time, by pushing bit sets through just the stretch
 * of a topological order that lies between the sources and their targets. */
#include "api/analysis.h"
#include "codec/cell.h"
#include <stdlib.h>

enum { MAX_QUERIES = 1 << 20 };

/* For each node, the indices of the edges that end in it. */
typedef struct {
    const tc_graph *graph;
    uint32_t *starts, *edges;
} incoming;

static bool list_incoming(const tc_graph *graph, incoming *in) {
    *in = (incoming){graph, calloc((size_t)graph->n_nodes + 2, sizeof(uint32_t)),
                     calloc(graph->n_edges + 1, sizeof(uint32_t))};
    if (!in->starts || !in->edges) return false;
    for (size_t e = 0; e < graph->n_edges; e++) in->starts[graph->targets[e] + 2]++;
    for (size_t v = 0; v < graph->n_nodes; v++) in->starts[v + 2] += in->starts[v + 1];
    for (size_t e = 0; e < graph->n_edges; e++)
        in->edges[in->starts[graph->targets[e] + 1]++] = (uint32_t)e;
    return true;
}

static uint32_t source_at(const incoming *in, uint32_t position) {
    return in->graph->sources[in->edges[position]];
}

typedef struct {
    uint32_t from, to; /* ranks */
    tc_pair pair;
} query;

typedef struct {
    incoming in;
    const tc_access *accesses;
    uint32_t *rank, *by_rank;
    uint32_t *feeds; /* one more than the latest target whose predecessors were marked */
    uint64_t *reached;
    tc_vec waiting[TC_TYPES]; /* the accesses that a later one of each type is checked against */
    uint8_t last_types;       /* a bit for each type that the previous function had */
    tc_vec queries, *pairs;
} search;

/* Depth-first over predecessors, in node order, which keeps nearby functions near in rank. */
static tc_status rank_nodes(search *s, tc_vec *cycles) {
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
            uint32_t before = source_at(&s->in, top->next++);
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

static void answer_queries(search *s) {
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
                uint32_t before = s->rank[source_at(&s->in, e)];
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

static uint8_t conflicts_of(uint32_t type) {
    return type == TC_NW ? 7 : (uint8_t)(7 & ~(1u << type));
}

/* Pairs access `second` with each access that waits for its type. */
static void check_access(search *s, uint32_t second) {
    const tc_access *access = &s->accesses[second];
    const tc_vec *waiting = &s->waiting[access->type];
    uint32_t node = access->node;
    if (!waiting->size) return;
    for (uint32_t e = s->in.starts[node]; e < s->in.starts[node + 1]; e++)
        s->feeds[source_at(&s->in, e)] = node + 1;
    for (size_t i = 0; i < TC_COUNT(*waiting, uint32_t); i++) {
        uint32_t first = TC_ITEMS(*waiting, uint32_t)[i], before = s->accesses[first].node;
        if (s->feeds[before] == node + 1) continue;
        if (s->rank[before] > s->rank[node])
            TC_PUSH(s->pairs, tc_pair, first, second);
        else
            TC_PUSH(&s->queries, query, s->rank[before], s->rank[node], {first, second});
    }
    if (TC_COUNT(s->queries, query) >= MAX_QUERIES) answer_queries(s);
}

/* An access now follows every older one that it conflicts with. So whatever conflicts with it
 * needs a check against it alone, and none against those. */
static void retire_covered(search *s, uint8_t types) {
    uint8_t covered[TC_TYPES] = {0};
    for (uint32_t older = 0; older < TC_TYPES; older++)
        for (uint32_t type = 0; type < TC_TYPES; type++)
            if (types >> type & 1 && tc_conflict(older, type)) covered[older] |= conflicts_of(type);
    for (uint32_t type = 0; type < TC_TYPES; type++) {
        uint32_t *items = TC_ITEMS(s->waiting[type], uint32_t);
        size_t kept = 0;
        for (size_t i = 0; i < TC_COUNT(s->waiting[type], uint32_t); i++)
            if (!(covered[s->accesses[items[i]].type] >> type & 1)) items[kept++] = items[i];
        s->waiting[type].size = kept * sizeof *items;
    }
}

static void check_function(search *s, uint32_t first, uint32_t end) {
    uint8_t types = 0;
    for (uint32_t i = first; i < end; i++) {
        check_access(s, i);
        types |= 1u << s->accesses[i].type;
    }
    /* One more reader, or atomic writer, covers nothing that the one before did not. */
    bool joins_group = types == s->last_types && (types == 1 << TC_RD || types == 1 << TC_AW);
    if (!joins_group) retire_covered(s, types);
    s->last_types = types;
    for (uint32_t i = first; i < end; i++)
        for (uint32_t type = 0; type < TC_TYPES; type++)
            if (tc_conflict(s->accesses[i].type, type)) TC_PUSH(&s->waiting[type], uint32_t, i);
}

tc_status tc_find_unordered(const tc_graph *graph, const tc_access *accesses, size_t n_accesses,
                            tc_vec *pairs, tc_vec *cycles) {
    size_t n = (size_t)graph->n_nodes + 1;
    search s = {.accesses = accesses,
                .pairs = pairs,
                .rank = calloc(n, sizeof(uint32_t)),
                .by_rank = calloc(n, sizeof(uint32_t)),
                .feeds = calloc(n, sizeof(uint32_t)),
                .reached = calloc(n, sizeof(uint64_t))};
    bool ready = list_incoming(graph, &s.in) && s.rank && s.by_rank && s.feeds && s.reached;
    tc_status status = ready ? rank_nodes(&s, cycles) : TC_NO_MEMORY;
    for (uint32_t first = 0, end; status == TC_OK && first < n_accesses; first = end) {
        const tc_access *head = &accesses[first];
        if (first && head[-1].group != head->group)
            for (int type = 0; type < TC_TYPES; type++) s.waiting[type].size = 0;
        for (end = first; end < n_accesses && accesses[end].group == head->group &&
                          accesses[end].func == head->func;
             end++) {
        }
        check_function(&s, first, end);
    }
    if (status == TC_OK) answer_queries(&s);
    bool failed = pairs->failed || s.queries.failed;
    for (int type = 0; type < TC_TYPES; type++) {
        failed |= s.waiting[type].failed;
        tc_vec_free(&s.waiting[type]);
    }
    tc_vec_free(&s.queries);
    void *arrays[] = {s.in.starts, s.in.edges, s.rank, s.by_rank, s.feeds, s.reached};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) free(arrays[i]);
    return failed ? TC_NO_MEMORY : status;
}

tc_status tc_shortest_path(const tc_graph *graph, uint32_t from, uint32_t to, tc_vec *edges) {
    incoming in;
    size_t n = (size_t)graph->n_nodes + 1, head = 0, tail = 0;
    /* Searching backwards from `to`, `leaves_by` is one more than the edge that leads towards it.
     */
    uint32_t *queue = calloc(n, sizeof *queue), *leaves_by = calloc(n, sizeof *leaves_by);
    bool ready = list_incoming(graph, &in) && queue && leaves_by;
    if (ready) {
        for (queue[tail++] = to; head < tail; head++)
            for (uint32_t e = in.starts[queue[head]]; e < in.starts[queue[head] + 1]; e++) {
                uint32_t before = source_at(&in, e);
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
