/* The time in a record's prefix. Both give -1 if there is none. */
#pragma once
#include "base/text.h"

/* The digits YYYYMMDDhhmmssmmm. */
int64_t tc_time_digits(tc_cursor prefix);
/* Microseconds since 1970 began on the log's own clock. The host gives whole milliseconds. */
int64_t tc_time_microseconds(tc_cursor prefix);
