/* Chooses the kernel at run time. */
#include "kernels/kernels.h"
#include <stdatomic.h>

static _Atomic(const tc_kernel *) selected;

static const tc_kernel *available(size_t index) {
    const tc_kernel *kernels[3];
    size_t n = 0;
#if defined(__x86_64__)
    /* The builtin also checks that the operating system saves the wide registers. */
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("popcnt");
    if (has_avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi"))
        kernels[n++] = &tc_avx512_kernel;
    if (has_avx2) kernels[n++] = &tc_avx2_kernel;
#elif defined(__aarch64__)
    kernels[n++] = &tc_neon_kernel;
#endif
    kernels[n++] = &tc_scalar_kernel;
    return index < n ? kernels[index] : NULL;
}

const tc_kernel *tc_active_kernel(void) {
    const tc_kernel *kernel = atomic_load_explicit(&selected, memory_order_relaxed);
    return kernel ? kernel : available(0);
}

/* On the Xeons from Skylake to Cooper Lake, which alone have AVX-512 without its byte permutes,
 * streaming six columns takes a third longer than ordinary stores. */
bool tc_streaming_columns_pays(void) {
#if defined(__x86_64__)
    return !__builtin_cpu_supports("avx512bw") || __builtin_cpu_supports("avx512vbmi");
#else
    return true;
#endif
}

const char *tc_kernel_available(size_t index) {
    const tc_kernel *kernel = available(index);
    return kernel ? kernel->name : NULL;
}

const char *tc_kernel_name(void) {
    return tc_active_kernel()->name;
}

bool tc_kernel_select(const char *name) {
    const tc_kernel *kernel;
    for (size_t i = 0; (kernel = available(i)); i++) {
        if (strcmp(kernel->name, name) != 0) continue;
        atomic_store_explicit(&selected, kernel, memory_order_relaxed);
        return true;
    }
    return false;
}
