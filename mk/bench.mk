# Programs that the benchmarks in tests/bench run.
.PHONY: bench-programs
bench: bench-programs
bench-programs: $(BUILD)/bench/context-floor support $(BUILD)/bench/search-driver

$(BUILD)/bench/context-floor: $(BUILD)/obj/tests/bench/context_floor.o $(BUILD)/libcommon.a
	@$(call link)
$(BUILD)/bench/search-driver: $(BUILD)/obj/tests/bench/search_driver.o $(BUILD)/libcommon.a
	@$(call link)
