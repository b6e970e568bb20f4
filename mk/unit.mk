# One Criterion program for each folder of tests/unit, linked with the part of that name.
UNIT_PARTS := $(notdir $(wildcard tests/unit/*))
UNIT_PROGRAMS := $(addprefix $(BUILD)/unit/,$(UNIT_PARTS))
$(foreach part,$(UNIT_PARTS),$(eval $(BUILD)/unit/$(part): $(call objects,tests/unit/$(part)) \
	$(filter $(BUILD)/lib$(part).a,$(BUILD)/libdaemon.a $(BUILD)/libworker.a $(BUILD)/libclient.a) \
	$(BUILD)/libcommon.a))

$(BUILD)/unit/source: $(BUILD)/obj/tests/unit/job/sample.o

$(BUILD)/unit/%:
	@$(call link,$(DAEMON_LIBS) -lcriterion)

# The daemon's core, with a scripted executor in place of the real one. It is linked without libuv,
# so it fails to build if tuning or scheduling reaches for the machine.
$(BUILD)/unit/core: $(BUILD)/obj/tests/unit/job/sample.o $(BUILD)/libdaemon.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(BUILD)/libdaemon.a $(BUILD)/libcommon.a \
		$(COMMON_LIBS) -lsqlite3 -lcriterion
