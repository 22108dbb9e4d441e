#include "api/formats.h"

void tc_evaluate_syms(const tc_instance *instances, size_t n_instances, const uint64_t *syms,
                      const int64_t *values, int64_t *out, bool *known) {
    for (const tc_instance *own = instances; own < instances + n_instances; own++)
        for (int64_t i = 0; i < own->n_syms; i++, out++, known++) {
            uint64_t sym = syms[own->first_sym + i];
            int64_t number = (int64_t)(sym & INT64_MAX);
            bool is_constant = sym <= INT64_MAX;
            *known = is_constant || number < own->n_values;
            *out = is_constant ? number : *known ? values[own->first_value + number] : 0;
        }
}
