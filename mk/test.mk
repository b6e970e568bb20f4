# Each of these runs one script, which also works by itself on the programs in $ISOTUNE_BUILD.
export ISOTUNE_BUILD := $(BUILD)
# Tests start Python hundreds of times, and each would compile its modules again.
unexport PYTHONDONTWRITEBYTECODE
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: demo test test-programs test-sanitize test-gpu test-gpu-quick bench
## make demo            tune a kernel that has real faults, on the GPU or else on the host
demo: all
	@scripts/demo

test-programs: all support $(patsubst tests/%,$(BUILD)/%,$(wildcard tests/unit/*))

## make test            run every test that needs no GPU
test: test-programs
	@scripts/python xdist,jsonschema scripts/test.py tests/install tests/e2e

# ASan must leave a candidate's own signals alone, and abort so that Criterion notices a leak.
## make test-sanitize   the unit and end-to-end tests under ASan and UBSan
test-sanitize: | packages
	@$(MAKE) BUILD=$(BUILD)/sanitize CFLAGS='$(SANITIZE)' test-programs
	@ISOTUNE_BUILD=$(BUILD)/sanitize UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1 \
		ASAN_OPTIONS=abort_on_error=1:handle_segv=0:handle_sigbus=0:handle_sigfpe=0 \
		scripts/python xdist,jsonschema scripts/test.py tests/e2e

## make test-gpu        run the tests that need a GPU
test-gpu: all
	@scripts/python pytest -m pytest tests/gpu

## make test-gpu-quick  a few of those: faults, wrong results, timing and a Python job
test-gpu-quick: all
	@scripts/python pytest -m pytest tests/gpu -m quick

# A benchmark that needs a program of its own adds it to this target's prerequisites.
## make bench           run the main benchmarks, or BENCHMARKS (names, or `all`); most need a GPU
bench: all
	@scripts/bench $(BENCHMARKS)
