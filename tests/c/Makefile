# The C core's own checks. Run from the project's root: make -f tests/c/Makefile TARGET
BUILD ?= build/c
PYTHON ?= python3
# A fixed number of seeded runs. For a long run: FUZZ_LIMIT=-max_total_time=600
FUZZ_LIMIT ?= -runs=20000 -seed=1

SOURCES := $(wildcard csrc/*/*.c)
INPUTS := $(SOURCES) $(wildcard csrc/*/*.h tests/c/*.h)
FLAGS := -std=c11 -g -Icsrc -I$(BUILD)/seeds -Wall -Wextra -Werror
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZERS := log table flat hex_rows operations topo operand_file
CROSS := aarch64-linux-gnu-gcc $(FLAGS) -O3 -static

.PHONY: all warnings sanitize aarch64 fuzz
.SECONDARY:
all: warnings sanitize aarch64 fuzz

warnings:
	for source in $(SOURCES); do $(CC) $(FLAGS) -Wpedantic -O3 -c $$source -o /dev/null || exit 1; done

$(BUILD)/seeds: tests/c/make_seeds.py csrc/api/rows.h
	$(PYTHON) $< $@ && touch $@

sanitize: $(BUILD)/seeds
	$(CC) $(FLAGS) $(SANITIZE) tests/c/test_kernels.c $(SOURCES) -o $(BUILD)/kernels
	$(BUILD)/kernels

aarch64: $(BUILD)/seeds
	$(CROSS) tests/c/test_kernels.c $(SOURCES) -o $(BUILD)/kernels-aarch64
	$(CROSS) tests/c/fuzz_log.c tests/c/run_files.c $(SOURCES) -o $(BUILD)/logs-aarch64
	qemu-aarch64 $(BUILD)/kernels-aarch64 neon
	@qemu-aarch64 $(BUILD)/logs-aarch64 $(BUILD)/seeds/whole_logs/* $(BUILD)/seeds/log/*

$(BUILD)/objects/%.o: %.c $(INPUTS) $(BUILD)/seeds
	@mkdir -p $(@D)
	@clang $(FLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -c $< -o $@

$(BUILD)/fuzz_%: $(BUILD)/objects/tests/c/fuzz_%.o $(SOURCES:%.c=$(BUILD)/objects/%.o)
	@clang $(SANITIZE) -fsanitize=fuzzer $^ -o $@

fuzz: $(FUZZERS:%=fuzz-%)

fuzz-%: $(BUILD)/fuzz_% $(BUILD)/seeds
	@rm -rf $(BUILD)/corpus/$* && mkdir -p $(BUILD)/corpus/$*
	$< $(FUZZ_LIMIT) -max_len=16384 -timeout=20 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
		-artifact_prefix=$(BUILD)/ $(BUILD)/corpus/$* $(BUILD)/seeds/$*
