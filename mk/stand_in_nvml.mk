# A libnvidia-ml.so.1 for tests, beside the stand-in driver.
ifeq ($(HAVE_CUDA),1)
STAND_IN_NVML := $(BUILD)/support/stand-in/libnvidia-ml.so.1
STAND_IN_NVML_OBJECTS := $(call objects,tests/support/stand_in_nvml)
support: $(STAND_IN_NVML)
$(STAND_IN_NVML_OBJECTS): PROJECT_FLAGS += -fPIC
$(STAND_IN_NVML): $(STAND_IN_NVML_OBJECTS) $(BUILD)/obj/tests/support/stand_in/script.o
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,libnvidia-ml.so.1 -o $@ $^ -lcjson
endif
