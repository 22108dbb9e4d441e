/* Judges the tasks of a part: which pairs race, which are in doubt, and which follow from those. */
#include "api/analysis.h"
#include "base/support.h"
#include <stdlib.h>

/* What is known of a task so far. */
enum { SUSPECT = 1, RACES = 2, MAY_TOLERATE = 4, JUDGED = 8, HAS_CYCLE = 16, TOO_MANY_PAIRS = 32 };

typedef struct {
    const tc_part *part;
    uint8_t *marks;  /* for each task */
    uint8_t *access; /* these two are for each operand */
    bool *seeds;
    tc_status status;
} judge;

/* A search of the tasks that have all the `marks`. With `seeds`, it is one for examples. */
typedef struct {
    const tc_graph *graph;
    bool is_certain;
    uint8_t marks;
    const uint32_t *teams;
    const tc_vec *seeds;
} query;

static void mark_tasks(judge *j, const tc_vec *pairs, uint8_t mark) {
    for (size_t i = 0; i < TC_COUNT(*pairs, tc_pair); i++)
        j->marks[j->part->tasks[TC_ITEMS(*pairs, tc_pair)[i].first]] |= mark;
}

/* Whether any operand is left. */
static bool choose_operands(judge *j, query q) {
    const tc_part *p = j->part;
    const uint8_t *access = q.is_certain ? p->certain_access : p->operands->access;
    bool any = false;
    for (size_t i = 0; i < p->operands->count; i++) {
        const bool is_chosen = (j->marks[p->tasks[i]] & (q.marks | TOO_MANY_PAIRS)) == q.marks;
        j->access[i] = is_chosen ? access[i] : TC_IGNORED;
        j->seeds[i] = false;
        any |= is_chosen;
    }
    for (size_t i = 0; q.seeds && i < TC_COUNT(*q.seeds, uint32_t); i++)
        j->seeds[TC_ITEMS(*q.seeds, uint32_t)[i]] = true;
    return any;
}

static void drop_pairs(judge *j, tc_vec *pairs, uint8_t mark) {
    size_t kept = 0;
    for (size_t i = 0; i < TC_COUNT(*pairs, tc_pair); i++) {
        const tc_pair pair = TC_ITEMS(*pairs, tc_pair)[i];
        if (!(j->marks[j->part->tasks[pair.first]] & mark))
            TC_ITEMS(*pairs, tc_pair)[kept++] = pair;
    }
    pairs->size = kept * sizeof(tc_pair);
}

/* Pairs mean nothing in a task whose graph has a cycle. */
static void drop_cyclic(judge *j, const tc_vec *cycles, tc_vec *pairs) {
    const tc_part *p = j->part;
    for (size_t i = 0; i < TC_COUNT(*cycles, uint32_t); i++)
        j->marks[p->task_of_node[TC_ITEMS(*cycles, uint32_t)[i]]] |= HAS_CYCLE;
    drop_pairs(j, pairs, HAS_CYCLE);
    for (size_t task = 0; task < p->n_tasks; task++) j->marks[task] &= (uint8_t)~HAS_CYCLE;
}

/* A task's pairs follow one another. */
static void drop_if_too_many(judge *j, tc_vec *pairs) {
    const tc_part *p = j->part;
    const tc_pair *all = TC_ITEMS(*pairs, tc_pair);
    for (size_t i = p->most_pairs; i < TC_COUNT(*pairs, tc_pair); i++)
        if (p->tasks[all[i].first] == p->tasks[all[i - p->most_pairs].first])
            j->marks[p->tasks[all[i].first]] |= TOO_MANY_PAIRS;
    drop_pairs(j, pairs, TOO_MANY_PAIRS);
}

static void search(judge *j, query q, tc_vec *pairs) {
    const tc_part *p = j->part;
    pairs->size = 0;
    if (j->status != TC_OK || !choose_operands(j, q)) return;
    tc_operands operands = *p->operands;
    operands.access = j->access;
    operands.assume_overlap = !q.is_certain;
    const uint32_t *nodes = q.is_certain ? p->fullest_nodes : p->nodes;
    tc_vec cycles = {0};
    j->status = q.seeds ? tc_find_examples(&operands, p->tasks, p->steps, q.graph, nodes, p->kinds,
                                           j->seeds, pairs, &cycles)
                        : tc_find_overlaps(&operands, p->tasks, p->steps, q.graph, nodes, q.teams,
                                           p->most_pairs + 1, pairs, &cycles);
    if (j->status == TC_OK) drop_cyclic(j, &cycles, pairs);
    if (!q.seeds) drop_if_too_many(j, pairs);
    tc_vec_free(&cycles);
}

