#include "log/long_records.h"

enum { MAX_RUN_BYTES = 4 << 20 };

void tc_lose_line(tc_scan *s, tc_loss reason) {
    tc_close_record(s);
    tc_close_run(s);
    tc_emit_loss(s->chunk, &(tc_message){.line = s->line}, reason, 1);
}

static bool is_without_operations(tc_cursor graph) {
    return TC_FIND(&graph, "#funcKey");
}

void tc_open_record_with(tc_scan *s, const tc_record *row, tc_message message, tc_cursor prefix,
                         size_t bytes) {
    tc_open_record *record = &s->record;
    record->row = row;
    record->message = message;
    record->bytes = bytes;
    record->has_key = row->host_lines == TC_GRAPH_LINES && is_without_operations(message.text);
    record->unterminated = message.ending == TC_OPEN_END;
    record->prefix_size = TC_MIN(tc_left(&prefix), sizeof record->prefix);
    memcpy(record->prefix, prefix.at, record->prefix_size);
    s->joined.size = 0;
    tc_trim_end(&message.text);
    tc_vec_append(&s->joined, message.text.at, tc_left(&message.text));
}

static tc_cursor joined_text(const tc_scan *s) {
    return s->joined.size ? (tc_cursor){s->joined.data, s->joined.data + s->joined.size}
                          : (tc_cursor){"", ""};
}

static void end_record(tc_scan *s, tc_ending ending) {
    tc_message message = s->record.message;
    message.text = joined_text(s);
    message.ending = ending;
    if (!s->joined.failed) tc_parse_record(s->chunk, s->record.row, &message);
    s->record.row = NULL;
}

void tc_close_record(tc_scan *s) {
    const tc_open_record *record = &s->record;
    if (!record->row) return;
    bool was_full = !record->unterminated && record->bytes >= TC_NEARLY_FULL_RECORD;
    if (record->bytes == 0)
        end_record(s, TC_OPEN_END);
    else
        end_record(s, was_full ? TC_HOST_CUT : TC_CUT);
}

/* Removes the first line's prefix from a later line. Line numbers and times in it may differ,
 * and grep marks context lines with "-" where it marks matches with ":". */
static tc_cursor without_prefix(const tc_open_record *record, tc_cursor line) {
    tc_cursor prefix = {record->prefix, record->prefix + record->prefix_size}, c = line;
    while (tc_left(&prefix) && tc_left(&c)) {
        if (tc_is_digit(*prefix.at) && tc_is_digit(*c.at)) {
            while (tc_left(&prefix) && tc_is_digit(*prefix.at)) prefix.at++;
            while (tc_left(&c) && tc_is_digit(*c.at)) c.at++;
        } else if (*prefix.at == *c.at || (*prefix.at == ':' && *c.at == '-') ||
                   (*prefix.at == '-' && *c.at == ':')) {
            prefix.at++, c.at++;
        } else if (*prefix.at == ' ') {
            prefix.at++;
        } else if (*c.at == ' ') {
            c.at++;
        } else {
            return line;
        }
    }
    tc_skip_blanks(&prefix);
    return tc_left(&prefix) ? line : c;
}

static bool is_graph_line(const tc_open_record *record, tc_cursor c) {
    uint64_t number;
    if (!record->has_key) {
        if (!TC_TAKE(&c, "[")) return TC_SEES_START_OF(&c, "#funcKey:");
        return !tc_left(&c) || (tc_take_hex(&c, &number) && TC_SEES_START_OF(&c, "] #predCnt:"));
    }
    if (TC_TAKE(&c, "[")) return tc_take_hex(&c, &number) && TC_SEES_START_OF(&c, "]  #funcHash:");
    if (tc_take_hex(&c, &number)) return TC_SEES_START_OF(&c, "(location:");
    return TC_SEES_START_OF(&c, "#funcData:") || TC_SEES_START_OF(&c, "#invokeAttrs") ||
           TC_SEES_START_OF(&c, "other attr:") || TC_SEES_START_OF(&c, "#rawTensorAddrs:");
}

static bool is_terminator(const tc_open_record *record, tc_cursor text) {
    switch (record->row->host_lines) {
    case TC_CELLS_UNTIL_STOP: return tc_left(&text) == 1 && *text.at == '.';
    case TC_CELLS_UNTIL_BLANK: /* after a cut, an empty line is somebody else's */
        return !tc_left(&text) && record->bytes != TC_RECORD_BYTES &&
               record->bytes != TC_RECORD_BYTES + 1;
    case TC_GRAPH_LINES: return record->has_key && tc_left(&text) == 2 && TC_SEES(&text, "].");
    default: return false;
    }
}

static tc_cursor trimmed(tc_cursor text) {
    tc_skip_blanks(&text);
    tc_trim_end(&text);
    return text;
}

/* A table without a log prefix is read only above a file's first record. Below, it is what is
 * left of a snapshot whose first line was lost. */
