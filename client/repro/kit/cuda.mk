# Included by ../Makefile, which sets ARCH, and the binary and the options of each unit.
NVCC ?= $(firstword $(CUDACXX) $(shell command -v nvcc) $(wildcard $(CUDA_HOME)/bin/nvcc) \
	/usr/local/cuda/bin/nvcc)
# The folder that holds CUTLASS's include/. By default it is that of pip's nvidia-cutlass.
ifndef CUTLASS
CUTLASS := $(shell python3 -c 'import importlib.util as u; \
	print(u.find_spec("cutlass_library").submodule_search_locations[0] + "/source")' 2>/dev/null)
endif

KIT := $(addprefix kit/,main.c outcome.c buffers.c compare.c cuda.c cubin.c launcher.c)
TOOLKIT := $(dir $(realpath $(shell command -v $(NVCC))))..
TARGET := $(if $(filter sm_%,$(ARCH)),-arch=$(ARCH:sm_%=compute_%) -code=$(ARCH),-arch=$(ARCH))
COMPILE = cd src && $(NVCC) $(TARGET) -lineinfo -Xcompiler=@../$*.options $($*_options) -o ../$@ ../$<
# These are no options, since nvcc would hand their text to a shell.
ifneq ($(CUTLASS),)
export CPLUS_INCLUDE_PATH := $(CUTLASS)/include:$(CUTLASS)/tools/util/include$(if \
	$(CPLUS_INCLUDE_PATH),:$(CPLUS_INCLUDE_PATH))
endif

# Everything is built each time, so that an edit anywhere in src/ takes effect.
.PHONY: run FORCE
repro: $(candidate_binary) $(reference_binary)
	$(NVCC) -O2 -g -D_GNU_SOURCE -Ikit -cudart none -o $@ problem.c $(KIT) -ldl -lm
%.cubin: %.cu FORCE
	$(COMPILE) -cubin
%.so: %.cu FORCE
	$(COMPILE) -shared $(foreach lib,lib64 lib,-L$(TOOLKIT)/$(lib) -Xlinker=-rpath=$(TOOLKIT)/$(lib))
run: repro
	./repro
