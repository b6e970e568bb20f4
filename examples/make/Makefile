ISOTUNE_PREFIX ?= $(dir $(realpath $(shell command -v isotune)))..
include $(ISOTUNE_PREFIX)/share/isotune/isotune.mk

USE_CUDA ?= $(if $(filter GPU lock,$(shell nvidia-smi -L 2>/dev/null) $(ISOTUNE_MODE)),ON,OFF)
ifeq ($(USE_CUDA),ON)
JOB := ../saxpy/saxpy.json
OBJECTS := build/main.cu.o build/saxpy.cu.o
COMPILER := nvcc
else
JOB := ../saxpy/saxpy_host.json
OBJECTS := build/main.c.o build/saxpy_host.c.o
COMPILER := $(CC)
endif

ISOTUNE_LOCK := ../saxpy/isotune.lock
$(call isotune_kernel,build/saxpy_tuned.h,$(JOB),--prefix=)

build/saxpy: $(OBJECTS)
	$(COMPILER) -o $@ $^

build/%.o: ../saxpy/% build/saxpy_tuned.h
	$(COMPILER) -O2 -Ibuild -MMD -MP -c -o $@ $<

-include $(OBJECTS:.o=.d)
