.PHONY: soak
## make soak            200 daemon kills, 200 clients and 10,000 candidates (SOAK_SEED, SOAK_SHARE)
soak: all
	@ISOTUNE_BUILD=$(BUILD) PYTHONPATH=tests scripts/python pytest tests/soak/soak.py \
		$(if $(SOAK_SEED),--seed $(SOAK_SEED)) $(if $(SOAK_SHARE),--share $(SOAK_SHARE))
