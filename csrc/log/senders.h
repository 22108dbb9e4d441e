/* Notices a prefix that comes back after another. A line number, a time or a file's name never
 * does, so several processes write to this output. */
#pragma once
#include "api/trace.h"
#include "log/events.h"

enum { TC_PREFIXES_KEPT = 64 };

typedef struct {
    uint64_t hashes[TC_PREFIXES_KEPT];
    size_t count;
    char latest[TC_PREFIX_BYTES];
} tc_senders;

/* `prefix` is shorter than TC_PREFIX_BYTES. */
void tc_note_sender(tc_senders *senders, uint64_t hash, tc_cursor prefix, tc_merged *merged);
