package session

import (
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/muster-mpi/muster/internal/comm"
)

// CallMain runs the main function of a Go program's rank. Its error or panic becomes an error that names the rank.
func CallMain(s *comm.Session, main func() error) (err error) {
	prefix := fmt.Sprintf("rank %d: ", s.World().Rank())
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%spanic: %v\n\n%s", prefix, value, debug.Stack())
		}
	}()
	if err = main(); err != nil && !strings.HasPrefix(err.Error(), prefix) {
		err = fmt.Errorf("%s%w", prefix, err)
	}
	return err
}
