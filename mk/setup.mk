# What comes before compiling: system packages, parallel jobs, and a record of the flags.

# A -j on the command line wins. `make clean all` must stay in order.
ifeq ($(MAKELEVEL)$(filter clean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc) --no-print-directory
endif

# These goals install what they lack (scripts/need has a list for each); others only name it.
INSTALLING_GOALS := $(filter demo test test-sanitize test-gpu test-gpu-quick test-cluster lint \
	test-toolkits fuzz deb wheel,$(MAKECMDGOALS))

.PHONY: packages
packages:
	@CC='$(CC) $(CPPFLAGS)' scripts/need $(if $(INSTALLING_GOALS),--install) build $(INSTALLING_GOALS)

# Every object depends on this file, which is rewritten only when it would read differently.
export RECORDED_FLAGS := $(strip $(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS))
ifneq ($(RECORDED_FLAGS),$(strip $(file <$(BUILD)/flags)))
.PHONY: $(BUILD)/flags
endif
$(BUILD)/flags: | packages
	@mkdir -p $(@D)
	@printf '%s\n' "$$RECORDED_FLAGS" >$@
ifeq ($(HAVE_CUDA),0)
	@echo "No CUDA toolkit was found, so only the host back end is built. CUDA_HOME names one."
	@$(if $(SEARCH),,echo "CUDA_HOME='$(CUDA_HOME)' lacks cuda.h or nvrtc.h of CUDA 12 or later.")
	@echo "Headers are enough. With CUDA_HOME unset: pip install nvidia-cuda-runtime nvidia-cuda-nvrtc"
endif
