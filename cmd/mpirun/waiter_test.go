package main

import (
	"cmp"
	"log"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/mpi"
)

// waiter HOW runs one of the ways to wait.
func waiter() {
	if err := mpi.Run(waits[os.Args[1]]); err != nil {
		log.Fatal(err)
	}
}

var waits = map[string]func(*mpi.Comm) error{
	// Another goroutine sends once the file "go" exists.
	"late": func(world *mpi.Comm) error {
		go func() {
			awaitFile("go")
			_ = mpi.SendValue(world, 0, 1-world.Rank(), 7) // The receive would not end.
		}()
		return receive(world, 1-world.Rank())
	},
	// Rank 0 leaves the file "ready", and stays away from MPI until "go" exists.
	"straggler": func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			if err := os.WriteFile("ready", nil, 0o666); err != nil {
				return err
			}
			awaitFile("go")
		}
		return world.Barrier()
	},
	// Each rank leaves the file "ready", and spins beside a goroutine that listens.
	"listener": func(world *mpi.Comm) error {
		go func() { _ = receive(world, mpi.AnySource) }() // It never ends.
		if err := cmp.Or(world.Barrier(), os.WriteFile("ready", nil, 0o666)); err != nil {
			return err
		}
		return spin()
	},
	// Each rank polls for a message that nobody sends, until the file "go" exists.
	"poller": func(world *mpi.Comm) error {
		var over atomic.Bool
		go func() { awaitFile("go"); over.Store(true) }()
		for !over.Load() {
			for range 100 {
				if _, _, err := world.Iprobe(0, 7); err != nil {
					return err
				}
			}
			time.Sleep(time.Millisecond)
		}
		return nil
	},
	// The ranks first talk once the file "go" exists. Rank 0 leaves the id of its parent in the file "parent".
	"strangers": func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			if err := os.WriteFile("parent", []byte(strconv.Itoa(os.Getppid())), 0o666); err != nil {
				return err
			}
		}
		awaitFile("go")
		return world.Barrier()
	},
	// Rank 1 stops rank 0, leaves the file "ready", and waits for it.
	"stopped": func(world *mpi.Comm) error {
		pid, err := mpi.BcastValue(world, os.Getpid(), 0)
		if err != nil || world.Rank() == 0 {
			awaitFile("go")
			return err
		}
		return cmp.Or(syscall.Kill(pid, syscall.SIGSTOP), os.WriteFile("ready", nil, 0o666), receive(world, 0))
	},
	// Rank 2 dies, and the others wait for each other.
	"survivors": func(world *mpi.Comm) error {
		if err := world.Barrier(); world.Rank() == 2 && err == nil {
			return syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
		return receive(world, 1-world.Rank())
	},
	// A child waits for its parent, which waits for it too, unless the file "slow" says to send after a while.
	"family": func(world *mpi.Comm) error {
		if parent := world.Session().Parent(); parent != nil {
			return receive(parent, 0)
		}
		child, err := world.Spawn("waiter", os.Args[1:], 1, nil, 0)
		if err != nil {
			return err
		}
		if _, err := os.Stat("slow"); err != nil {
			return receive(child, 0)
		}
		time.Sleep(time.Second)
		return mpi.SendValue(child, 0, 0, 7)
	},
}

// Inlined, the loop might have no instruction of its own.
//
//go:noinline
func spin() error {
	for {
		continue
	}
}

func receive(c *mpi.Comm, source int) error {
	_, _, err := mpi.RecvValue[int](c, source, 7)
	return err
}

func awaitFile(name string) {
	for _, err := os.Stat(name); err != nil; _, err = os.Stat(name) {
		time.Sleep(20 * time.Millisecond)
	}
}
