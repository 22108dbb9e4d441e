/* Finds the message in a line of the host's or the device's log. Most lines are of no use, and
 * leave after a look at their first bytes and at four of their message. */
#include "scanner.h"

typedef enum { NO_RECORD, HOST, DEVICE } framing;

/* How each message that tc_classify knows begins, and what can stand before one on a device. */
static const char wanted_starts[][5] = {"#tra", "[Upd", "[Par", "[Dec", "[DEV", "Adde",
                                        "Cell", "Devi", "Dupl", "Op c", "Op t", "Stit",
                                        "end ", "star", "func", "ErrC", "[Seg"};

TC_INLINE unsigned start_hash(const char *message) {
    uint32_t bytes;
    memcpy(&bytes, message, 4);
    return (bytes * 0x9e3779b1u) >> 20;
}

void tc_init_wanted_starts(tc_scanner *s) {
    for (size_t i = 0; i < sizeof wanted_starts / sizeof *wanted_starts; i++)
        s->wanted_start[start_hash(wanted_starts[i])] = 1;
}

TC_INLINE bool may_be_wanted(const tc_scanner *s, tc_cursor message) {
    return tc_left(&message) >= 4 && s->wanted_start[start_hash(message.at)];
}

TC_INLINE framing component_at(const char *bracket) {
    uint64_t bytes = tc_load8(bracket);
    return bytes == tc_load8("] PYPTO(")   ? HOST
           : bytes == tc_load8("] AICPU(") ? DEVICE
                                           : NO_RECORD;
}

/* Finds "[LEVEL] COMPONENT(" anywhere in the line, and moves to it. */
static framing find_record(tc_cursor *line) {
    if (tc_left(line) < TC_MARK_FROM) return NO_RECORD;
    for (tc_cursor c = {line->at + 11, line->end}; TC_FIND(&c, "("); c.at++) {
        framing found = component_at(c.at - 7);
        for (ptrdiff_t back = 11; found && back <= 15 && back <= c.at - line->at; back++) {
            if (c.at[-back] != '[') continue;
            line->at = c.at - back;
            return found;
        }
    }
    return NO_RECORD;
}

/* Reads the ids and the time from a prefix. `position_end` is the "]" of its source position. */
static bool read_sender(framing framed, tc_cursor record, const char *position_end, bool with_time,
                        tc_message *message) {
    uint32_t pid = 0, thread;
    tc_cursor c = {record.at + 11, position_end};
    c.at += tc_leading_bytes(tc_bytes_within(tc_load8(c.at), '(', '(') ^ TC_EACH_BYTE(0x80)) + 1;
    if (!tc_take_decimal(&c, UINT32_MAX, framed == HOST ? &thread : &pid)) return false;
    if (framed == DEVICE &&
        !tc_take_decimal(&(tc_cursor){position_end + 1, record.end}, UINT32_MAX, &thread))
        return false;
    message->thread = (uint64_t)pid << 32 | thread;
    if (!with_time) return true;
    int digits = 0;
    for (TC_FIND(&c, "):"); tc_left(&c) && *c.at != '[' && digits < 17; c.at++) {
        if (!tc_is_digit(*c.at)) continue;
        message->time = message->time * 10 + (*c.at - '0');
        digits++;
    }
    if (digits < 17) message->time = -1;
    return true;
}

static void scan_host_message(tc_scanner *s, tc_line line, tc_cursor record,
                              const char *position_end, tc_event_kind kind, tc_cursor text) {
    tc_message message = {.text = text, .line = s->line};
    if (!read_sender(HOST, record, position_end, kind == TC_LAUNCH_BEGINS, &message)) {
        tc_scanner_lose(s, TC_LOSS_DAMAGED_RECORDS);
        return;
    }
    if (s->run.total) tc_close_run(s);
    message.ending = line.unterminated                         ? TC_OPEN_END
                     : tc_left(&record) >= TC_RECORD_BYTES - 1 ? TC_HOST_CUT
                                                               : TC_WHOLE;
    if (kind == TC_SNAPSHOT || kind == TC_GRAPH)
        tc_open_record_with(s, kind, message, (tc_cursor){line.text.at, record.at},
                            tc_left(&record) + 1);
    else if (kind != TC_PROGRAM) /* the host would cut it, and writes it to a file instead */
        tc_parse_message(s->chunk, kind, message);
}