/* Instances of one scatter are no race, so no other pair may be left out for them. */
static void set_scatters_apart(judge *j, tc_vec *certain) {
    const tc_part *p = j->part;
    tc_vec scatters = {0};
    for (size_t i = 0; i < TC_COUNT(*certain, tc_pair); i++) {
        const tc_pair pair = TC_ITEMS(*certain, tc_pair)[i];
        if (p->teams[pair.first] && p->teams[pair.first] == p->teams[pair.second])
            tc_vec_append(&scatters, &pair, sizeof pair);
    }
    if (scatters.size) {
        mark_tasks(j, &scatters, MAY_TOLERATE);
        search(j, (query){p->fullest_graph, true, RACES, p->teams, NULL}, certain);
        tc_vec_append(certain, scatters.data, scatters.size);
    }
    if (scatters.failed || certain->failed) j->status = TC_NO_MEMORY;
    tc_vec_free(&scatters);
}

/* The doubts that would be left if every race were ordered. */
static void find_doubts(judge *j, const tc_vec *certain, tc_vec *doubts) {
    const tc_part *p = j->part;
    const size_t known = p->graph->n_edges, count = known + TC_COUNT(*certain, tc_pair);
    uint32_t *sources = malloc((2 * count + 1) * sizeof *sources);
    if (!sources) {
        j->status = TC_NO_MEMORY;
        return;
    }
    uint32_t *targets = sources + count;
    for (size_t i = 0; i < known; i++) {
        sources[i] = p->graph->sources[i];
        targets[i] = p->graph->targets[i];
    }
    for (size_t i = known; i < count; i++) {
        const tc_pair pair = TC_ITEMS(*certain, tc_pair)[i - known];
        sources[i] = p->nodes[pair.first];
        targets[i] = p->nodes[pair.second];
    }
    const tc_graph ordered = {p->graph->n_nodes, count, sources, targets};
    search(j, (query){&ordered, false, SUSPECT | JUDGED, NULL, NULL}, doubts);
    free(sources);
}

/* Without a race, no pair follows from one. */
static void keep_doubts(judge *j, const tc_vec *possible, tc_vec *doubts) {
    for (size_t i = 0; i < TC_COUNT(*possible, tc_pair); i++) {
        const tc_pair pair = TC_ITEMS(*possible, tc_pair)[i];
        if (j->marks[j->part->tasks[pair.first]] & JUDGED)
            tc_vec_append(doubts, &pair, sizeof pair);
    }
    if (doubts->failed) j->status = TC_NO_MEMORY;
}

static void judge_tasks(judge *j, tc_vec *possible, tc_judgement *out) {
    const tc_part *p = j->part;
    for (size_t task = 0; task < p->n_tasks; task++)
        j->marks[task] =
            (p->may_tolerate[task] ? MAY_TOLERATE : 0) | (p->is_judged[task] ? JUDGED : 0);
    tc_vec_append(possible, p->possible, p->n_possible * sizeof(tc_pair));
    if (possible->failed) j->status = TC_NO_MEMORY;
    drop_if_too_many(j, possible);
    mark_tasks(j, possible, SUSPECT);
    search(j, (query){p->fullest_graph, true, SUSPECT, NULL, NULL}, out->certain);
    if (out->certain->size) {
        mark_tasks(j, out->certain, RACES);
        set_scatters_apart(j, out->certain);
        search(j, (query){p->fullest_graph, true, RACES, NULL, out->certain}, out->examples);
        find_doubts(j, out->certain, out->doubts);
    } else {
        keep_doubts(j, possible, out->doubts);
    }
    const uint8_t tolerant = SUSPECT | JUDGED | MAY_TOLERATE;
    search(j, (query){p->graph, false, tolerant, NULL, possible}, out->doubt_examples);
}

tc_status tc_judge(const tc_part *part, tc_judgement *out) {
    const size_t count = part->operands->count + 1;
    judge j = {part, malloc(part->n_tasks + 1), malloc(count), malloc(count), TC_NO_MEMORY};
    tc_vec possible = {0};
    if (j.marks && j.access && j.seeds) {
        j.status = TC_OK;
        judge_tasks(&j, &possible, out);
        tc_vec *const lists[] = {out->certain, out->examples, out->doubts, out->doubt_examples};
        for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
            drop_pairs(&j, lists[i], TOO_MANY_PAIRS);
        for (size_t task = 0; task < part->n_tasks; task++)
            out->has_too_many_pairs[task] = j.marks[task] & TOO_MANY_PAIRS;
    }
    tc_vec_free(&possible);
    free(j.marks);
    free(j.access);
    free(j.seeds);
    return j.status;
}
