/* Finds the launch that an event belongs to. A launch is a process's: one thread controls it, and
 * the records of the others join it. It stays open after its last record, because schedulers go
 * on, until its process begins another. */
#pragma once
#include "log/launch.h"

enum { TC_CACHES_KEPT = 64 }; /* for as many processes that begin a launch at once */

typedef struct {
    tc_caches_row row;
    uint64_t thread; /* 0 once a launch has it */
} tc_early_cache;

typedef struct {
    tc_output *out;
    bool one_process;  /* the host's threads, which have no pid, are known to share one */
    tc_vec open;       /* tc_launch, oldest first */
    tc_launch nowhere; /* takes what belongs to no launch */
    int32_t n_begun, n_numbered;
    tc_early_cache caches[TC_CACHES_KEPT];
    size_t n_caches;
    bool lacks_a_start; /* a scheduler ran a launch that never began, and that loss is counted */
} tc_processes;

tc_processes tc_processes_of(tc_output *out, bool one_process);
void tc_note_cache(tc_processes *p, const tc_event *event);
/* May begin a launch, and close others. The result is valid until the next call. */
tc_launch *tc_launch_for(tc_processes *p, const tc_event *event);
/* The launch that a thread's loss hits. None begins for it. */
tc_launch *tc_launch_of_thread(tc_processes *p, uint64_t thread);
/* Counts a loss that names no thread, and so may have hit any launch that is under way. */
void tc_lose_anywhere(tc_processes *p, tc_place at, tc_loss reason, int64_t count);
void tc_list_open_tasks(tc_processes *p);
/* Closes every launch, and frees the memory. */
void tc_close_launches(tc_processes *p);