/* Removes, in place, the quotes around a message, its joints and its spelled-out newline.
 * Returns false if the closing quote is missing. */
static bool unquote(tc_cursor *text) {
    tc_trim_end(text);
    text->at++;
    bool closed = tc_left(text) && text->end[-1] == '"';
    text->end -= closed;
    for (tc_cursor c = *text; TC_FIND(&c, "\" \""); c.at += 3) {
        memmove((char *)text->at + 3, text->at, (size_t)(c.at - text->at));
        text->at += 3;
    }
    if (closed && tc_left(text) >= 2 && memcmp(text->end - 2, "\\n", 2) == 0) text->end -= 2;
    return closed;
}

static void scan_device_message(tc_scanner *s, tc_line line, tc_cursor record,
                                const char *position_end, tc_cursor text) {
    tc_message message = {.line = s->line, .ending = line.unterminated ? TC_OPEN_END : TC_WHOLE};
    uint32_t index = 0, total = 0;
    tc_event_kind kind = TC_SEGMENT;
    if (TC_TAKE(&text, "[Segment ")) {
        if (!(tc_take_decimal(&text, UINT32_MAX, &index) && TC_TAKE(&text, "/") &&
              tc_take_decimal(&text, UINT32_MAX, &total) && TC_TAKE(&text, "]") && index >= 1 &&
              index <= total)) {
            tc_scanner_lose(s, line.unterminated ? TC_LOSS_CUT_RECORDS : TC_LOSS_DAMAGED_RECORDS);
            return;
        }
        TC_TAKE(&text, " ");
    } else {
        if (TC_SEES(&text, "ErrCode: ") && !TC_FIND(&text, "\"")) return;
        if (*text.at == '"')
            message.ending = unquote(&text) ? TC_WHOLE
                             : !line.unterminated && tc_left(&record) >= TC_NEARLY_FULL_RECORD
                                 ? TC_DEVICE_CUT
                                 : TC_CUT;
        if ((kind = tc_classify(text)) == TC_UNUSED) return;
    }
    message.text = text;
    if (!read_sender(DEVICE, record, position_end, kind == TC_LAUNCH_BEGINS, &message)) {
        tc_scanner_lose(s, TC_LOSS_DAMAGED_RECORDS);
    } else if (kind == TC_SEGMENT) {
        tc_add_segment(s, message, index, total);
    } else {
        if (s->run.total) tc_close_run(s);
        tc_parse_message(s->chunk, kind, message);
    }
}

/* Moves past the next space. Names are short, so this beats a call to memchr. */
TC_INLINE bool skip_word(tc_cursor *c) {
    for (; tc_left(c) >= 8; c->at += 8) {
        uint64_t bytes = tc_load8(c->at) ^ TC_EACH_BYTE(' ');
        uint64_t spaces =
            (bytes - TC_EACH_BYTE(1)) & ~bytes & TC_EACH_BYTE(0x80); /* the first is exact */
        if (spaces) return c->at += __builtin_ctzll(spaces) / 8 + 1, true;
    }
    return TC_FIND(c, " ") && TC_TAKE(c, " ");
}

