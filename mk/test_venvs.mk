# Tests against packages from PyPI. Each suite has a virtual environment of its own.
FRAMEWORKS := $(BUILD)/frameworks
PEER_VENV := $(BUILD)/peer-venv

.PHONY: test-adapters test-exports test-venvs
## make test-adapters   test against the real torch, Triton and Helion, with or without a GPU
test-adapters: all $(if $(FRAMEWORKS_PYTHON),,$(FRAMEWORKS)/installed)
	@$(or $(FRAMEWORKS_PYTHON),$(FRAMEWORKS)/bin/python) -m pytest -q tests/adapters \
		$(addprefix tests/e2e/test_python_,checking.py effects.py reference.py rules.py second_set.py) \
		$(if $(FRAMEWORKS_PYTHON),,-n auto --dist=loadgroup)

## make test-exports    check T4 and cache files against the kernel-tuner package
test-exports: all $(PEER_VENV)/installed
	@$(PEER_VENV)/bin/python -m pytest tests/e2e/test_report_exports.py

## make test-venvs      only download what those two need, which is gigabytes
test-venvs: $(if $(FRAMEWORKS_PYTHON),,$(FRAMEWORKS)/installed) $(PEER_VENV)/installed

# pip would compile thousands of modules that no test uses. Importing compiles the ones that matter,
# which a confined worker could not save for itself.
$(FRAMEWORKS)/installed: tests/adapters/requirements.txt
$(FRAMEWORKS)/installed: IMPORTS := torch, triton, helion
$(PEER_VENV)/installed: tests/requirements.txt
$(PEER_VENV)/installed: IMPORTS := kernel_tuner
$(FRAMEWORKS)/installed $(PEER_VENV)/installed:
	python3 -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --no-cache-dir --no-compile -r $^
	@$(@D)/bin/python -c 'import pytest, $(IMPORTS)'
	@touch $@
