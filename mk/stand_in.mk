# A libcuda.so.1 for tests. tests/support/stand_in/README.md describes it.
.PHONY: support
support:

ifeq ($(HAVE_CUDA),1)
STAND_IN := $(BUILD)/support/stand-in/libcuda.so.1
STAND_IN_OBJECTS := $(call objects,tests/support/stand_in)
support: $(STAND_IN)
# It defines entry points that older toolkits do not declare.
$(STAND_IN_OBJECTS): PROJECT_FLAGS += -fPIC -Wno-missing-prototypes
$(STAND_IN): $(STAND_IN_OBJECTS)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,libcuda.so.1 -o $@ $^ -lcjson -lm -ldl
endif
