# Each tests/fuzz/NAME.c links with libFuzzer for `make fuzz`, and with a plain main for `make test`.
FUZZ_NAMES := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_TARGETS ?= $(FUZZ_NAMES)
FUZZ_SECONDS ?= 600
FUZZ := $(BUILD)/fuzz
FUZZED_ARCHIVES := $(patsubst %,$(BUILD)/lib%.a,daemon worker client common)
FUZZ_RUNS := $(FUZZ_TARGETS:%=fuzz-%)

support: $(FUZZ_NAMES:%=$(BUILD)/support/fuzz/%)
$(BUILD)/support/fuzz/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/obj/tests/support/fuzz_replay.o \
		$(FUZZED_ARCHIVES)
	@$(call link,$(DAEMON_LIBS))

.PHONY: fuzz $(FUZZ_RUNS)
## make fuzz            fuzz each parser (FUZZ_TARGETS) for FUZZ_SECONDS, one to a core
fuzz: | packages
	@$(MAKE) --keep-going BUILD=$(FUZZ) CC=clang CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' \
		$(FUZZ_RUNS)

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(FUZZED_ARCHIVES)
	@$(call link,$(DAEMON_LIBS) -fsanitize=fuzzer)
$(FUZZ_RUNS): fuzz-%: $(BUILD)/fuzzers/%
	@scripts/fuzz $< $(FUZZ_SECONDS)
