# $(call isotune_kernel,HEADER,JOB[,OPTIONS]) adds the rules that keep HEADER up to date with the
# winner of JOB. Set the variables below before the call. Needs GNU Make 4.2; see docs/builds.md.

isotune_beside := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))../../bin/isotune)
ISOTUNE ?= $(or $(wildcard $(isotune_beside)),isotune)
# tune, best (the store only) or lock (ISOTUNE_LOCK only, with no daemon and no GPU).
ISOTUNE_MODE ?= tune
ISOTUNE_LOCK ?=
ISOTUNE_DEVICE ?=
ISOTUNE_FLAGS ?=
ISOTUNE_MAX_CONFIGS ?=
# If not empty, the mode lock covers every GPU model of the lock file.
ISOTUNE_ALL_DEVICES ?=
# Further files of the next call, which get rules as its header does.
ISOTUNE_TABLE ?=
ISOTUNE_MODULE ?=

isotune_quote = '$(subst ','\'',$(1))'
isotune_option = $(if $(2),$(1) $(call isotune_quote,$(2)))
isotune_mode_tune = tune $(call isotune_option,--lock,$(ISOTUNE_LOCK))
isotune_mode_best = best
isotune_mode_lock = best $(call isotune_option,--lock,$(or $(ISOTUNE_LOCK),$(error \
	ISOTUNE_MODE is lock, but ISOTUNE_LOCK is not set)))$(if $(ISOTUNE_ALL_DEVICES), --all-devices)
isotune_more_files = $(ISOTUNE_TABLE) $(ISOTUNE_MODULE)

isotune_command = $(ISOTUNE) $(or $(isotune_mode_$(ISOTUNE_MODE)),$(error \
	ISOTUNE_MODE must be tune, best or lock, not '$(ISOTUNE_MODE)')) $(2) \
	--header $(1) --stamp $(1).stamp --depfile $(1).d \
	$(call isotune_option,--device,$(ISOTUNE_DEVICE)) $(strip \
	$(call isotune_option,--max-configs,$(ISOTUNE_MAX_CONFIGS)) \
	$(addprefix --table ,$(ISOTUNE_TABLE)) $(addprefix --module ,$(ISOTUNE_MODULE))) \
	$(3) $(ISOTUNE_FLAGS)

# The stamp is the real target, so a header whose text stays the same rebuilds nothing. It is also
# out of date if the command has changed, or one of its files is gone.
define isotune_rules
isotune_goal := $$(.DEFAULT_GOAL)
isotune_command_$(1) := $$(call isotune_command,$$(1),$$(2),$$(3))
ifneq ($$(strip $$(file <$(1).command) $$(words $$(wildcard $(1) $(1).d $(isotune_more_files)))),$$(strip \
	$$(isotune_command_$(1)) $$(words $(1) $(1).d $(isotune_more_files))))
.PHONY: $(1).stamp
endif
$(1) $(isotune_more_files): $(1).stamp ;
$(1).stamp: $(2)
	@mkdir -p $$(@D) && rm -f $(1).command
	$$(isotune_command_$(1))
	@printf '%s\n' $$(call isotune_quote,$$(isotune_command_$(1))) >$(1).command
-include $(1).d
.DEFAULT_GOAL := $$(isotune_goal)
ISOTUNE_TABLE :=
ISOTUNE_MODULE :=
endef

# A call hides its caller's later arguments, so OPTIONS is empty when it is left out.
isotune_kernel = $(call isotune_define,$(strip $(1)),$(strip $(2)),$(3))
isotune_define = $(eval $(isotune_rules))
