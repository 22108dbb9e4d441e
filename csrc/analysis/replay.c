/* Applies fills to tables, and compares the result with the cells that snapshots show. */
#include "api/analysis.h"
#include "codec/cell.h"
#include <stdlib.h>

typedef struct {
    uint64_t key, meta;
    uint64_t known_in; /* the era in which `meta` and the lists were right; 0 for never */
    tc_vec lists[TC_TYPES];
    enum { TOUCHED, BEGAN_UNSET, BEGAN_ALL_ONES, BEGAN_OTHERWISE } origin;
} cell_state;

struct tc_replay {
    tc_vec cells;
    tc_map numbers;
    uint64_t era; /* each loss in the log begins a new one */
    int32_t launch;
    /* Each task has its own tags. So if the task began after the last loss, no missing fill can
     * have borne them. */
    bool tags_are_new;
    bool failed;
};

tc_replay *tc_replay_new(void) {
    tc_replay *r = calloc(1, sizeof *r);
    if (r) r->era = 1;
    return r;
}

static void drop_cells(tc_replay *r) {
    for (size_t i = 0; i < TC_COUNT(r->cells, cell_state); i++)
        for (int type = 0; type < TC_TYPES; type++)
            tc_vec_free(&TC_ITEMS(r->cells, cell_state)[i].lists[type]);
    tc_vec_free(&r->cells);
    tc_map_free(&r->numbers);
    r->era = 1;
    r->tags_are_new = false;
}

void tc_replay_free(tc_replay *r) {
    drop_cells(r);
    free(r);
}

static uint64_t key_of(int32_t slot, size_t cell) {
    return (uint64_t)(uint32_t)slot << 32 | cell;
}

static cell_state *find(const tc_replay *r, uint64_t key) {
    uint64_t number = tc_map_get(&r->numbers, key);
    return number ? TC_ITEMS(r->cells, cell_state) + number - 1 : NULL;
}

static cell_state *add(tc_replay *r, uint64_t key) {
    TC_PUSH(&r->cells, cell_state, .key = key);
    if (!r->cells.failed) tc_map_put(&r->numbers, key, TC_COUNT(r->cells, cell_state));
    r->failed |= r->cells.failed || r->numbers.failed;
    return r->failed ? NULL : find(r, key);
}

static void store(tc_replay *r, tc_vec *list, size_t index, uint64_t word) {
    while (TC_COUNT(*list, uint64_t) <= index && !list->failed) TC_PUSH(list, uint64_t, TC_UNSET);
    if (list->failed)
        r->failed = true;
    else
        TC_ITEMS(*list, uint64_t)[index] = word;
}

/* Returns false if the fill's position in its list is not the one that the replay gives. */
static bool fill(tc_replay *r, cell_state *cell, const tc_step *step) {
    if (cell->known_in != r->era) {
        if (!r->tags_are_new) return true;
        cell->meta = TC_UNSET | (uint64_t)~step->tag << 32;
    }
    uint64_t meta = cell->meta;
    bool agrees = step->type < TC_TYPES &&
                  tc_fill_meta(&meta, step->type, step->tag, 255) == step->index + 1u;
    cell->known_in = agrees ? r->era : 0;
    if (!agrees) return step->type >= TC_TYPES;
    cell->meta = meta;
    uint32_t id = (uint32_t)step->func << TC_OP_BITS | (uint32_t)step->op;
    store(r, &cell->lists[step->type], step->index, (uint64_t)step->tag << 32 | id);
    return true;
}

static uint32_t id_at(const tc_op_columns *ops, size_t i) {
    return (uint32_t)ops->func[i] << TC_OP_BITS | (uint32_t)ops->op[i];
}

