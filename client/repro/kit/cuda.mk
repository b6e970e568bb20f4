# Included by ../Makefile, which sets ARCH, UNITS and OPTIONS.
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard $(CUDA_HOME)/bin/nvcc) /usr/local/cuda/bin/nvcc)
KIT := $(addprefix kit/,main.c outcome.c buffers.c compare.c cuda.c cubin.c)

# Everything is built each time, so that an edit anywhere in src/ takes effect.
.PHONY: run FORCE
repro: $(UNITS:=.cubin)
	$(NVCC) -O2 -g -D_GNU_SOURCE -Ikit -cudart none -o $@ problem.c $(KIT) -ldl -lm
%.cubin: %.cu FORCE
	$(NVCC) -cubin -arch=$(ARCH) -lineinfo --expt-relaxed-constexpr $(OPTIONS) -o $@ $<
run: repro
	./repro
