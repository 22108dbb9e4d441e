/* Finds the message in a line of the host's or the device's log. Most lines are of no use, and
 * leave after a look at their first bytes and at four of their message. */
#pragma once
#include "log/long_records.h"

bool tc_begins_record(tc_cursor line);
void tc_scan_line(tc_scan *s, tc_line line);
/* Scans whole lines of clean text: those after each of `newlines` but the last. */
void tc_scan_lines(tc_scan *s, char *text, const uint32_t *newlines, const uint8_t *marks,
                   size_t n_lines);