static bool lists_agree(const cell_state *cell, const tc_op_columns *ops, size_t at, size_t end) {
    for (int previous = 1; previous >= 0; previous--) {
        tc_group group = tc_group_of(cell->meta, previous);
        if (!tc_is_listed(group, previous)) continue;
        const tc_vec *list = &cell->lists[group.type];
        for (size_t i = 0; i < TC_MIN(group.count, TC_COUNT(*list, uint64_t)); i++) {
            uint64_t word = TC_ITEMS(*list, uint64_t)[i];
            if (word == TC_UNSET) continue;
            if (at == end || ops->is_prev[at] != previous ||
                id_at(ops, at++) != (word & TC_ID_MASK))
                return false;
        }
    }
    return at == end;
}

static void adopt(tc_replay *r, cell_state *cell, uint64_t meta, const tc_op_columns *ops,
                  size_t at, size_t end) {
    cell->meta = meta;
    cell->known_in = r->era;
    for (int previous = 1; previous >= 0; previous--) {
        tc_group group = tc_group_of(meta, previous);
        for (size_t i = 0; tc_is_listed(group, previous) && i < group.count; i++) {
            bool shown = at < end && ops->is_prev[at] == previous;
            store(r, &cell->lists[group.type], i,
                  shown ? meta >> 32 << 32 | id_at(ops, at++) : TC_UNSET);
        }
    }
}

/* A fill never empties a cell, leaves a trace of a fill before it under the same tag, and comes
 * after those of earlier functions. `last_op` is one past the ids that the snapshot lists. */
static bool could_follow(const cell_state *cell, uint64_t meta, const tc_op_columns *ops,
                         size_t first_op, size_t last_op) {
    tc_group shown = tc_group_of(meta, false), replayed = tc_group_of(cell->meta, false);
    if (!tc_is_listed(shown, false) || first_op == last_op) return false;
    if (!tc_is_listed(replayed, false) || meta >> 32 != cell->meta >> 32) return true;
    if (meta == cell->meta && tc_group_of(meta, true).type >= TC_TYPES) return false;
    const tc_vec *list = &cell->lists[replayed.type];
    if (replayed.count > TC_COUNT(*list, uint64_t)) return true;
    uint64_t latest = TC_ITEMS(*list, uint64_t)[replayed.count - 1];
    return (uint64_t)ops->func[last_op - 1] >= (latest >> TC_OP_BITS & TC_MAX_FUNC);
}

static void show(tc_replay *r, const tc_step *step, int64_t step_number,
                 const tc_cell_columns *cells, const tc_op_columns *ops, tc_vec *contradictions) {
    size_t op = (size_t)step->first_op, last_op = op + (size_t)step->n_ops;
    for (int64_t i = step->first_cell; i < step->first_cell + step->n_cells; i++) {
        size_t first_op = op;
        while (op < last_op && ops->cell[op] == cells->cell[i]) op++;
        uint64_t key = key_of(step->slot, (uint32_t)cells->cell[i]), meta = cells->meta[i];
        cell_state *cell = find(r, key);
        if (!cell) {
            if (!(cell = add(r, key))) return;
            if (r->era == 1)
                cell->origin = meta == TC_UNSET     ? BEGAN_UNSET
                               : meta == UINT64_MAX ? BEGAN_ALL_ONES
                                                    : BEGAN_OTHERWISE;
        }
        if (cell->known_in == r->era) {
            if (cell->meta == meta && lists_agree(cell, ops, first_op, op)) continue;
            TC_PUSH(contradictions, tc_contradiction, step_number, cells->cell[i], cell->meta, meta,
                    could_follow(cell, meta, ops, first_op, op));
        }
        adopt(r, cell, meta, ops, first_op, op);
    }
}

static void forget(tc_replay *r) {
    r->era++;
    r->tags_are_new = false;
}

static bool is_boundary(const tc_step *steps, size_t i) {
    return i == 0 || steps[i].kind == TC_STEP_BOUNDARY || steps[i].kind == TC_STEP_TASK_BEGINS ||
           steps[i].launch != steps[i - 1].launch;
}

/* The last late loss before the next boundary, or `first` if there is none. */
static size_t last_late_loss(const tc_step *steps, size_t first, size_t n_steps) {
    size_t found = first;
    for (size_t i = first + 1; i < n_steps && !is_boundary(steps, i); i++)
        if (steps[i].kind == TC_STEP_LATE_LOSS) found = i;
    return found;
}

