PREFIX ?= /usr/local
DIST := $(BUILD)/dist

# With these, the build folder serves as a prefix for CMake and Make too.
CMAKE_PACKAGE := $(BUILD)/share/cmake/isotune
BUILD_GLUE := $(BUILD)/share/isotune/isotune.mk $(CMAKE_PACKAGE)/isotuneConfig.cmake \
	$(CMAKE_PACKAGE)/isotuneConfigVersion.cmake
all: $(BUILD_GLUE)
$(BUILD)/share/isotune/isotune.mk: client/make/isotune.mk
	@install -D -m 644 $< $@
all: $(BUILD)/share/isotune/job.schema.json
$(BUILD)/share/isotune/job.schema.json: client/init/job.schema.json
	@install -D -m 644 $< $@
$(CMAKE_PACKAGE)/%: client/cmake/% $(BUILD)/flags
	@mkdir -p $(@D) && sed 's/@VERSION@/$(VERSION)/' $< >$@

# An RPATH, unlike a RUNPATH, also finds the libraries' own libraries.
RELOCATABLE := $(PROGRAMS:$(BUILD)/bin/%=$(BUILD)/relocatable/%)
RPATH := -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/isotune'
$(BUILD)/relocatable/isotune: $(BUILD)/obj/client/main.o $(BUILD)/libclient.a $(BUILD)/libcommon.a
$(BUILD)/relocatable/isotuned: $(BUILD)/obj/daemon/main.o $(BUILD)/libdaemon.a $(BUILD)/libcommon.a
$(BUILD)/relocatable/isotune-worker: $(BUILD)/obj/worker/main.o $(BUILD)/libworker.a \
	$(BUILD)/libcommon.a
$(RELOCATABLE):
	@$(call link,$(DAEMON_LIBS) $(RPATH))

.PHONY: install deb dist wheel bundle
## make install         install under PREFIX (/usr/local), inside DESTDIR if that is set
install: all
	@packaging/install "$(PREFIX)" "$(DESTDIR)"
	@echo "Installed in $(DESTDIR)$(PREFIX)"

## make deb             make a Debian package in build/dist
deb: all
	@packaging/deb $(VERSION) $(DIST)

## make dist            make a relocatable tarball, with its libraries, in build/dist
dist: all $(RELOCATABLE)
	@packaging/tarball $(VERSION) $(DIST)

# pip runs packaging/wheel_hook.py, which makes `bundle` in $(BUILD)/wheel with a make of its own.
## make wheel           make a Python wheel, with the programs and their libraries, in build/dist
wheel: | packages
	@rm -f $(DIST)/isotune-*.whl
	@env -u MAKEFLAGS -u MAKELEVEL scripts/python pip -m pip wheel --quiet --no-deps -w $(DIST) .
	@echo $(DIST)/isotune-*.whl

bundle: all $(RELOCATABLE)
	@packaging/bundle $(BUILD)/bundle

test: dist wheel $(if $(shell command -v dpkg),deb)
test-gpu: dist
