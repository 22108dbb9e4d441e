#include "log/joining.h"

static bool is_repeat(const tc_joining *j, tc_segment segment, tc_cursor text) {
    if (segment.total != j->total || segment.index == 1 || segment.index > j->last) return false;
    if (segment.index == j->last) return true;
    size_t start = (size_t)(segment.index - 1) * TC_SEGMENT_BYTES;
    tc_trim_end(&text);
    return j->open && j->lost == 0 && start + tc_left(&text) <= j->text.size &&
           memcmp(j->text.data + start, text.at, tc_left(&text)) == 0;
}

tc_segment_fit tc_fit_of_segment(const tc_joining *j, tc_segment segment, tc_cursor text) {
    if (is_repeat(j, segment, text)) return TC_REPEATS_SEGMENT;
    if (!j->open || segment.total != j->total) return TC_BEGINS_MESSAGE;
    if (segment.index == 1 && j->last == 1) return TC_REPLACES_FIRST;
    if (segment.index == j->last + 1) return TC_CONTINUES_MESSAGE;
    /* A gap between files can be a missing file, and what follows it another message. */
    bool later_in_same_file = segment.index > j->last && segment.place.file == j->last_file;
    return later_in_same_file ? TC_CONTINUES_MESSAGE : TC_BEGINS_MESSAGE;
}

void tc_begin_joining(tc_joining *j, tc_segment segment) {
    *j = (tc_joining){.open = true,
                      .headless = segment.index != 1,
                      .total = segment.total,
                      .place = segment.place,
                      .text = j->text};
    j->text.size = 0;
}

void tc_join_segment(tc_joining *j, tc_segment segment, tc_cursor text) {
    bool is_last = segment.index == segment.total;
    bool cut_short = segment.cut && !is_last && tc_left(&text) < TC_SEGMENT_BYTES;
    if (!j->headless) {
        if (segment.index != j->last + 1) tc_vec_repeat(&j->text, TC_LOST_TEXT, 1);
        tc_vec_append(&j->text, text.at, tc_left(&text));
        if (cut_short)
            tc_vec_repeat(&j->text, TC_LOST_TEXT, 1);
        else if (!is_last)
            tc_vec_repeat(&j->text, ' ', TC_SEGMENT_BYTES - tc_left(&text));
    }
    j->lost += segment.index - j->last - 1 + cut_short;
    j->seen++;
    j->last = segment.index;
    j->last_file = segment.place.file;
}
