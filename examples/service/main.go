// Service runs until it is stopped. Each rank has three goroutines in an errgroup: one sends requests to the next rank,
// one serves those of the rank before, and one adds up the totals. Ctrl-C or one rank's error ends all of them.
//
//	go run ./examples/service
//	go run ./examples/service -fail 2
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-mpi/muster/mpi"
)

var (
	ranks  = flag.Int("n", 3, "the number of ranks")
	period = flag.Duration("period", time.Second, "the time between reports")
	faulty = flag.Int("fail", -1, "a rank whose fifth request fails")
)

func main() {
	flag.Parse()
	// Ctrl-C ends ctx here. Launch passes that on as SIGTERM, which ends the ctx of each copy.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := mpi.Launch(ctx, *ranks, func(world *mpi.Comm) error { return run(ctx, world) })
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

func run(ctx context.Context, world *mpi.Comm) error {
	group, ctx := errgroup.WithContext(ctx)
	c := world.WithContext(ctx)
	var served atomic.Int64
	group.Go(func() error { return request(ctx, c) })
	group.Go(func() error { return serve(c, &served) })
	group.Go(func() error { return report(ctx, c, &served) })
	err := group.Wait()
	revoked := world.Revoke() // The other ranks' calls now fail, so they stop too.
	if !errors.Is(err, context.Canceled) && !errors.Is(err, mpi.ErrRevoked) {
		return err
	}
	fmt.Printf("rank %d stops after %d requests\n", world.Rank(), served.Load())
	return revoked
}

func request(ctx context.Context, c *mpi.Comm) error {
	for i, tick := 1, time.Tick(*period/10); ; i++ {
		if err := mpi.SendEncoded(c, fmt.Sprint("request ", i), (c.Rank()+1)%c.Size(), 0); err != nil {
			return err
		}
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

func serve(c *mpi.Comm, served *atomic.Int64) error {
	for {
		text, status, err := mpi.RecvEncoded[string](c, mpi.AnySource, 0)
		if err != nil {
			return err
		}
		if served.Add(1) == 5 && c.Rank() == *faulty {
			return fmt.Errorf("cannot serve %q from rank %d", text, status.Source)
		}
	}
}

func report(ctx context.Context, c *mpi.Comm, served *atomic.Int64) error {
	for tick := time.Tick(*period); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return ctx.Err()
		}
		total, err := mpi.AllreduceValue(c, served.Load(), mpi.Sum)
		if err != nil {
			return err
		}
		if c.Rank() == 0 {
			fmt.Println(total, "requests served")
		}
	}
}
