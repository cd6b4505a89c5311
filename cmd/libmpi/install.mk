# The C and Fortran libraries, their headers and their compiler wrappers. The including Makefile runs at the root of
# the repository and defines PREFIX, DESTDIR, GO and BUILD.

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
LIBRARY_VERSION = $(GO) version "$(BUILD)/$(ENGINE)" | sed 's/.*: \(.*\)/"Muster $(VERSION), MPI 5.0, \1"/'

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

# The Fortran library. FC or FCFLAGS may change the default types; programs then get the same flags. FC= leaves it out.
LIBMPIFORT = libmpifort_abi.so.1
ifeq ($(origin FC),default)
FC := $(shell [ "$$($(GO) env GOARCH)" = "$$($(GO) env GOHOSTARCH)" ] && \
	for name in gfortran flang flang-new ifx; do command -v $$name >/dev/null && echo $$name && break; done)
endif
FORTRAN_BUILD = $(BUILD)/fortran
FORTRAN_CFLAGS = -O1 -foptimize-sibling-calls -Wall -Wextra -fPIC -fno-plt -fvisibility=hidden -fno-strict-aliasing
FORTRAN_SIZE_FLAGS = -fdefault-% -i8 -r8
# Programs that use mpif.h pass buffers of several types to one procedure, which gfortran otherwise refuses.
FORTRAN_PROGRAM_FLAGS = $(filter $(FORTRAN_SIZE_FLAGS),$(FC) $(FCFLAGS)) \
	$(if $(findstring GNU Fortran,$(shell $(FC) --version)),-fallow-argument-mismatch)
# It must be the Fortran compiler's own.
FORTRAN_BINDING_H ?= $(firstword $(wildcard $(shell $(FC) -print-file-name=include/ISO_Fortran_binding.h 2>/dev/null) \
	$(addprefix $(dir $(realpath $(shell command -v $(firstword $(FC)))))../, \
		include/flang/ISO_Fortran_binding.h opt/compiler/include/ISO_Fortran_binding.h)))

.PHONY: build-fortran install-fortran build-fortran-if-possible install-fortran-if-possible

build-fortran-if-possible: build-c
install-fortran-if-possible: install-c
build-fortran-if-possible install-fortran-if-possible:
	@mkdir -p "$(FORTRAN_BUILD)"
	@if [ -z "$(FC)" ]; then \
		echo "There is no Fortran compiler, so mpif.h, the modules and mpifort are left out. FC names one."; \
	elif ! $(or $(FC),false) $(FCFLAGS) -o "$(FORTRAN_BUILD)/probe" cmd/libmpi/fortran/probe.f90; then \
		echo "$(FC) cannot build the Fortran modules, which need gfortran 12 or its like, so they are left out."; \
	else \
		$(MAKE) $(@:-if-possible=); \
	fi

# These two come after build-c and install-c, which they do not repeat.
build-fortran:
	mkdir -p "$(FORTRAN_BUILD)"
	$(FC) $(FCFLAGS) -o "$(FORTRAN_BUILD)/probe" cmd/libmpi/fortran/probe.f90
	"$(FORTRAN_BUILD)/probe" >"$(FORTRAN_BUILD)/compiler.h"
	cp "$(or $(FORTRAN_BINDING_H),$(error set FORTRAN_BINDING_H to the ISO_Fortran_binding.h of $(FC)))" "$(FORTRAN_BUILD)/"
	GOOS= GOARCH= CGO_ENABLED=0 $(GO) run ./cmd/libmpi/gen -C cmd/libmpi -fortran "$(FORTRAN_BUILD)"
	cp cmd/libmpi/fortran/modules.F90 cmd/libmpi/fortran/callbacks.inc "$(FORTRAN_BUILD)/"
	cd "$(FORTRAN_BUILD)" && $(FC) -O1 -fPIC $(FCFLAGS) -c modules.F90
	$(GO_CC) $(FORTRAN_CFLAGS) $(CFLAGS) -Icmd/libmpi/fortran -Icmd/libmpi/fortran/standard \
		-I"$(FORTRAN_BUILD)" -o "$(FORTRAN_BUILD)/$(LIBMPIFORT)" \
		cmd/libmpi/fortran/*.c cmd/libmpi/fortran/standard/*.c \
		"$(FORTRAN_BUILD)/procedures.c" "$(FORTRAN_BUILD)/modules.o" "$(BUILD)/$(LIBMPI)" \
		-shared -Wl,-soname,$(LIBMPIFORT),--enable-new-dtags,-rpath,'$$ORIGIN' $(LDFLAGS)
	{ echo 'fc=$(filter-out $(FORTRAN_SIZE_FLAGS),$(FC))'; echo 'fcflags=$(strip $(FORTRAN_PROGRAM_FLAGS))'; \
		cat cmd/libmpi/muster-fort.pc; } >"$(FORTRAN_BUILD)/muster-fort.pc"

install-fortran: build-fortran
	cd "$(LIBMPI_ROOT)/bin" && for name in mpifort mpif90 mpif77; do ln -sf mpicc $$name; done
	install -m 644 "$(FORTRAN_BUILD)/mpif.h" "$(FORTRAN_BUILD)"/*.mod "$(LIBMPI_ROOT)/include"
	install -m 755 "$(FORTRAN_BUILD)/$(LIBMPIFORT)" "$(LIBMPI_ROOT)/lib/$(LIBMPIFORT)"
	ln -sf $(LIBMPIFORT) "$(LIBMPI_ROOT)/lib/libmpifort_abi.so"
	install -m 644 "$(FORTRAN_BUILD)/muster-fort.pc" "$(LIBMPI_ROOT)/lib/pkgconfig/muster-fort.pc"