tc_status tc_replay_run(tc_replay *r, const tc_step *steps, size_t n_steps, size_t n_wanted,
                        const tc_cell_columns *cells, const tc_op_columns *ops,
                        tc_vec *contradictions) {
    for (size_t i = 0, suspect_until = 0; i < TC_MIN(n_wanted, n_steps) && !r->failed; i++) {
        const tc_step *step = &steps[i];
        if (step->launch != r->launch) drop_cells(r);
        r->launch = step->launch;
        if (is_boundary(steps, i)) suspect_until = last_late_loss(steps, i, n_steps);
        if (step->kind == TC_STEP_TASK_BEGINS) r->tags_are_new = true;
        if (i < suspect_until || step->kind == TC_STEP_LOSS || step->kind == TC_STEP_LATE_LOSS)
            forget(r);

        if (step->kind == TC_STEP_SHOW) {
            show(r, step, (int64_t)i, cells, ops, contradictions);
        } else if (step->kind == TC_STEP_FILL) {
            uint64_t key = key_of(step->slot, (uint32_t)step->cell);
            cell_state *cell = find(r, key);
            if ((cell || (cell = add(r, key))) && !fill(r, cell, step))
                TC_PUSH(contradictions, tc_contradiction, (int64_t)i, step->cell, cell->meta, 0,
                        true);
        }
    }
    return r->failed || contradictions->failed ? TC_NO_MEMORY : TC_OK;
}

void tc_replay_summarise(const tc_replay *r, int32_t slot, tc_replay_summary *summary) {
    *summary = (tc_replay_summary){.layout = {{1, 0, 0}}, .has_loss = r->era > 1};
    for (size_t i = 0; i < TC_COUNT(r->cells, cell_state); i++) {
        const cell_state *cell = TC_ITEMS(r->cells, cell_state) + i;
        if (cell->key >> 32 != (uint32_t)slot) continue;
        summary->n_cells = TC_MAX(summary->n_cells, (int64_t)(uint32_t)cell->key + 1);
        summary->began_unset += cell->origin == BEGAN_UNSET;
        summary->began_all_ones += cell->origin == BEGAN_ALL_ONES;
        summary->began_otherwise += cell->origin == BEGAN_OTHERWISE;
        for (int type = 0; type < TC_TYPES; type++) {
            uint32_t *capacity = &summary->layout.capacity[type];
            *capacity = TC_MAX(*capacity, (uint32_t)TC_COUNT(cell->lists[type], uint64_t));
        }
    }
}

void tc_replay_known(const tc_replay *r, int32_t slot, size_t n_cells, bool *known) {
    for (size_t i = 0; i < TC_COUNT(r->cells, cell_state); i++) {
        const cell_state *cell = TC_ITEMS(r->cells, cell_state) + i;
        if (cell->key >> 32 == (uint32_t)slot && (uint32_t)cell->key < n_cells)
            known[(uint32_t)cell->key] = cell->known_in == r->era;
    }
}

tc_status tc_replay_export(const tc_replay *r, int32_t slot, const tc_cell_layout *layout,
                           size_t first, size_t n_cells, uint64_t *words, tc_error *error) {
    for (size_t number = first; number < first + n_cells;
         number++, words += tc_cell_words(layout)) {
        const cell_state *cell = find(r, key_of(slot, number));
        if (!cell || cell->known_in != r->era) continue;
        words[0] = cell->meta;
        for (uint32_t type = 0; type < TC_TYPES; type++) {
            const tc_vec *list = &cell->lists[type];
            tc_group stored = {type, (uint32_t)TC_COUNT(*list, uint64_t)};
            if (stored.count > layout->capacity[type])
                return tc_over_capacity(layout, number, stored, error);
            if (stored.count) memcpy(words + tc_list_start(layout, type), list->data, list->size);
        }
    }
    return TC_OK;
}
