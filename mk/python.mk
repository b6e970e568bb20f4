# The Python package, where isotune-worker looks for it.
PYTHON_PACKAGE := $(patsubst client/python/%,$(BUILD)/share/isotune/python/%,$(wildcard \
	$(addprefix client/python/isotune/,*.py */*.py py.typed)))

.PHONY: python-package
all python-package: $(PYTHON_PACKAGE)

$(BUILD)/share/isotune/python/%: client/python/%
	@install -D -m 644 $< $@
