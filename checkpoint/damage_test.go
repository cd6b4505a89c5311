package checkpoint_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/checkpoint"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// The format is spelt out again here, from the manual.
const frame, payload = 4096, 4092

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	little     = binary.LittleEndian
)

func fixture(t *testing.T) []byte {
	content, err := os.ReadFile(filepath.Join("testdata/version1", firstName))
	must.Do(t, err)
	return content
}

// sealed returns the file after a change, with good checksums again.
func sealed(content []byte, change func(content []byte)) []byte {
	content = slices.Clone(content)
	change(content)
	little.PutUint32(content[12:], crc32.Checksum(content[:12], castagnoli))
	for n := range len(content) / frame {
		summed := slices.Concat(content[16:24], little.AppendUint64(nil, uint64(n)), content[n*frame:][:payload])
		little.PutUint32(content[n*frame+payload:], crc32.Checksum(summed, castagnoli))
	}
	return content
}

// reindexed replaces text in the index, which is the fixture's last frame.
func reindexed(content []byte, old, new string) []byte {
	return sealed(content, func(content []byte) {
		last := content[len(content)-frame:]
		index := bytes.Replace(last[:little.Uint64(content[40:])], []byte(old), []byte(new), 1)
		clear(last)
		little.PutUint64(content[40:], uint64(copy(last, index)))
	})
}

type badFile struct {
	content []byte
	class   mpi.Class
	phrase  string
}

// refuseAll presents each file as the latest checkpoint, after a good one. The ranks ask for part of the items only.
func refuseAll(t *testing.T, files []badFile) {
	folder := t.TempDir()
	path := filepath.Join(folder, "checkpoint-000002.ckpt")
	must.Do(t, os.WriteFile(filepath.Join(folder, firstName), fixture(t), 0o600))
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		for i, bad := range files {
			if world.Rank() == 0 {
				must.Do(t, os.RemoveAll(path))
				must.Do(t, os.WriteFile(path, bad.content, 0o600))
			}
			got := blankFor(world)
			found, err := checkpoint.Restore(world, folder, got.items(world)[:2+i%3]...)
			refused(t, err, bad.class, path, bad.phrase)
			got.want(t, blankFor(world))
			if found || t.Failed() {
				t.Fatalf("file %d was not refused cleanly", i)
			}
		}
	})
}

func TestChangedBitAnywhereIsRefusedByNameAndLoadsNothing(t *testing.T) {
	good := fixture(t)
	var files []badFile
	for at := range good {
		if at < 48 || at%101 == 0 || at%frame >= payload {
			bad := badFile{slices.Clone(good), mpi.ErrFile, "is damaged"}
			bad.content[at] ^= 1 << (at % 8)
			if at < 8 {
				bad.phrase = "is not a Muster checkpoint"
			}
			files = append(files, bad)
		}
	}
	refuseAll(t, files)
}

func TestCutSplicedForeignAndNewerFilesAreRefusedByName(t *testing.T) {
	good := fixture(t)
	other := sealed(good, func(content []byte) { content[16]++ })
	withSecondFrame := func(second []byte) []byte { return slices.Concat(good[:frame], second[:frame], good[2*frame:]) }
	files := []badFile{
		{[]byte("step = 100\n"), mpi.ErrFile, "is not a Muster checkpoint"},
		{make([]byte, len(good)), mpi.ErrFile, "is not a Muster checkpoint"},
		{sealed(good, func(content []byte) { content[8] = 2 }), mpi.ErrUnsupportedDatarep, "format version 2"},
		{append(slices.Clone(good), 0), mpi.ErrFile, "bytes instead of"},
		{withSecondFrame(make([]byte, frame)), mpi.ErrFile, "from byte 4096 fail their checksum"},
		{withSecondFrame(good[2*frame:]), mpi.ErrFile, "from byte 4096 fail their checksum"},
		{withSecondFrame(other[frame:]), mpi.ErrFile, "from byte 4096 fail their checksum"},
	}
	for _, size := range []int{0, 5, 14, 47, frame - 1, frame, len(good) - frame, len(good) - 1} {
		files = append(files, badFile{good[:size], mpi.ErrFile, "cut short"})
	}
	refuseAll(t, files)
}

func TestSenselessIndexWithGoodChecksumsIsRefused(t *testing.T) {
	good := fixture(t)
	files := []badFile{
		{sealed(good, func(content []byte) { content[39] = 0xff }), mpi.ErrFile, "index is too large or lies outside"},
		{sealed(good, func(content []byte) { content[47] = 0xff }), mpi.ErrFile, "index is too large or lies outside"},
	}
	for _, c := range [][3]string{
		{`{"items":`, `{"items"`, "invalid character"},
		{`"offset":48`, `"offset":-8`, "outside the file"},
		{`"offset":48`, `"offset":9223372036854775807`, "outside the file"},
		{`"element_size":8`, `"element_size":-8`, "negative or too large"},
		{`"element_size":8,"shape":[1]`, `"element_size":4,"shape":[1]`, "has 4 bytes"},
		{`"shape":[40,30]`, `"shape":[41,30]`, "cover only"},
		{`"start":[0,10]`, `"start":[0,9]`, "overlap"},
		{`"start":[0,10]`, `"start":[0]`, "not within"},
		{`"kind":"distributed"`, `"kind":"replicated"`, "has 2 dimensions"},
		{`"name":"nothing"`, `"name":"step"`, "listed twice"},
	} {
		files = append(files, badFile{reindexed(good, c[0], c[1]), mpi.ErrFile, c[2]})
	}
	refuseAll(t, files)
}

func TestUnknownKeysAndUnwantedItemsOfUnknownKindAreIgnored(t *testing.T) {
	folder := t.TempDir()
	later := `{"note":{"a":[1]},"items":[{"name":"x","kind":"later","type":"float16","element_size":2,"shape":[0],"unit":"m"},`
	must.Do(t, os.WriteFile(filepath.Join(folder, firstName), reindexed(fixture(t), `{"items":[`, later), 0o600))
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		got := blankFor(world)
		mustRestore(t, world, folder, got.items(world)...)
		got.want(t, sampleFor(world))
	})
}

func TestSaveWritesTheBytesOfTheFixture(t *testing.T) {
	if os.Getpagesize() != frame {
		t.Skip("larger pages move the blocks")
	}
	folder := t.TempDir()
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		must.Do(t, checkpoint.Save(world, folder, sampleFor(world).items(world)...))
	})
	got, err := os.ReadFile(filepath.Join(folder, firstName))
	must.Do(t, err)
	if !bytes.Equal(got, sealed(fixture(t), func(content []byte) { copy(content[16:24], got[16:]) })) {
		t.Error("the files differ in more than their id")
	}
}
