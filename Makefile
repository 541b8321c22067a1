# make          builds everything into target/dist
# make test     runs every test
# make lint     checks formatting, clippy, ruff and mypy
#
# Each installs the Debian packages that it lacks. Rust 1.95 or later must be there already.

CARGO ?= cargo
PROFILE ?= release
TEST_PROFILE ?= dev
CARGO_TARGET_DIR ?= target
DIST ?= target/dist

BUILT := $(CARGO_TARGET_DIR)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
VENV := target/venv
BUILD_PACKAGES := gcc libc6-dev
RUN_PACKAGES := ocl-icd-libopencl1
TEST_PACKAGES := $(RUN_PACKAGES) clinfo ocl-icd-opencl-dev python3-venv

.PHONY: all build test lint toolchain clean

all: build
	install -D $(BUILT)/brolga $(DIST)/bin/brolga
	install -D -m 644 $(BUILT)/libbrolga.so $(DIST)/lib/libbrolga.so
	install -D -m 644 -t $(DIST)/lib/brolga $(BUILT)/libbrolga_trace.so $(BUILT)/libbrolga_validate.so

# Every Cargo command names the whole workspace, so that dependencies keep one set of features and are built once.
build: toolchain
	$(CARGO) build --workspace --profile $(PROFILE)

toolchain:
	@command -v $(CARGO) >/dev/null || { echo "Brolga needs Rust 1.95 or later: see https://rustup.rs" >&2; exit 1; }
	@command -v cc >/dev/null || packaging/require $(BUILD_PACKAGES)

test: toolchain
	@packaging/require $(TEST_PACKAGES)
	$(MAKE) PROFILE=$(TEST_PROFILE) DIST=target/test-dist
	$(CARGO) test --workspace --profile $(TEST_PROFILE)

PYTHON_FILES = $(shell git ls-files '*.py')
TYPED_FILES = $(shell git ls-files '*.py' ':!:tests/*' ':!:*/tests/*')

lint: toolchain $(VENV)/ready
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets -- --deny warnings
	$(if $(PYTHON_FILES),$(VENV)/bin/ruff check $(PYTHON_FILES))
	$(if $(PYTHON_FILES),$(VENV)/bin/ruff format --check $(PYTHON_FILES))
	$(if $(TYPED_FILES),$(VENV)/bin/mypy $(TYPED_FILES))

$(VENV)/ready: requirements-dev.txt
	@python3 -c 'import ensurepip' 2>/dev/null || packaging/require python3-venv
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

clean:
	rm -rf target
