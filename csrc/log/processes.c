#include "log/processes.h"

/* A launch that failed has no last record, so only this bounds how many are searched. */
enum { MAX_OPEN = 1024 };

tc_processes tc_processes_of(tc_output *out, bool one_process) {
    return (tc_processes){
        .out = out, .one_process = one_process, .nowhere = tc_launch_of(out, -1, 0)};
}

static size_t count_open(const tc_processes *p) {
    return TC_COUNT(p->open, tc_launch);
}

static tc_launch *open_at(const tc_processes *p, size_t i) {
    return TC_ITEMS(p->open, tc_launch) + i;
}

static bool knows_process(const tc_processes *p, uint64_t thread) {
    return tc_pid_of(thread) || p->one_process;
}

static tc_launch *controlled_by(const tc_processes *p, uint64_t thread) {
    for (size_t i = count_open(p); i > 0; i--)
        if (open_at(p, i - 1)->control_thread == thread) return open_at(p, i - 1);
    return NULL;
}

/* The latest launch of the thread's process. Without a pid it must be the only candidate. */
static tc_launch *latest_beside(const tc_processes *p, uint64_t thread) {
    tc_launch *latest = NULL;
    for (size_t i = count_open(p); i > 0; i--) {
        tc_launch *launch = open_at(p, i - 1);
        if (tc_pid_of(launch->control_thread) != tc_pid_of(thread)) continue;
        if (knows_process(p, thread)) return launch;
        if (latest) return NULL;
        latest = launch;
    }
    return latest;
}

/* Without a pid, a thread that controls no launch may be another process's control thread. */
static tc_launch *written_to_by(const tc_processes *p, uint64_t thread) {
    tc_launch *own = controlled_by(p, thread);
    return own || !knows_process(p, thread) ? own : latest_beside(p, thread);
}

static void close_launch(tc_processes *p, tc_launch *launch) {
    tc_launch_close(launch);
    tc_add_row(p->out, TC_TABLE(closed_launches), &launch->outline);
    p->out->boundary = TC_LAUNCH_BOUNDARY;
}

static void close_launches_before(tc_processes *p, uint64_t thread) {
    size_t n = count_open(p), kept = 0;
    for (size_t i = 0; i < n; i++) {
        tc_launch *launch = open_at(p, i);
        bool same_process = tc_pid_of(launch->control_thread) == tc_pid_of(thread);
        if (launch->control_thread == thread || (same_process && launch->outline.ended) ||
            n - i >= MAX_OPEN)
            close_launch(p, launch);
        else
            memmove(open_at(p, kept++), launch, sizeof *launch);
    }
    p->open.size = kept * sizeof(tc_launch);
}

/* The record comes before its launch begins, and in release 0.2 from another thread. */
void tc_note_cache(tc_processes *p, const tc_event *e) {
    p->caches[p->n_caches++ % TC_CACHES_KEPT] = (tc_early_cache){e->row.caches, e->thread};
}

static void claim_cache(tc_processes *p, tc_launch *launch) {
    tc_early_cache *found = NULL;
    for (size_t age = TC_MIN(p->n_caches, TC_CACHES_KEPT); age > 0; age--) {
        tc_early_cache *cache = &p->caches[(p->n_caches - age) % TC_CACHES_KEPT];
        bool is_own = cache->thread == launch->control_thread;
        bool is_beside =
            cache->thread && tc_pid_of(cache->thread) == tc_pid_of(launch->control_thread);
        if (is_own || (is_beside && !(found && found->thread == launch->control_thread)))
            found = cache;
    }
    if (!found) return;
    found->thread = 0;
    found->row.place.launch = launch->outline.place.launch;
    launch->outline.cached_tasks = found->row.tasks;
    tc_add_row(p->out, TC_TABLE(caches), &found->row);
}

/* A stream that starts inside a launch has launch -1. Any later launch without its first record
 * gets a number, so that its rows stay apart from those of the others. */
static tc_launch *begin_launch(tc_processes *p, const tc_event *e) {
    close_launches_before(p, e->thread);
    if (!tc_vec_reserve(&p->open, sizeof(tc_launch))) {
        p->out->failed = true;
        return &p->nowhere;
    }
    bool announced = e->kind == TC_LAUNCH_BEGINS;
    tc_launch *launch = open_at(p, count_open(p));
    p->open.size += sizeof *launch;
    *launch = tc_launch_of(p->out, announced || p->n_begun ? p->n_numbered++ : -1, e->thread);
    launch->outline.place.file = e->place.file;
    launch->outline.place.line = e->place.line;
    launch->outline.pid = tc_pid_of(e->thread) ? (int64_t)tc_pid_of(e->thread) : -1;
    launch->outline.order = p->n_begun++;
    launch->outline.announced = announced;
    launch->adrift = !announced;
    if (announced) claim_cache(p, launch);
    if (!announced) tc_launch_lose(launch, e->place, TC_LOSS_MISSING_START, 1);
    return launch;
}

tc_launch *tc_launch_of_thread(tc_processes *p, uint64_t thread) {
    tc_launch *launch = written_to_by(p, thread);
    return launch ? launch : &p->nowhere;
}

/* A scheduler runs a launch of which the log has nothing. Where its process has a launch, only the
 * choice among several is open. */
static void miss_start(tc_processes *p, const tc_event *e) {
    for (size_t i = 0; i < count_open(p); i++)
        if (tc_pid_of(open_at(p, i)->control_thread) == tc_pid_of(e->thread)) return;
    if (!p->lacks_a_start) tc_launch_lose(&p->nowhere, e->place, TC_LOSS_MISSING_START, 1);
    p->lacks_a_start = true;
}

tc_launch *tc_launch_for(tc_processes *p, const tc_event *e) {
    if (e->kind == TC_LAUNCH_BEGINS) return begin_launch(p, e);
    if (e->thread == 0) return &p->nowhere; /* a pasted table */
    if (e->kind == TC_LOSS) return tc_launch_of_thread(p, e->thread);
    if (e->role == TC_CONTROL || e->role == TC_STITCHER) {
        tc_launch *launch = written_to_by(p, e->thread);
        return launch && !tc_launch_excludes(launch, e) ? launch : begin_launch(p, e);
    }
    tc_launch *launch = e->role == TC_ANY_THREAD ? controlled_by(p, e->thread) : NULL;
    if (!launch) launch = latest_beside(p, e->thread);
    if (!launch && e->role == TC_SCHEDULER) miss_start(p, e);
    return launch ? launch : &p->nowhere;
}

void tc_lose_anywhere(tc_processes *p, tc_place at, tc_loss reason, int64_t count) {
    for (size_t i = 0; i < count_open(p); i++) {
        if (open_at(p, i)->outline.ended) continue;
        tc_launch_lose(open_at(p, i), at, reason, count);
        count = 0;
    }
    if (count) tc_launch_lose(&p->nowhere, at, reason, count);
}

void tc_list_open_tasks(tc_processes *p) {
    for (size_t i = 0; i < count_open(p); i++)
        if (open_at(p, i)->last_task >= 0)
            TC_ADD_ROW(p->out, open_tasks, open_at(p, i)->last_task_began);
}

void tc_close_launches(tc_processes *p) {
    for (size_t i = 0; i < count_open(p); i++) {
        open_at(p, i)->outline.ends_stream = true;
        close_launch(p, open_at(p, i));
    }
    tc_launch_close(&p->nowhere);
    tc_vec_free(&p->open);
}
