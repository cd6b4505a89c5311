package main

import (
	"context"
	"image/png"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

var small = config{size: 37, tolerance: 1e-11, mostSteps: 1000}

func solved(t *testing.T, ranks int) (plate []float64, source []float64) {
	mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
		b, err := newBlock(world, small.size)
		if err == nil {
			err = solve(b, small, io.Discard)
		}
		if err != nil {
			t.Fatal(err)
		}
		if whole, err := b.gather(); err != nil {
			t.Fatal(err)
		} else if whole != nil {
			plate, source = whole, b.source
		}
	})
	return plate, source
}

func TestPlateSolvesTheEquationWithTheSameBitsOnAnyNumberOfRanks(t *testing.T) {
	n := small.size
	want, source := solved(t, 1)
	at := func(row, column int) float64 {
		switch {
		case row < 0:
			return hotEdge * math.Sin(math.Pi*float64(column+1)/float64(n+1))
		case row == n || column < 0 || column == n:
			return 0
		}
		return want[row*n+column]
	}
	for i := range want {
		row, column := i/n, i%n
		around := at(row-1, column) + at(row+1, column) + at(row, column-1) + at(row, column+1)
		if residual := around + source[(row+1)*(n+2)+column+1] - 4*want[i]; !(math.Abs(residual) < 1e-9) {
			t.Fatalf("cell %d, %d has residual %g", row, column, residual)
		}
	}
	for _, ranks := range []int{2, 3, 4, 6, 7, 9} {
		if got, _ := solved(t, ranks); !slices.Equal(got, want) {
			t.Errorf("%d ranks give another plate than one", ranks)
		}
	}
}

func TestCommandOfTheReadmeWritesAPicture(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	defer stop()
	path := filepath.Join(t.TempDir(), "plate.png")
	var checksums []string
	for _, ranks := range []string{"4", "1"} {
		command := exec.CommandContext(ctx, "go", "run", "./cmd/mpirun", "-n", ranks, "./examples/heat", "-size", "64", "-o", path)
		command.Dir = "../.."
		output, err := command.CombinedOutput()
		report := regexp.MustCompile(`(?s)step +100 .*converged.*checksum (\w+)`).FindSubmatch(output)
		if err != nil || report == nil {
			t.Fatalf("%v:\n%s", err, output)
		}
		checksums = append(checksums, string(report[1]))
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	picture, err := png.Decode(file)
	if err != nil || picture.Bounds().Dx() != 64 || picture.At(32, 0) == picture.At(32, 63) || checksums[0] != checksums[1] {
		t.Errorf("error %v, checksums %v, or the picture is wrong", err, checksums)
	}
}
