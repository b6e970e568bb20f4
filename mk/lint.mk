# Each C file has a stamp, so a second run checks only what has changed.
LINT := $(BUILD)/lint
LINT_FOLDERS := common daemon worker client tests
LINT_SOURCES := $(filter-out $(LEFT_OUT) $(if $(LEFT_OUT),tests/support/stand_in/% %/kit/cuda.c), \
	$(shell find $(LINT_FOLDERS) -name '*.c' -not -path 'tests/fixtures/*' -not -path '*/corpus/*' \
		-not -path '*/kernels/*'))
LINT_HEADERS := $(shell find $(LINT_FOLDERS) -name '*.h' -not -path 'tests/fixtures/*' \
	-not -path '*/corpus/*' -not -path '*/kernels/*')
LINT_STAMPS := $(LINT_SOURCES:%=$(LINT)/%.checked)
PYTHON_LINTERS := ruff==0.17.8 mypy==2.5.0

.PHONY: lint lint-format lint-python lint-shell
## make lint            clang-format, clang-tidy, -Werror, ruff, mypy and shellcheck
lint: lint-format lint-python lint-shell $(LINT_STAMPS)

lint-format: | packages
	@clang-format --dry-run --Werror $(LINT_SOURCES) $(LINT_HEADERS)

# Some of the compiler's warnings need the optimiser, so this is a whole compile.
$(LINT)/%.checked: % .clang-tidy $(BUILD)/flags
	@mkdir -p $(@D)
	@echo "lint $<"
	@$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) -O2 -Werror -MMD -MP -MT $@ -MF $@.d -S -o /dev/null $<
	@clang-tidy --quiet $< -- $(PROJECT_FLAGS) $(CPPFLAGS) $(TIDY_FLAGS) -fno-caret-diagnostics
	@touch $@
-include $(wildcard $(LINT_STAMPS:=.d))

$(filter $(LINT)/tests/unit/%,$(LINT_STAMPS)): tests/support/criterion_model.h
$(LINT)/tests/unit/%: TIDY_FLAGS := -include tests/support/criterion_model.h

# Debian 12 has no ruff, so these two come from PyPI unless they are on the PATH.
lint-python: export PATH := $(abspath $(LINT))/venv/bin:$(PATH)
lint-python: | packages
	@{ ruff --version && mypy --version; } >/dev/null 2>&1 || { \
		echo "Installing $(PYTHON_LINTERS) into $(LINT)/venv" && python3 -m venv $(LINT)/venv && \
		$(LINT)/venv/bin/pip install --quiet $(PYTHON_LINTERS); }
	@ruff check --quiet . && ruff format --check --quiet .
	@mypy --no-error-summary client/python/isotune worker/python scripts packaging

lint-shell: | packages
	@shellcheck -x $$(grep -rlE '^(#!.*sh$$|# shellcheck shell)' .ci $(wildcard scripts packaging examples))
