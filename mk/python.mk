# The package that isotune-worker runs: the one that users import, with the worker added to it.
PYTHON_PACKAGE := $(BUILD)/share/isotune/python/isotune
PYTHON_FILES := $(shell find client/python/isotune worker/python \
	\( -name '[!.]*.py' -o -name py.typed \) -printf '%P\n')

.PHONY: python-package
all python-package: $(addprefix $(PYTHON_PACKAGE)/,$(PYTHON_FILES))

$(PYTHON_PACKAGE)/%: client/python/isotune/%
	@install -D -m 644 $< $@
$(PYTHON_PACKAGE)/%: worker/python/%
	@install -D -m 644 $< $@
