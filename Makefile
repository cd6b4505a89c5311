GO     ?= go
PREFIX ?= /usr/local
BUILD  ?= build

VERSION := $(shell sed -n 's/^const Version = "\(.*\)"/\1/p' internal/release/release.go)
DIST = muster-$(VERSION)-$(shell $(GO) env GOOS)-$(shell $(GO) env GOARCH)
DIST_ROOT = $(BUILD)/dist/$(DIST)

.PHONY: all mpirun commands install install-commands dist test bench results figures clean

all: commands build-c build-fortran-if-possible build-drop-in

include cmd/libmpi/install.mk cmd/libmpi/dropin.mk

# These let mpirun start under ulimit -v, as cmd/mpirun/address_limit_linux_amd64.go explains.
MPIRUN_FLAGS_linux_amd64 = -ldflags="-E start_within_address_limit -T 0x20401000"

# Without cgo a command is static, so that mpirun can ship itself to other hosts. Only fabrics need it.
mpirun:
	CGO_ENABLED=0 $(GO) build $(MPIRUN_FLAGS_$(shell $(GO) env GOOS)_$(shell $(GO) env GOARCH)) -o "$(BUILD)/" ./cmd/mpirun

commands: mpirun
	CGO_ENABLED=$(if $(FABRIC_TAGS),1,0) $(GO) build $(FABRIC_TAGS) -o "$(BUILD)/" ./cmd/mpibench

# The C library needs a C compiler; install-commands needs only Go.
install: install-commands install-c install-fortran-if-possible install-drop-in

install-commands: commands
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 "$(BUILD)/mpirun" "$(BUILD)/mpibench" "$(DESTDIR)$(PREFIX)/bin"
	ln -sf mpirun "$(DESTDIR)$(PREFIX)/bin/mpiexec"

# The archive can be unpacked anywhere. Its programs hold Go's runtime, x/sys and x/crypto, which share one licence,
# and flynn/noise.
dist:
	rm -rf "$(BUILD)/dist"
	GOFLAGS="$$($(GO) env GOFLAGS) -trimpath -buildvcs=auto" $(MAKE) install BUILD="$(BUILD)/dist" DESTDIR= PREFIX="$(DIST_ROOT)"
	install -d "$(DIST_ROOT)/docs"
	install -m 644 docs/*.md docs/*.svg "$(DIST_ROOT)/docs"
	install -m 644 CHANGELOG.md LICENSE README.md "$(DIST_ROOT)"
	install -m 644 "$$($(GO) list -m -f '{{.Dir}}' golang.org/x/sys)/LICENSE" "$(DIST_ROOT)/LICENSE-Go"
	install -m 644 "$$($(GO) list -m -f '{{.Dir}}' github.com/flynn/noise)/LICENSE" "$(DIST_ROOT)/LICENSE-noise"
	tar -C "$(BUILD)/dist" --owner=0 --group=0 --numeric-owner --sort=name -czf "$(BUILD)/$(DIST).tar.gz" "$(DIST)"
	@echo "Wrote $(BUILD)/$(DIST).tar.gz"

test:
	$(GO) test ./...

# bench/run explains SWEEP, WORKLOADS, VIA, RANKS, TRANSPORT, RUNS and PEERS.
bench: commands $(if $(filter c,$(VIA)),build-c)
	bench/run "$(BUILD)" $(WORKLOADS)

# Measures bench/results again, or the files that RESULTS names, and shows them in the docs.
results: commands build-c
	bench/record "$(BUILD)" $(RESULTS)
	python3 bench/figures.py

# Writes the chart, and the tables in the README and docs/performance.md, from bench/results.
figures:
	python3 bench/figures.py

clean:
	rm -rf "$(BUILD)"
