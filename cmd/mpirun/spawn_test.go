package main

import (
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/muster-mpi/muster/mpi"
)

// spawner SCRIPT COUNT [KEY=VALUE...] spawns copies of itself, which disconnect and then run a shell script.
func spawner() {
	isChild := false
	err := mpi.Run(func(world *mpi.Comm) error {
		if parent := world.Session().Parent(); parent != nil {
			isChild = true
			return parent.Disconnect()
		}
		count, _ := strconv.Atoi(os.Args[2])
		hints := mpi.Info{}
		for _, pair := range os.Args[3:] {
			key, value, _ := strings.Cut(pair, "=")
			hints[key] = value
		}
		children, err := world.Spawn("spawner", os.Args[1:2], count, hints, 0)
		if err != nil {
			return err
		}
		return children.Disconnect()
	})
	if err == nil && isChild {
		var shell string
		if shell, err = exec.LookPath("sh"); err == nil {
			err = syscall.Exec(shell, []string{"sh", os.Args[1]}, os.Environ())
		}
	}
	if err != nil {
		log.Fatal(err)
	}
}
