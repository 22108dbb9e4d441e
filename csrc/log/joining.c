/* Joins the segments that a scanner could not: across chunks, files and other threads' records,
 * and around lost or repeated ones. */
#include "merger.h"

static void end_with(tc_merger *m, tc_thread *t, tc_ending ending) {
    tc_joining *j = &t->joining;
    j->open = false;
    j->lost += j->total - j->last;
    m->failed |= j->text.failed;
    if (!j->headless && j->text.size) {
        tc_message message = {.text = {j->text.data, j->text.data + j->text.size},
                              .thread = t->id,
                              .ending = j->lost ? TC_COUNTED : ending};
        tc_chunk *chunk = m->joined;
        chunk->events.size = 0;
        tc_parse_message(chunk, tc_classify(message.text), message);
        for (size_t i = 0; i < TC_COUNT(chunk->events, tc_event) && !tc_chunk_failed(chunk); i++) {
            tc_event event = TC_ITEMS(chunk->events, tc_event)[i];
            event.place.file = j->place.file;
            event.place.line = j->place.line;
            tc_apply(m, t, chunk, &event);
        }
    }
    tc_vec_free(&j->text);
    if (j->lost) tc_lose(m, tc_place_in(t, j->place), TC_LOSS_LOST_SEGMENTS, j->lost);
    if (j->headless) {
        tc_lose(m, tc_place_in(t, j->place), TC_LOSS_ORPHAN_SEGMENTS, j->seen);
        tc_orphan_fills(m, t, false);
    }
}

void tc_end_joining(tc_merger *m, tc_thread *t) {
    end_with(m, t, TC_WHOLE);
}

static bool is_repeat(const tc_joining *j, tc_segment segment, tc_cursor text) {
    if (segment.total != j->total || segment.index == 1 || segment.index > j->last) return false;
    if (segment.index == j->last) return true;
    size_t start = (size_t)(segment.index - 1) * TC_SEGMENT_BYTES;
    tc_trim_end(&text);
    return j->open && j->lost == 0 && start + tc_left(&text) <= j->text.size &&
           memcmp(j->text.data + start, text.at, tc_left(&text)) == 0;
}

void tc_join_segment(tc_merger *m, tc_thread *t, const tc_chunk *chunk, const tc_event *event) {
    tc_joining *j = &t->joining;
    tc_segment segment = event->segment;
    tc_cursor text = {"", ""};
    if (event->items.count) {
        text.at = chunk->text.data + event->items.first;
        text.end = text.at + event->items.count;
    }
    bool same_total = j->open && segment.total == j->total;
    /* Of two first segments the later is kept: it is the one that the rest belong to. */
    bool restarts = same_total && segment.index == 1 && j->last == 1;
    if (restarts || is_repeat(j, segment, text)) {
        tc_lose(m, tc_place_in(t, event->place), TC_LOSS_REPEATED_SEGMENTS, 1);
        if (!restarts) return;
        j->open = false;
    }
    /* A gap between files can be a missing file, and what follows it another message. */
    bool continues = j->open && same_total &&
                     (segment.index == j->last + 1 ||
                      (segment.index > j->last && event->place.file == j->last_file));
    if (!continues) {
        if (j->open) tc_end_joining(m, t);
        *j = (tc_joining){.open = true,
                          .headless = segment.index != 1,
                          .total = segment.total,
                          .place = event->place,
                          .text = j->text};
        j->text.size = 0;
    }
    if (event->kind == TC_ALL_SEGMENTS) {
        j->open = false;
        j->last = j->total;
        return;
    }
    bool is_last = segment.index == segment.total;
    bool cut_short = segment.cut && !is_last && tc_left(&text) < TC_SEGMENT_BYTES;
    if (!j->headless) {
        if (segment.index != j->last + 1) tc_vec_repeat(&j->text, TC_GAP, 1);
        tc_vec_append(&j->text, text.at, tc_left(&text));
        if (cut_short)
            tc_vec_repeat(&j->text, TC_GAP, 1);
        else if (!is_last)
            tc_vec_repeat(&j->text, ' ', TC_SEGMENT_BYTES - tc_left(&text));
    }
    j->lost += segment.index - j->last - 1 + cut_short;
    j->seen++;
    j->last = segment.index;
    j->last_file = event->place.file;
    if (is_last) end_with(m, t, segment.cut ? TC_OPEN_END : TC_WHOLE);
}
