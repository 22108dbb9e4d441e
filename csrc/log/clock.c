#include "log/clock.h"

typedef struct {
    int64_t year, month, day, hour, minute, second, microsecond;
} moment;

/* Negative unless all are digits. */
TC_INLINE int64_t digits_at(const char *at, int count) {
    int64_t value = 0;
    for (int i = 0; i < count; i++) {
        if (!tc_is_digit(at[i])) return -1;
        value = value * 10 + (at[i] - '0');
    }
    return value;
}

TC_INLINE bool read_moment(tc_cursor c, moment *m) {
    const size_t host_size = sizeof "2026-12-25 11:45:05.616" - 1;
    if (!TC_TAKE(&c, "):") && !(TC_FIND(&c, "):") && TC_TAKE(&c, "):"))) return false;
    if (tc_left(&c) < host_size) return false;
    *m = (moment){digits_at(c.at, 4),
                  digits_at(c.at + 5, 2),
                  digits_at(c.at + 8, 2),
                  digits_at(c.at + 11, 2),
                  digits_at(c.at + 14, 2),
                  digits_at(c.at + 17, 2),
                  1000 * digits_at(c.at + 20, 3)};
    if ((m->year | m->month | m->day | m->hour | m->minute | m->second | m->microsecond) < 0)
        return false;
    c.at += host_size;
    if (TC_TAKE(&c, ".") && tc_left(&c) >= 3) m->microsecond += TC_MAX(digits_at(c.at, 3), 0);
    return true;
}

int64_t tc_time_digits(tc_cursor prefix) {
    moment m;
    if (!read_moment(prefix, &m)) return -1;
    int64_t date = (m.year * 100 + m.month) * 100 + m.day;
    return (((date * 100 + m.hour) * 100 + m.minute) * 100 + m.second) * 1000 +
           m.microsecond / 1000;
}

int64_t tc_time_microseconds(tc_cursor prefix) {
    static const int days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    const int leap_days_before_1970 = 1969 / 4 - 1969 / 100 + 1969 / 400;
    moment m;
    if (!read_moment(prefix, &m) || m.year < 1970 || m.month < 1 || m.month > 12 || m.day < 1)
        return -1;
    int64_t years = m.year - (m.month <= 2); /* those whose February is over */
    int64_t leap_days = years / 4 - years / 100 + years / 400 - leap_days_before_1970;
    int64_t days = (m.year - 1970) * 365 + leap_days + days_before[m.month - 1] + m.day - 1;
    return (((days * 24 + m.hour) * 60 + m.minute) * 60 + m.second) * 1000000 + m.microsecond;
}
