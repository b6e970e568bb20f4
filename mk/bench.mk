# `make bench` compares with Kernel Tuner; the other benchmarks are listed in docs/figures.md.
.PHONY: bench bench-programs
BENCH_PYTHON ?= python3
bench-programs: $(BUILD)/bench/context-floor

$(BUILD)/bench/context-floor: $(BUILD)/obj/tests/bench/context_floor.o $(BUILD)/libcommon.a
	@$(call link)

bench: all bench-programs
	ISOTUNE_BUILD=$(BUILD) $(BENCH_PYTHON) tests/bench/tuning_speed.py $(BENCH_FLAGS)
