.PHONY: test-cluster
## make test-cluster    test --via and examples/slurm with a private sshd and Slurm
test-cluster: all packages
	@scripts/test-cluster
