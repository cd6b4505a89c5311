# The drop-in libraries, which give Muster the ABIs of MPICH and Open MPI. This follows install.mk.

DROP_IN_BUILD = $(BUILD)/dropin
DROP_IN_ROOT = $(LIBMPI_ROOT)/lib/muster
PEERS_WITH_ABIS = mpich openmpi

# The first name is a library's own, and the others are links.
C_NAMES_mpich = libmpi.so.12 libmpicxx.so.12 libmpich.so.12 libmpichcxx.so.12
C_NAMES_openmpi = libmpi.so.40 libmpi_cxx.so.40
FORTRAN_NAMES_mpich = libmpifort.so.12 libmpichfort.so.12
FORTRAN_NAMES_openmpi = libmpi_mpifh.so.40 libmpi_usempi_ignore_tkr.so.40 libmpi_usempif08.so.40

# These are for the rules below, where $* is the peer.
PEER_BUILD = $(DROP_IN_BUILD)/$*
PEER_C = $(firstword $(C_NAMES_$*))
PEER_FORTRAN = $(firstword $(FORTRAN_NAMES_$*))
PEER_CC = $(GO_CC) -Wall -Wextra -fPIC -fno-plt -fvisibility=hidden -fno-strict-aliasing '-DPEER_HEADER="$*.h"' -I"$(PEER_BUILD)"
PEER_CFLAGS = -Icmd/libmpi/dropin -DSTANDARD_LIBRARY='"$(LIBMPI)"' $(CFLAGS)
PEER_FORTRAN_CFLAGS = -Icmd/libmpi/dropin/fortran -Icmd/libmpi/fortran $(CFLAGS)
install_with_links = install -d "$(DROP_IN_ROOT)" && install -m 755 "$(PEER_BUILD)/$(firstword $(1))" "$(DROP_IN_ROOT)" && \
	for name in $(wordlist 2,9,$(1)); do ln -sf $(firstword $(1)) "$(DROP_IN_ROOT)/$$name"; done

.PHONY: build-drop-in install-drop-in auditor install-drop-in-c

build-drop-in: auditor $(PEERS_WITH_ABIS:%=fortran-library-for-%)
install-drop-in: install-drop-in-c $(PEERS_WITH_ABIS:%=install-fortran-library-for-%)

auditor:
	mkdir -p "$(DROP_IN_BUILD)"
	$(GO_CC) -O2 -Wall -Wextra -fPIC $(CFLAGS) -shared -o "$(DROP_IN_BUILD)/libmuster_audit.so" cmd/libmpi/dropin/audit/audit.c -ldl $(LDFLAGS)

# Only the frequent calls have their conversions inline, which takes several times as long to compile.
$(PEERS_WITH_ABIS:%=c-library-for-%): c-library-for-%:
	mkdir -p "$(PEER_BUILD)"
	GOOS= GOARCH= CGO_ENABLED=0 $(GO) run ./cmd/libmpi/gen -C cmd/libmpi -peer $* -o "$(PEER_BUILD)"
	$(PEER_CC) -Og -fno-inline $(PEER_CFLAGS) -c -o "$(PEER_BUILD)/entries.o" "$(PEER_BUILD)/entries.c"
	$(PEER_CC) $(PEER_FORTRAN_CFLAGS) -c -o "$(PEER_BUILD)/sentinels.o" cmd/libmpi/dropin/fortran/sentinels.c
	$(PEER_CC) -O2 $(PEER_CFLAGS) -o "$(PEER_BUILD)/$(PEER_C)" \
		$(addprefix cmd/libmpi/dropin/,adjusted.c callbacks.c convert.c library.c $*.c) \
		$(foreach file,tables.c quick.c entries.o sentinels.o,"$(PEER_BUILD)/$(file)") \
		-shared -Wl,-soname,$(PEER_C),-z,nodelete,-z,defs -ldl $(LDFLAGS)

# It is a file of its own so that it is loaded with the Fortran that uses it, and binds to the same common blocks.
$(PEERS_WITH_ABIS:%=fortran-library-for-%): fortran-library-for-%: c-library-for-%
	$(PEER_CC) -Og $(PEER_FORTRAN_CFLAGS) -o "$(PEER_BUILD)/$(PEER_FORTRAN)" \
		$(addprefix cmd/libmpi/fortran/,convert.c lengths.c section.c strings.c) \
		$(foreach file,fortran.c sentinels.o $(PEER_C),"$(PEER_BUILD)/$(file)") \
		-shared -Wl,-soname,$(PEER_FORTRAN),-z,nodelete,-z,defs,--enable-new-dtags,-rpath,'$$ORIGIN' $(LDFLAGS)

install-drop-in-c: auditor $(PEERS_WITH_ABIS:%=install-c-library-for-%)
	install -m 755 "$(DROP_IN_BUILD)/libmuster_audit.so" "$(DROP_IN_ROOT)"
	ln -sf ../$(LIBMPI) "$(DROP_IN_ROOT)"

$(PEERS_WITH_ABIS:%=install-c-library-for-%): install-c-library-for-%: c-library-for-%
	$(call install_with_links,$(C_NAMES_$*))

$(PEERS_WITH_ABIS:%=install-fortran-library-for-%): install-fortran-library-for-%: fortran-library-for-%
	$(call install_with_links,$(FORTRAN_NAMES_$*))