TC_INLINE void scan_record(tc_scanner *s, tc_line line, framing framed, tc_cursor record) {
    if (TC_UNLIKELY(s->record.kind)) tc_close_record(s);
    s->seen_record = s->chunk->has_records = true;
    tc_cursor c = {record.at + TC_MARK_FROM, record.end};
    if (TC_LIKELY(line.mark < TC_MIN(tc_left(&c), TC_MARK_SPAN)))
        c.at += line.mark;
    else if (!TC_FIND(&c, "]"))
        return;
    const char *position_end = c.at++;

    if (framed == HOST) {
        if (!TC_TAKE(&c, "[SIMULATION]:") && !TC_TAKE(&c, "[MACHINE]:") &&
            !(TC_FIND(&c, "]:") && TC_TAKE(&c, "]:")))
            return;
        if (TC_LIKELY(!may_be_wanted(s, c))) return;
        if (TC_SEES(&c, "ErrCode: ")) /* its code and its name come first */
            while (tc_classify(c) == TC_UNUSED && skip_word(&c)) {
            }
        tc_event_kind kind = tc_classify(c);
        if (kind) scan_host_message(s, line, record, position_end, kind, c);
    } else {
        if (!skip_word(&c) || !skip_word(&c) || tc_left(&c) < 5) return;
        tc_cursor start = {c.at + (*c.at == '"'), c.end};
        bool has_joint = tc_bytes_within((uint32_t)tc_peek8(&start, 0), '"', '"');
        if (may_be_wanted(s, start) || has_joint)
            scan_device_message(s, line, record, position_end, c);
    }
}

void tc_scan_line(tc_scanner *s, tc_line line) {
    tc_cursor record = line.text;
    framing framed = find_record(&record);
    if (framed == NO_RECORD || tc_left(&record) < TC_MARK_FROM) {
        if (s->state != TC_SEEKING_RECORD) tc_continue_record(s, line);
    } else if (s->state == TC_HANDING_OVER) {
        s->state = TC_DONE;
    } else {
        s->state = TC_SCANNING;
        line.mark = TC_MARK_SPAN;
        scan_record(s, line, framed, record);
    }
}

/* A level of five letters, which needs no search for the record. */
TC_INLINE framing usual_framing(const char *line) {
    return line[0] == '[' && line[1] != '[' && line[2] != '[' ? component_at(line + 6) : NO_RECORD;
}

/* Passes over the host's useless records, as scan_record would, and returns the next other line. */
TC_INLINE size_t skip_noise(const tc_scanner *s, const char *text, const uint32_t *newlines,
                            const uint8_t *marks, size_t i, size_t n_lines) {
    for (; i < n_lines; i++) {
        const char *line = text + newlines[i] + 1, *module = line + TC_MARK_FROM + marks[i] + 1;
        if (marks[i] == TC_MARK_SPAN ||
            module + sizeof "[SIMULATION]:1234" > text + newlines[i + 1] ||
            usual_framing(line) != HOST)
            break;
        bool simulation = memcmp(module, "[SIMULATION]:", 13) == 0;
        if (!simulation && memcmp(module, "[MACHINE]:", 10) != 0) break;
        if (s->wanted_start[start_hash(module + (simulation ? 13 : 10))]) break;
    }
    return i;
}

void tc_scan_lines(tc_scanner *s, char *text, const uint32_t *newlines, const uint8_t *marks,
                   size_t n_lines) {
    const int64_t first_line = s->line;
    for (size_t i = 0; i < n_lines; i++) {
        if (!s->record.kind && s->seen_record && s->chunk->has_records &&
            (i = skip_noise(s, text, newlines, marks, i, n_lines)) == n_lines)
            break;
        s->line = first_line + (int64_t)i;
        tc_line line = {{text + newlines[i] + 1, text + newlines[i + 1]}, marks[i], false};
        framing framed =
            tc_left(&line.text) >= TC_MARK_FROM ? usual_framing(line.text.at) : NO_RECORD;
        if (TC_LIKELY(framed))
            scan_record(s, line, framed, line.text);
        else
            tc_scan_line(s, line);
    }
    s->line = first_line + (int64_t)n_lines;
}
