package pmi

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmix"
)

// overPMIx makes a PMIx client a protocol.
type overPMIx struct{ *pmix.Client }

func connectPMIx(getenv func(string) string) (*Client, error) {
	// The programs that a rank starts inherit its variables, and the server would take them for the rank.
	rank, pid := getenv("PMIX_NAMESPACE")+"."+getenv("PMIX_RANK")+"=", strconv.Itoa(os.Getpid())
	if holder, held := strings.CutPrefix(getenv(param.PMIxHolder.Name), rank); held && holder != pid {
		return nil, fmt.Errorf("this program was started by process %s, which is itself rank %s of the PMIx job: "+
			"set %s=on to run it as a job of one rank", holder, getenv("PMIX_RANK"), param.Singleton.Name)
	}
	x, err := pmix.Connect(getenv, func(cause error) {
		fmt.Fprintf(os.Stderr, "rank %s: lost the PMIx launcher: %v\n", getenv("PMIX_RANK"), cause)
		os.Exit(1)
	})
	if err != nil {
		return nil, fmt.Errorf("this program was started by a PMIx launcher that it cannot speak to: %w; "+
			"or use srun --mpi=pmi2, or %s", err, useOurs)
	}
	c := &Client{rank: x.Rank, size: x.Size, appNum: x.AppNum, universeSize: x.UniverseSize}
	return c.speak(overPMIx{x}), os.Setenv(param.PMIxHolder.Name, rank+pid)
}

func (x overPMIx) Layout() []int { return x.Hosts }

// servicePrefix keeps our names apart from those of other libraries, and from PMIx's own keys.
const servicePrefix = "muster-"

func (x overPMIx) Publish(service, port string) error {
	switch _, err := x.Lookup(service); {
	case err == nil:
		return ErrNameTaken
	case !errors.Is(err, ErrNameUnknown):
		return err
	}
	return plainCause(x.Client.Publish(servicePrefix+service, port))
}

func (x overPMIx) Lookup(service string) (string, error) {
	port, err := x.Client.Lookup(servicePrefix + service)
	return port, plainCause(err)
}

func (x overPMIx) Unpublish(service string) error {
	return plainCause(x.Client.Unpublish(servicePrefix + service))
}

func plainCause(err error) error {
	switch {
	case errors.Is(err, pmix.ErrNotFound):
		return ErrNameUnknown
	case errors.Is(err, pmix.ErrDuplicate):
		return ErrNameTaken
	case errors.Is(err, pmix.ErrNotSupported):
		return fmt.Errorf("the launcher keeps no names: set %s to a folder that all hosts share", param.NameDir.Name)
	}
	return err
}
