# The C library, its header and its compiler wrappers. The including Makefile runs at the root of the repository
# and defines PREFIX, DESTDIR, GO and BUILD.

LIBMPI = libmpi_abi.so.1
# The map hides the Go runtime's symbols, which could meet those of another Go library in the program.
LIBMPI_LDFLAGS = -Wl,-soname,$(LIBMPI) '-Wl,--version-script=$(CURDIR)/cmd/libmpi/exports.map'
LIBMPI_ROOT = $(DESTDIR)$(PREFIX)

# FABRICS are built in: by default each whose header the C compiler finds, with the help of CGO_CFLAGS.
has_header = $(shell $$($(GO) env CC) $(CGO_CPPFLAGS) $(CGO_CFLAGS) -E -include $(1) -x c /dev/null >/dev/null 2>&1 && echo $(2))
ifeq ($(origin FABRICS),undefined)
FABRICS := $(call has_header,rdma/fabric.h,ofi) $(call has_header,portals4.h,portals4)
endif
FABRIC_TAGS = $(if $(strip $(FABRICS)),-tags "$(strip $(FABRICS))")

.PHONY: build-c install-c

build-c:
	CGO_ENABLED=1 $(GO) build $(FABRIC_TAGS) -buildmode=c-shared -ldflags="-extldflags \"$(LIBMPI_LDFLAGS)\"" -o "$(BUILD)/$(LIBMPI)" ./cmd/libmpi
	$(GO) build -o "$(BUILD)/mpicc" ./cmd/libmpi/mpicc

install-c: build-c
	install -d "$(LIBMPI_ROOT)/bin" "$(LIBMPI_ROOT)/include" "$(LIBMPI_ROOT)/lib/pkgconfig"
	install -m 755 "$(BUILD)/mpicc" "$(LIBMPI_ROOT)/bin/mpicc"
# Where file names ignore case, mpiCC is mpicc itself, which the link would replace.
	cd "$(LIBMPI_ROOT)/bin" && for name in mpicxx mpic++ mpiCC; do [ $$name -ef mpicc ] || ln -sf mpicc $$name; done
	install -m 644 cmd/libmpi/include/mpi.h "$(LIBMPI_ROOT)/include/mpi.h"
	install -m 644 cmd/libmpi/include/mpi-ext.h "$(LIBMPI_ROOT)/include/mpi-ext.h"
	install -m 755 "$(BUILD)/$(LIBMPI)" "$(LIBMPI_ROOT)/lib/$(LIBMPI)"
	ln -sf $(LIBMPI) "$(LIBMPI_ROOT)/lib/libmpi_abi.so"
	install -m 644 cmd/libmpi/muster.pc "$(LIBMPI_ROOT)/lib/pkgconfig/muster.pc"
