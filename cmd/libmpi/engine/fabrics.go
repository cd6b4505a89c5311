package main

// Each is empty without its build tag.
import (
	_ "github.com/muster-mpi/muster/fabric/ofi"
	_ "github.com/muster-mpi/muster/fabric/portals4"
)
