# The front door. Each target first installs what it lacks, and says so; `make help` lists them.

export CARGO_TARGET_DIR ?= $(CURDIR)/target
export PATH := $(PATH):$(HOME)/.cargo/bin
# Recipes read paths from the environment, where spaces and quotes need no escaping.
export PREFIX DESTDIR

.PHONY: help build bench install tree dist wheel stage test test-full fuzz compare sweep report lint
.NOTPARALLEL:

help: ## this list
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "make %-10s %s\n", $$1, $$2 }'

# The audit library calls no function of the C library, nor may the compiler add a call to one.
AUDIT_FLAGS = -std=gnu11 -O2 -Wall -Wextra -shared -fPIC -fvisibility=hidden -ffreestanding -fno-stack-protector \
	-nostartfiles -Wl,--as-needed

build: ## the program and the libraries, optimised
	@scripts/need build
	cargo build --release -p ringway-cli -p ringway-mpich -p ringway-openmpi -p ringway-standard \
		-p ringway-ofi -p ringway-c -p ringway-fortran
	CC="$(CC)" scripts/build-fortran "$$CARGO_TARGET_DIR/release"
	$(CC) $(AUDIT_FLAGS) launch/audit/*.c -o "$$CARGO_TARGET_DIR/release/libringway_audit.so"

bench: ## measure this machine; ARGS go to `ringway bench`
	@scripts/need build
	@cargo run --release -p ringway-cli -- bench $(ARGS)

ifneq ($(filter install,$(MAKECMDGOALS)),)
ifeq ($(PREFIX),)
$(error say where to install: make install PREFIX=DIR)
endif
endif

install: build ## install into PREFIX=DIR; the tree still works when moved
	@scripts/install-tree "$$CARGO_TARGET_DIR/release" "$$DESTDIR$$PREFIX"

TREE = "$$CARGO_TARGET_DIR/dist/tree"

tree: build
	@rm -rf $(TREE)
	@scripts/install-tree "$$CARGO_TARGET_DIR/release" $(TREE)

dist: tree ## pack that tree into target/dist, as an archive and, where dpkg is, as a Debian package
	@scripts/pack-tree $(TREE) "$$CARGO_TARGET_DIR/dist"
	@! command -v dpkg-deb >/dev/null || scripts/pack-deb $(TREE) "$$CARGO_TARGET_DIR/dist"

wheel: tree ## pack that tree into target/dist, for pip
	@scripts/need peers
	@scripts/pack-wheel $(TREE) "$$CARGO_TARGET_DIR/dist"

stage: build ## install into target/stage, which the tests and comparisons use
	@scripts/install-tree "$$CARGO_TARGET_DIR/release" "$$CARGO_TARGET_DIR/stage"

test: stage ## the tests, the examples and the loom models
	@scripts/need test
	@scripts/install-peers >/dev/null
	@scripts/unpack-sshd >/dev/null
	@scripts/unpack-slurm >/dev/null
	@scripts/unpack-openmpi >/dev/null
	cargo test --workspace --tests --no-fail-fast
	cargo test --workspace --doc
	for example in engine/examples/*.rs; do \
		timeout 600 cargo run --example "$$(basename "$$example" .rs)" || exit; \
	done
	python3 -m unittest discover -s benches/compare
	scripts/loom

test-full: test ## those, the long runs, and rustdoc: over an hour
	cargo test --workspace --tests --no-fail-fast -- --ignored --test-threads 1
	for abi in standard openmpi; do \
		TEST_ABI=$$abi cargo test --workspace --test mpi --test threads --no-fail-fast || exit; \
	done
	cargo test --workspace --bench '*'
	python3 -m unittest discover -s benches/compare -p 'slow_*.py'
# Only libraries: the program and the engine are both called ringway, and their pages would collide.
	RUSTDOCFLAGS='-D warnings' cargo doc --workspace --no-deps --lib

fuzz: ## the decoders under cargo-fuzz; ARGS are the seconds for each target, and the targets
	@scripts/need fuzz
	@scripts/fuzz $(ARGS)

COMPARE = python3 benches/compare/compare.py --prefix "$$CARGO_TARGET_DIR/stage"

compare: stage ## Ringway beside Open MPI, MPICH and Intel MPI; ARGS go to benches/compare/compare.py
	@scripts/need peers
	@$(COMPARE) $(ARGS)

sweep: stage ## the same comparison over all message sizes
	@scripts/need peers
	@$(COMPARE) --sweep $(ARGS)

report: stage ## the RDMA tests, and a comparison with UCX, on your own HOSTS=THIS,OTHER; ARGS go to two_hosts.py
	@scripts/need test
	@python3 benches/compare/two_hosts.py --prefix "$$CARGO_TARGET_DIR/stage" "$$HOSTS" $(ARGS)

lint: ## formatting, clippy, shellcheck, ruff and mypy
	@scripts/lint
