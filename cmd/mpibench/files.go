package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
)

const (
	recordSize     = 4 << 10
	recordsPerRank = 4096
)

// fileWorkloads are those of bench/files.c. Each sets itself up in its warm-up round.
func fileWorkloads() []workload {
	return []workload{
		{"write-all-4K", (&fileBench{block: 4 << 10}).writeAll, 256 << 20, 1, 1, 64},
		{"write-all-x10", (&fileBench{block: 4 << 10}).writeAll, 2560 << 20, 1, 1, 64},
		{"read-shared-4K", (&fileBench{}).readShared, recordSize, 1, recordsPerRank, 64},
	}
}

type fileBench struct {
	block int
	file  *mpiio.File // it has no name, and shut-down closes it
	data  []byte
}

func (f *fileBench) open(b *bench, size int) (err error) {
	pid, err := mpi.BcastValue(b.world, os.Getpid(), 0)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s/mpibench-%d.dat", os.TempDir(), pid)
	if f.file, err = mpiio.Open(b.world, name, mpiio.ReadWrite|mpiio.Create|mpiio.Excl); err == nil && b.rank == 0 {
		err = mpiio.Delete(name)
	}
	f.data = bytes.Repeat([]byte{0x3f}, size)
	return err
}

// writeAll writes an array of which the ranks hold alternate blocks.
func (f *fileBench) writeAll(b *bench, size int) error {
	if ranks, raw := b.world.Size(), mpi.TypeOf[byte](); f.file == nil {
		if err := f.open(b, size/ranks); err != nil {
			return err
		}
		if err := f.file.SetView(b.rank*f.block, raw, raw.Contiguous(f.block).Resized(0, ranks*f.block), mpiio.Native); err != nil {
			return err
		}
	}
	_, err := mpiio.WriteAll(f.file, f.data, mpiio.At(0))
	return errors.Join(err, b.world.Barrier())
}

// readShared has all ranks take records from the shared pointer at once.
func (f *fileBench) readShared(b *bench, size int) error {
	if f.file == nil {
		if err := f.open(b, recordsPerRank*size); err != nil {
			return err
		}
		if _, err := mpiio.Write(f.file, f.data, mpiio.At(b.rank*len(f.data))); err != nil {
			return err
		}
	}
	if err := f.file.SeekShared(0, io.SeekStart); err != nil {
		return err
	}
	for range recordsPerRank {
		if n, err := mpiio.Read(f.file, f.data[:size], mpiio.Shared()); n != size {
			return errors.Join(fmt.Errorf("read %d bytes of %d", n, size), err)
		}
	}
	return b.world.Barrier()
}
