# Small programs that the end-to-end tests drive. Other makefiles add prerequisites to `support`.
.PHONY: support
support: $(BUILD)/support/evaluate $(BUILD)/support/translate

$(BUILD)/support/evaluate: $(BUILD)/obj/tests/support/evaluate.o $(BUILD)/libcommon.a
	@$(call link)
$(BUILD)/support/translate: $(BUILD)/obj/tests/support/translate.o $(BUILD)/libclient.a \
	$(BUILD)/libcommon.a
	@$(call link)
