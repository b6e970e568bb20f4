PEER_VENV := $(BUILD)/peer-venv

.PHONY: test-exports
## make test-exports    check T4 and cache files against the kernel-tuner package, from PyPI
test-exports: all $(PEER_VENV)/installed
	@$(PEER_VENV)/bin/python -m pytest tests/e2e/test_report_exports.py

$(PEER_VENV)/installed: tests/requirements.txt
	python3 -m venv $(@D) && $(@D)/bin/pip install --quiet -r $<
	@touch $@
