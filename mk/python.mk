# The Python package, where isotune-worker looks for it.
PYTHON_PACKAGE := $(patsubst client/python/%,$(BUILD)/share/isotune/python/%,$(shell \
	find client/python/isotune -name '[!.]*.py' -o -name py.typed))

.PHONY: python-package
all python-package: $(PYTHON_PACKAGE)

$(BUILD)/share/isotune/python/%: client/python/%
	@install -D -m 644 $< $@
