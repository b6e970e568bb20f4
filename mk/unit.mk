# One Criterion program for each folder of tests/unit, linked with the part of that name.
UNIT_PARTS := $(notdir $(wildcard tests/unit/*))
UNIT_PROGRAMS := $(addprefix $(BUILD)/unit/,$(UNIT_PARTS))
$(foreach part,$(UNIT_PARTS),$(eval $(BUILD)/unit/$(part): $(call objects,tests/unit/$(part)) \
	$(filter $(BUILD)/lib$(part).a,$(BUILD)/libdaemon.a $(BUILD)/libworker.a $(BUILD)/libclient.a) \
	$(BUILD)/libcommon.a))

$(BUILD)/unit/%:
	@$(call link,$(DAEMON_LIBS) -lcriterion)
