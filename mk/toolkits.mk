# NVRTC and the headers of other CUDA releases, laid out as pip does in an environment.
TOOLKITS := $(patsubst tests/%.txt,$(BUILD)/%/installed,$(wildcard tests/toolkits/*.txt))

.PHONY: test-toolkits
## make test-toolkits   compile and tune with the oldest and newest NVRTC, and an old stand-in driver
test-toolkits: all support $(TOOLKITS)
	@scripts/python xdist -m pytest -q -n auto tests/toolkits
test-venvs: $(TOOLKITS)

$(BUILD)/toolkits/%/installed: tests/toolkits/%.txt
	@rm -rf $(@D) && mkdir -p $(@D)/bin
	scripts/python pip -m pip install --quiet --no-deps --no-compile -r $< \
		--target $(@D)/lib/python3/site-packages
	@touch $@
