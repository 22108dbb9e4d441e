#include "log/senders.h"

void tc_note_sender(tc_senders *s, uint64_t hash, tc_cursor prefix, tc_merged *merged) {
    /* Each scanner reports its first prefix, whether or not that is a change. */
    bool is_latest = s->count && s->hashes[(s->count - 1) % TC_PREFIXES_KEPT] == hash;
    /* A launcher's prefix ends like a label or a name, and a test runner's dots do not. */
    if (is_latest || merged->rivals[0][0] || prefix.end[-1] == '.') return;
    for (size_t i = 0; i < TC_MIN(s->count, (size_t)TC_PREFIXES_KEPT); i++) {
        if (s->hashes[i] != hash) continue;
        memcpy(merged->rivals[0], prefix.at, tc_left(&prefix));
        memcpy(merged->rivals[1], s->latest, sizeof s->latest);
    }
    s->hashes[s->count++ % TC_PREFIXES_KEPT] = hash;
    memset(s->latest, 0, sizeof s->latest);
    memcpy(s->latest, prefix.at, tc_left(&prefix));
}
