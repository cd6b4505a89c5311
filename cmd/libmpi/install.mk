# The C library, its header and its compiler wrappers. The including Makefile runs at the root of the repository
# and defines PREFIX, DESTDIR, GO and BUILD.

LIBMPI = libmpi_abi.so.1
ENGINE = libmuster_engine.so
LIBMPI_ROOT = $(DESTDIR)$(PREFIX)
GO_CC = $(shell $(GO) env CC)

# FABRICS are built in: by default each whose header the C compiler finds, with the help of CGO_CFLAGS.
has_header = $(shell $(GO_CC) $(CGO_CPPFLAGS) $(CGO_CFLAGS) -E -include $(1) -x c /dev/null >/dev/null 2>&1 && echo $(2))
ifeq ($(origin FABRICS),undefined)
FABRICS := $(call has_header,rdma/fabric.h,ofi) $(call has_header,portals4.h,portals4)
endif
FABRIC_TAGS = $(if $(strip $(FABRICS)),-tags "$(strip $(FABRICS))")

# Go neither signals a thread to preempt it nor shrinks a stack. The map hides the runtime's symbols, which could meet
# those of another Go library in the program. internal/goruntime has the functions that the last two lines name.
ENGINE_GODEBUG = asyncpreemptoff=1,gcshrinkstackoff=1
ENGINE_LDFLAGS = '-Wl,--version-script=$(CURDIR)/cmd/libmpi/engine/engine.map' \
	-Wl,-init=muster_adapt_signals \
	-Wl,--wrap=mmap,--wrap=pthread_create,--wrap=pthread_getattr_np

FRONT_CFLAGS = -O2 -g -Wall -Wextra -fPIC -pthread '-ffile-prefix-map=$(CURDIR)=.' -DMUSTER_ENGINE='"$(ENGINE)"'
FRONT_LDFLAGS = -shared -Wl,-soname,$(LIBMPI),-z,nodelete,-z,now,--version-script=cmd/libmpi/front/exports.map -ldl
# The front gives the version without opening the engine, in the words of the Go API.
LIBRARY_VERSION = $(GO) version -m "$(BUILD)/$(ENGINE)" | \
	awk 'NR == 1 { sub(/.*: /, ""); go = $$0 } $$1 == "mod" { printf "\"Muster %s, MPI 5.0, %s\"", $$3, go }'

.PHONY: build-c install-c

# Go's debugging information, which older valgrinds cannot read, gives way to the one rule of internal/unwind.
build-c:
	CGO_ENABLED=1 $(GO) build $(FABRIC_TAGS) -buildmode=c-shared -o "$(BUILD)/$(ENGINE)" \
		-ldflags="-w -X=runtime.godebugDefault=$(ENGINE_GODEBUG) -extldflags \"$(ENGINE_LDFLAGS)\"" ./cmd/libmpi/engine
	GOOS= GOARCH= CGO_ENABLED=0 $(GO) run ./cmd/libmpi/internal/unwind "$(BUILD)/$(ENGINE)"
	$(GO_CC) $(FRONT_CFLAGS) $(CFLAGS) "-DMUSTER_LIBRARY_VERSION=$$($(LIBRARY_VERSION))" -o "$(BUILD)/$(LIBMPI)" \
		cmd/libmpi/front/*.c $(FRONT_LDFLAGS) $(LDFLAGS)
	$(GO) build -o "$(BUILD)/mpicc" ./cmd/libmpi/mpicc

install-c: build-c
	install -d "$(LIBMPI_ROOT)/bin" "$(LIBMPI_ROOT)/include" "$(LIBMPI_ROOT)/lib/pkgconfig"
	install -m 755 "$(BUILD)/mpicc" "$(LIBMPI_ROOT)/bin/mpicc"
# Where file names ignore case, mpiCC is mpicc itself, which the link would replace.
	cd "$(LIBMPI_ROOT)/bin" && for name in mpicxx mpic++ mpiCC; do [ $$name -ef mpicc ] || ln -sf mpicc $$name; done
	install -m 644 cmd/libmpi/include/mpi.h "$(LIBMPI_ROOT)/include/mpi.h"
	install -m 644 cmd/libmpi/include/mpi-ext.h "$(LIBMPI_ROOT)/include/mpi-ext.h"
	install -m 755 "$(BUILD)/$(ENGINE)" "$(LIBMPI_ROOT)/lib/$(ENGINE)"
	install -m 755 "$(BUILD)/$(LIBMPI)" "$(LIBMPI_ROOT)/lib/$(LIBMPI)"
	ln -sf $(LIBMPI) "$(LIBMPI_ROOT)/lib/libmpi_abi.so"
	install -m 644 cmd/libmpi/muster.pc "$(LIBMPI_ROOT)/lib/pkgconfig/muster.pc"