static void scan_loose_line(tc_scan *s, tc_line line) {
    tc_cursor text = trimmed(line.text);
    if (!s->seen_record) {
        const tc_record *row = tc_recognise_pasted(text);
        if (!row) row = tc_recognise(&s->index, text);
        if (row && (row->kind == TC_SNAPSHOT || row->kind == TC_FLAT_SNAPSHOT)) {
            tc_message message = {.text = text, .line = s->line, .ending = TC_OPEN_END};
            tc_close_record(s);
            tc_open_record_with(s, row, message, (tc_cursor){text.at, text.at}, 0);
            if (row->host_lines == TC_ONE_LINE) tc_close_record(s);
            return;
        }
    }
    uint32_t number;
    if (TC_TAKE(&text, "cell[") && tc_take_decimal(&text, UINT32_MAX, &number) &&
        TC_SEES(&text, "]: meta="))
        tc_lose_line(s, TC_LOSS_STRAY_CELLS);
}

void tc_continue_record(tc_scan *s, tc_line line) {
    tc_open_record *record = &s->record;
    if (!record->row) {
        scan_loose_line(s, line);
        return;
    }
    tc_cursor own = record->prefix_size ? without_prefix(record, line.text) : line.text;
    tc_cursor text = trimmed(own), raw = trimmed(line.text);
    bool pasted = record->bytes == 0;
    if (is_terminator(record, text) || (tc_left(&raw) && is_terminator(record, raw))) {
        if (record->row->host_lines == TC_CELLS_UNTIL_STOP) tc_vec_append(&s->joined, " .", 2);
        if (record->row->host_lines == TC_GRAPH_LINES) tc_vec_append(&s->joined, " ].", 3);
        end_record(s, TC_WHOLE);
        return;
    }
    bool belongs = record->row->host_lines == TC_GRAPH_LINES ? is_graph_line(record, text)
                                                             : TC_SEES_START_OF(&text, "cell[");
    if (pasted && (!belongs || TC_SEES(&text, "cell[0]"))) {
        scan_loose_line(s, line);
    } else if (!belongs || !tc_left(&text)) {
        /* Somebody else's line, in the middle of ours. */
    } else if (s->joined.size + tc_left(&text) >= TC_MAX_MESSAGE) {
        tc_lose_line(s, TC_LOSS_OVER_LIMIT);
    } else {
        tc_vec_append(&s->joined, " ", 1);
        tc_vec_append(&s->joined, text.at, tc_left(&text));
        if (!pasted) record->bytes += tc_left(&own) + 1;
        record->unterminated = line.unterminated;
        record->has_key |= *text.at == '#';
    }
}

static void emit_segment(tc_scan *s, tc_message message, uint32_t index, uint32_t total) {
    tc_event event;
    tc_begin_event(&event, TC_SEGMENT, &message);
    event.segment.index = index;
    event.segment.total = total;
    event.segment.cut = message.ending == TC_OPEN_END;
    event.items = tc_keep_text(s->chunk, message.text);
    tc_emit(s->chunk, &event);
}

void tc_close_run(tc_scan *s) {
    tc_segment_run *run = &s->run;
    size_t count = TC_MIN(TC_COUNT(run->lines, int64_t), s->joined.size / TC_SEGMENT_BYTES);
    for (size_t i = 0; i < count; i++) {
        tc_message message = run->message;
        message.line += TC_ITEMS(run->lines, int64_t)[i];
        message.text.at = s->joined.data + i * TC_SEGMENT_BYTES;
        message.text.end = message.text.at + TC_SEGMENT_BYTES;
        emit_segment(s, message, (uint32_t)i + 1, run->total);
    }
    run->lines.size = 0;
    run->total = 0;
}

/* A first segment ends its thread's message before it. Other threads' records can pass a run, so
 * the merger hears of that at once. */
static void begin_run(tc_scan *s, tc_message message, uint32_t total) {
    tc_event event;
    tc_begin_event(&event, TC_RUN_BEGINS, &message);
    event.segment.index = 1;
    event.segment.total = total;
    tc_emit(s->chunk, &event);
    s->run.total = total;
    s->run.message = message;
    s->joined.size = 0;
}

static void parse_run(tc_scan *s) {
    tc_message message = s->run.message;
    message.text = joined_text(s);
    const tc_record *row = tc_recognise(&s->index, message.text);
    if (row) tc_parse_record(s->chunk, row, &message);
    s->run.lines.size = 0;
    s->run.total = 0;
}

void tc_add_segment(tc_scan *s, tc_message message, uint32_t index, uint32_t total) {
    tc_segment_run *run = &s->run;
    if (tc_left(&message.text) > TC_SEGMENT_BYTES) tc_trim_end(&message.text);
    size_t size = tc_left(&message.text);
    if (size > TC_SEGMENT_BYTES || total > TC_MAX_MESSAGE / TC_SEGMENT_BYTES) {
        tc_lose_line(s, size > TC_SEGMENT_BYTES ? TC_LOSS_DAMAGED_RECORDS : TC_LOSS_OVER_LIMIT);
        return;
    }
    bool cut = message.ending == TC_OPEN_END;
    if (cut || run->total != total || TC_COUNT(run->lines, int64_t) + 1 != index ||
        run->message.thread != message.thread || s->joined.size >= MAX_RUN_BYTES) {
        tc_close_run(s);
        if (cut || index != 1) {
            emit_segment(s, message, index, total);
            return;
        }
        begin_run(s, message, total);
    }
    TC_PUSH(&run->lines, int64_t, message.line - run->message.line);
    tc_vec_append_long(&s->joined, message.text.at, size);
    if (index == total)
        parse_run(s);
    else if (size < TC_SEGMENT_BYTES)
        tc_vec_repeat(&s->joined, ' ', TC_SEGMENT_BYTES - size);
}
