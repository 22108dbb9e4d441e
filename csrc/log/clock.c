#include "log/clock.h"

typedef struct {
    int64_t year, month, day, hour, minute, second, microsecond;
} moment;

TC_INLINE int64_t digits_at(const char *at, int count) {
    int64_t value = 0;
    for (int i = 0; i < count; i++) value = value * 10 + (at[i] & 15);
    return value;
}

/* `places` has bit 7 set in each of the eight bytes that must be a digit. */
TC_INLINE bool has_digits(const char *at, uint64_t places) {
    return (tc_bytes_within(tc_load8(at), '0', '9') & places) == places;
}

TC_INLINE bool read_moment(tc_cursor c, moment *m) {
    const size_t host_size = sizeof "2026-12-25 11:45:05.616" - 1;
    if (!TC_TAKE(&c, "):") && !(TC_FIND(&c, "):") && TC_TAKE(&c, "):"))) return false;
    if (tc_left(&c) < host_size || !has_digits(c.at, 0x0080800080808080) || /* 2026-12- */
        !has_digits(c.at + 8, 0x8080008080008080) ||                        /* 25 11:45 */
        !has_digits(c.at + 15, 0x8080800080800000))                         /* 5:05.616 */
        return false;
    *m = (moment){digits_at(c.at, 4),
                  digits_at(c.at + 5, 2),
                  digits_at(c.at + 8, 2),
                  digits_at(c.at + 11, 2),
                  digits_at(c.at + 14, 2),
                  digits_at(c.at + 17, 2),
                  1000 * digits_at(c.at + 20, 3)};
    c.at += host_size;
    if (TC_TAKE(&c, ".") && tc_leading_bytes(tc_bytes_within(tc_peek8(&c, 0), '0', '9')) == 3)
        m->microsecond += digits_at(c.at, 3);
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
