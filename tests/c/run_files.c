/* Runs a fuzz target on files, where there is no libFuzzer. */
#include "harness.h"

int main(int argc, char **argv) {
    CHECK(argc > 1);
    for (int i = 1; i < argc; i++) {
        static uint8_t data[8 << 20];
        FILE *file = fopen(argv[i], "rb");
        CHECK(file);
        LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof data, file));
        fclose(file);
    }
    printf("%s equals scalar on %d files\n", tc_kernel_available(0), argc - 1);
    return 0;
}
