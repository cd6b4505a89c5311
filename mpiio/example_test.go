package mpiio_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
	"github.com/muster-mpi/muster/mpitest"
)

// Each rank writes a block at an offset of its own.
func Example() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	name := filepath.Join(folder, "letters")

	err = mpitest.RunMain(3, func(world *mpi.Comm) error {
		f, err := mpiio.Open(world, name, mpiio.WriteOnly|mpiio.Create)
		if err != nil {
			return err
		}
		block := []string{"aa", "bb", "cc"}[world.Rank()]
		_, err = mpiio.WriteAll(f, []byte(block), mpiio.At(2*world.Rank()))
		return errors.Join(err, f.Close())
	})
	if err != nil {
		log.Fatal(err)
	}
	contents, err := os.ReadFile(name)
	fmt.Printf("%s %v\n", contents, err)
	// Output: aabbcc <nil>
}

// The file is a matrix of two rows, of which each rank sees two columns.
func ExampleFile_SetView() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	name := filepath.Join(folder, "letters")

	err = mpitest.RunMain(2, func(world *mpi.Comm) error {
		f, err := mpiio.Open(world, name, mpiio.WriteOnly|mpiio.Create)
		if err != nil {
			return err
		}
		letter := mpi.TypeOf[byte]()
		columns := letter.Subarray([]int{2, 4}, []int{2, 2}, []int{0, 2 * world.Rank()}, mpi.OrderC)
		if err := f.SetView(0, letter, columns, mpiio.Native); err != nil {
			return err
		}
		mine := []string{"abcd", "ABCD"}[world.Rank()]
		_, err = mpiio.WriteAll(f, []byte(mine), mpiio.At(0))
		return errors.Join(err, f.Close())
	})
	if err != nil {
		log.Fatal(err)
	}
	contents, err := os.ReadFile(name)
	fmt.Printf("%s %v\n", contents, err)
	// Output: abABcdCD <nil>
}

// Records of any length follow each other in order of rank, and nobody works out an offset.
func ExampleShared() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	name := filepath.Join(folder, "letters")

	err = mpitest.RunMain(3, func(world *mpi.Comm) error {
		f, err := mpiio.Open(world, name, mpiio.WriteOnly|mpiio.Create)
		if err != nil {
			return err
		}
		record := []string{"one,", "and two,", "three"}[world.Rank()]
		_, err = mpiio.WriteAll(f, []byte(record), mpiio.Shared())
		return errors.Join(err, f.Close())
	})
	if err != nil {
		log.Fatal(err)
	}
	contents, err := os.ReadFile(name)
	fmt.Printf("%s %v\n", contents, err)
	// Output: one,and two,three <nil>
}

// The end of the file shows as a short count, and is no error.
func ExampleRead() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	name := filepath.Join(folder, "letters")
	if err := os.WriteFile(name, []byte("abcdef"), 0o666); err != nil {
		log.Fatal(err)
	}

	err = mpitest.RunMain(2, func(world *mpi.Comm) error {
		f, err := mpiio.Open(world, name, mpiio.ReadOnly)
		if err != nil {
			return err
		}
		buf := make([]byte, 4)
		n, err := mpiio.Read(f, buf, mpiio.At(4*world.Rank()))
		fmt.Printf("rank %d read %s\n", world.Rank(), buf[:n])
		return errors.Join(err, f.Close())
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 0 read abcd
	// rank 1 read ef
}

func ExampleIwrite() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	name := filepath.Join(folder, "letters")

	err = mpitest.RunMain(1, func(world *mpi.Comm) error {
		f, err := mpiio.Open(world, name, mpiio.WriteOnly|mpiio.Create)
		if err != nil {
			return err
		}
		first := mpiio.Iwrite(f, []byte("head"), mpiio.Own())
		second := mpiio.Iwrite(f, []byte("tail"), mpiio.Own())
		// Both proceed while the rank does other work here.
		return errors.Join(mpi.WaitAll(first, second), f.Close())
	})
	if err != nil {
		log.Fatal(err)
	}
	contents, err := os.ReadFile(name)
	fmt.Printf("%s %v\n", contents, err)
	// Output: headtail <nil>
}
