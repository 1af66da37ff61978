PORT ?= 6379
REDIS_SERVER ?= redis-server
PREFIX ?= /usr/local
SERVERS ?= redis-server=6.2 redis-server=7.0 redis-server=7.2 redis-server=7.4 redis-server=8.8 valkey-server=9.1
CPUS ?= x86_64 aarch64
# The tests that are left out depend on time, on memory figures, or on programs built for this CPU.
ARM_TESTS ?= --skip program:: --skip crashes:: --skip cluster:: --skip memory --skip window --skip sweeper:: \
	--skip populating:: --skip huge_pages:: --skip large_layers:: --skip manual:: --skip examples:: --skip subscribers::
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(notdir $(wildcard tests/fixtures/fuzz/*))

export REDIS_SERVER
# redis.conf names the module by this path.
export CARGO_TARGET_DIR := $(CURDIR)/target
BUILT := target/release
MODULE := $(BUILT)/libbloomline.so
PROGRAM := $(BUILT)/bloomline
# macOS calls the module a .dylib. A link gives it the same name as elsewhere.
LINK_MODULE := $(if $(filter Darwin,$(shell uname -s)),ln -sf libbloomline.dylib $(MODULE))
VENV := target/venv
export PYTHON := $(CURDIR)/$(VENV)/bin/python
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

# Two set-ups at once would fight over apt.
.NOTPARALLEL:
.PHONY: build module run test test-clients test-matrix test-upgrade test-arm check-mac test-valgrind soak fuzz lint \
	bench bench-scale install uninstall package clean help server

build: ## Build libbloomline.so and the program bloomline in target/release
	@scripts/setup.sh build
	cargo build --release --locked
	@$(LINK_MODULE)

module: ## Build only libbloomline.so, which is quicker
	@scripts/setup.sh build
	cargo build --release --locked --no-default-features --features module
	@$(LINK_MODULE)

server:
	@scripts/setup.sh build server

run: server module ## Start a server with the module (PORT=, REDIS_SERVER=)
	@mkdir -p data
	@# Perl holds the lock, because macOS has no flock.
	@exec perl -e '$$^F = 99; open(DATA, "<data") && flock(DATA, 6) or die "Another server is already using data/.\n";' \
		-e 'exec @ARGV or die "Cannot run $$ARGV[0]: $$!\n"' \
		"$(REDIS_SERVER)" ./redis.conf --port $(PORT)

test: server ## Run the unit, integration and example tests
	@scripts/setup.sh tests
	cargo test --locked

test-clients: server $(VENV)/installed tests/clients/node_modules ## Test the Python package, redis-py and node-redis
	cargo test --locked --test server -- --ignored clients

test-matrix: ## Run the integration tests on each of SERVERS, installed from conda-forge
	@scripts/setup.sh build
	@set -e; for server in $(SERVERS); do \
		program=$$(scripts/server.sh $$server); echo "== $$server"; \
		REDIS_SERVER=$$program cargo test --locked --test server --quiet; \
	done

test-upgrade: server ## Test upgrades from earlier releases, which are built from git history
	cargo test --locked --test server -- --ignored upgrade::

test-arm: server ## Run the tests on an emulated ARM64 CPU (ARM_TESTS= chooses the server tests)
	@scripts/setup.sh qemu
	scripts/cross.sh aarch64 cargo test --locked --no-default-features --features module --test sketch --quiet
	@set -e; REDIS_SERVER=$$(scripts/arm-server.sh); \
		export BLOOMLINE_MODULE="$(CURDIR)/target/aarch64-unknown-linux-gnu/debug/deps/libbloomline.so"; \
		cargo test --locked --test server --quiet -- --ignored arm::; \
		cargo test --locked --test server --quiet -- $(ARM_TESTS)

# The C compiler and headers are Linux's, so this checks only the Rust.
check-mac: ## Check that the module's code compiles for macOS
	rustup target add aarch64-apple-darwin
	scripts/cross.sh aarch64 env CC_aarch64_apple_darwin=aarch64-linux-gnu-gcc CRATE_CC_NO_DEFAULTS=1 \
		BINDGEN_EXTRA_CLANG_ARGS="--target=aarch64-linux-gnu --sysroot=/usr/aarch64-linux-gnu" \
		cargo check --locked --target aarch64-apple-darwin --no-default-features --features module

test-valgrind: server ## Run the tests of one server with that server under valgrind
	VALGRIND=1 cargo test --locked --test server -- --skip cluster:: --skip crashes:: --skip memory --skip windows:: \
		--skip failed_replay:: --skip program:: --skip populating:: --skip large_layers::

soak: server ## Run the long versions of the crash, replication, model and damage tests
	SOAK=1 cargo test --locked --test server -- crashes:: replication:: model:: damage::

fuzz: ## Fuzz each of FUZZ_TARGETS for FUZZ_SECONDS (needs a C++ compiler)
	@scripts/setup.sh build
	cp Cargo.lock fuzz/
	RUSTC_BOOTSTRAP=1 cargo build --manifest-path fuzz/Cargo.toml --target-dir target/fuzz
	@set -e; for target in $(FUZZ_TARGETS); do \
		mkdir -p fuzz/corpus/$$target fuzz/artifacts/$$target; echo "== $$target"; \
		target/fuzz/debug/$$target fuzz/corpus/$$target tests/fixtures/fuzz/$$target \
			-artifact_prefix=fuzz/artifacts/$$target/ -max_total_time=$(FUZZ_SECONDS) -timeout=5 -malloc_limit_mb=64; \
	done

lint: $(VENV)/installed ## Check formatting, clippy, ruff and mypy
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --no-default-features --features module -- -D warnings
	cargo clippy --locked --no-default-features --features cli -- -D warnings
	$(PYTHON) -m ruff check --line-length 110 tests
	$(PYTHON) -m ruff format --line-length 110 --check tests
	cd clients/python && $(PYTHON) -m ruff check && $(PYTHON) -m ruff format --check && $(PYTHON) -m mypy

bench: server $(VENV)/installed ## Print speed figures (PEER=redisbloom.so for ratios, ONLY=section)
	PEER="$(PEER)" ONLY="$(ONLY)" cargo bench --locked --bench speed

bench-scale: server ## Load, save and reload ITEMS phone numbers (five billion, in 7 GB; FAMILY=CF deletes half of a billion)
	FAMILY="$(FAMILY)" ITEMS="$(ITEMS)" cargo bench --locked --bench scale

# After `make`, `sudo make install` needs no Rust of root's own.
$(MODULE) $(PROGRAM): Cargo.toml Cargo.lock $(shell find src -name '*.rs')
	@$(MAKE) --no-print-directory build
	@touch $(MODULE) $(PROGRAM)

install: $(PROGRAM) $(MODULE) ## Install the module, the program and the licence (PREFIX=, DESTDIR=)
	mkdir -p $(foreach folder,bin lib/bloomline share/doc/bloomline,"$(DESTDIR)$(PREFIX)/$(folder)")
	install -m 755 $(MODULE) "$(DESTDIR)$(PREFIX)/lib/bloomline/libbloomline.so"
	install -m 755 $(PROGRAM) "$(DESTDIR)$(PREFIX)/bin/bloomline"
	install -m 644 LICENSE "$(DESTDIR)$(PREFIX)/share/doc/bloomline/LICENSE"
	@echo "Add this line to redis.conf: loadmodule $$(cd "$(PREFIX)" 2>/dev/null && pwd || echo "$(PREFIX)")/lib/bloomline/libbloomline.so"

uninstall: ## Remove what install installed
	rm -rf "$(DESTDIR)$(PREFIX)/bin/bloomline" "$(DESTDIR)$(PREFIX)/lib/bloomline" "$(DESTDIR)$(PREFIX)/share/doc/bloomline"

package: ## Write a tarball and a .deb for each of CPUS to dist/, with checksums
	@set -e; for cpu in $(CPUS); do scripts/package.sh $(VERSION) $$cpu; done
	cd dist && sha256sum bloomline?$(VERSION)* >SHA256SUMS

clean: ## Remove what was built; data/ stays
	rm -rf target dist tests/clients/node_modules

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' Makefile

$(VENV)/installed: tests/clients/requirements.txt
	@scripts/setup.sh python
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r tests/clients/requirements.txt
	@touch $@

tests/clients/node_modules: tests/clients/package.json
	@scripts/setup.sh node
	cd tests/clients && npm install --silent --no-package-lock --no-audit --no-fund
	@touch $@
