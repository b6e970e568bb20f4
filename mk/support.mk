# Small programs that the end-to-end tests drive. Other makefiles add prerequisites to `support`.
.PHONY: support
support: $(BUILD)/support/evaluate

$(BUILD)/support/evaluate: $(BUILD)/obj/tests/support/evaluate.o $(BUILD)/libcommon.a
	@$(call link)
