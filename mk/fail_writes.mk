# Preloaded by tests, so it is built without CFLAGS: it must not need a sanitizer's runtime.
support: $(BUILD)/support/fail_writes.so
$(BUILD)/support/fail_writes.so: tests/support/fail_writes.c $(BUILD)/flags
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_FLAGS) -O1 -fPIC -shared -o $@ $<
