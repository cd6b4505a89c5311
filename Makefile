GO     ?= go
PREFIX ?= /usr/local
BUILD  ?= build

.PHONY: all commands install install-commands test bench clean

all: commands build-c

include cmd/libmpi/install.mk

# Without cgo a command is static, so that mpirun can ship itself to other hosts. Only fabrics need it.
commands:
	CGO_ENABLED=0 $(GO) build -o "$(BUILD)/" ./cmd/mpirun
	CGO_ENABLED=$(if $(FABRIC_TAGS),1,0) $(GO) build $(FABRIC_TAGS) -o "$(BUILD)/" ./cmd/mpibench

# The C library needs a C compiler; install-commands needs only Go.
install: install-commands install-c

install-commands: commands
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 "$(BUILD)/mpirun" "$(BUILD)/mpibench" "$(DESTDIR)$(PREFIX)/bin"
	ln -sf mpirun "$(DESTDIR)$(PREFIX)/bin/mpiexec"

test:
	$(GO) test ./...

# bench/run explains WORKLOADS, RANKS, TRANSPORT, RUNS and PEERS.
bench: commands
	bench/run "$(BUILD)" $(WORKLOADS)

clean:
	rm -rf "$(BUILD)"
