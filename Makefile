# Builds isotune, isotuned and isotune-worker into $(BUILD)/bin. `make help` lists the other
# targets, which are in mk/.
VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
# A CUDA_HOME that is set is the only place where the headers are sought.
ifeq ($(origin CUDA_HOME),undefined)
CUDA_HOME := $(patsubst %/bin/nvcc,%,$(realpath $(firstword \
	$(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))))
SEARCH := --or-packages
endif
CUDA_HEADERS := $(shell scripts/cuda-headers '$(CUDA_HOME)' $(SEARCH))
HAVE_CUDA := $(if $(CUDA_HEADERS),1,0)

PROJECT_FLAGS := -std=c11 -D_GNU_SOURCE -I. -Wall -Wextra -Wshadow -Wformat=2 \
	-Wno-format-nonliteral -Wmissing-prototypes $(if $(WERROR),-Werror) \
	-DISOTUNE_VERSION='"$(VERSION)"' -DISOTUNE_HAVE_CUDA=$(HAVE_CUDA)
ifeq ($(HAVE_CUDA),1)
PROJECT_FLAGS += $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_HEADERS))) \
	-DISOTUNE_CUDA_HOME='"$(CUDA_HOME)"'
else
LEFT_OUT := worker/cuda/%
endif
COMMON_LIBS := -Wl,--as-needed -lcjson -lnettle -lz -lm -ldl
DAEMON_LIBS := -luv -lsqlite3 -lsystemd -pthread

sources = $(filter-out $(LEFT_OUT),$(sort $(wildcard $(1)/*.c $(1)/*/*.c)))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$(1)))
link = mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(COMMON_LIBS) $(1)
PROGRAMS := $(addprefix $(BUILD)/bin/,isotune isotuned isotune-worker)

.PHONY: all clean help
.DELETE_ON_ERROR:
.SECONDARY:
all: $(PROGRAMS)

$(BUILD)/obj/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/lib%.a:
	@rm -f $@ && $(AR) qcs $@ $^
$(BUILD)/libcommon.a: $(call objects,common)
$(foreach part,daemon worker client,$(eval \
	$(BUILD)/lib$(part).a: $(filter-out %/$(part)/main.o,$(call objects,$(part)))))

$(BUILD)/bin/isotuned: $(BUILD)/obj/daemon/main.o $(BUILD)/libdaemon.a $(BUILD)/libcommon.a
	@$(call link,$(DAEMON_LIBS))
$(BUILD)/bin/isotune-worker: $(BUILD)/obj/worker/main.o $(BUILD)/libworker.a $(BUILD)/libcommon.a
	@$(call link)
$(BUILD)/bin/isotune: $(BUILD)/obj/client/main.o $(BUILD)/libclient.a $(BUILD)/libcommon.a
	@$(call link)

clean:
	rm -rf $(BUILD)

help:
	@sed -n 's/^## //p' $(sort $(wildcard mk/*.mk))

include $(sort $(wildcard mk/*.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
