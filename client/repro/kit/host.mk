# Included by ../Makefile, which sets the binary and the options of each unit.
KIT := $(addprefix kit/,main.c outcome.c buffers.c compare.c host.c)
CHECKS := -g $(if $(SANITIZE),-fsanitize=address -fno-omit-frame-pointer)

# Everything is built each time, so that an edit anywhere in src/ takes effect.
.PHONY: run FORCE
repro: $(candidate_binary) $(reference_binary)
	$(CC) -O2 $(CHECKS) -D_GNU_SOURCE -Ikit -o $@ problem.c $(KIT) -ldl -lm
%.so: %.c FORCE
	cd src && $(CC) -O2 -shared -fPIC -fno-semantic-interposition -Wl,-Bsymbolic $(CHECKS) \
		../$< $($*_options) -lm -o ../$@
run: repro
	./repro
