package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/file"
)

// kept includes one checkpoint to go back to if the disk damages the latest.
const kept = 2

var (
	completeName = regexp.MustCompile(`^checkpoint-(\d{1,18})\.ckpt$`)
	partialName  = regexp.MustCompile(`^checkpoint-\d{1,18}\.[0-9a-f]{16}\.partial$`)
)

func numberOf(name string) int {
	number, _ := strconv.Atoi(completeName.FindStringSubmatch(name)[1]) // Eighteen digits fit.
	return number
}

// list returns the names of the complete checkpoints, oldest first, and of the partial files.
func list(folder string) (complete, partials []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, file.Classify(err)
	}
	for _, entry := range entries {
		if name := entry.Name(); completeName.MatchString(name) {
			complete = append(complete, name)
		} else if partialName.MatchString(name) {
			partials = append(partials, name)
		}
	}
	slices.SortStableFunc(complete, func(a, b string) int { return cmp.Compare(numberOf(a), numberOf(b)) })
	return complete, partials, nil
}

// Latest returns the name of the folder's latest complete checkpoint, or "" if there is none.
func Latest(folder string) (string, error) {
	complete, _, err := list(folder)
	if len(complete) == 0 {
		return "", err
	}
	return complete[len(complete)-1], nil
}

// Begin makes the plan's empty partial file, and removes those that killed jobs have left. The id in its name keeps a
// late rank of such a job out of it.
func (p *Plan) Begin(folder string) error {
	complete, partials, err := list(folder)
	if err != nil {
		return err
	}
	if err := cmp.Or(makeFolder(folder), remove(folder, partials)); err != nil {
		return file.Classify(err)
	}
	number := 1
	if n := len(complete); n > 0 {
		number = numberOf(complete[n-1]) + 1
	}
	p.PartialName = fmt.Sprintf("checkpoint-%06d.%016x.partial", number, p.ID)
	if !partialName.MatchString(p.PartialName) {
		return errclass.New(errclass.BadFile, "the checkpoints in %s have run out of numbers", folder)
	}
	f, err := os.OpenFile(filepath.Join(folder, p.PartialName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		err = f.Close()
	}
	return file.Classify(err)
}

// Commit makes the partial file, which every rank has written, the latest checkpoint. Only when that would survive a
// loss of power does it remove old ones.
func (p *Plan) Commit(folder string) error {
	stem, _, _ := strings.Cut(p.PartialName, ".")
	if err := os.Rename(filepath.Join(folder, p.PartialName), filepath.Join(folder, stem+".ckpt")); err != nil {
		return file.Classify(err)
	}
	if err := syncFolder(folder); err != nil {
		return file.Classify(err)
	}
	complete, _, err := list(folder)
	if err := cmp.Or(err, remove(folder, complete[:max(len(complete)-kept, 0)])); err != nil {
		return file.Classify(fmt.Errorf("the checkpoint is saved, but older ones remain: %w", err))
	}
	return nil
}

// Discard removes the partial file, unless it has been committed.
func (p *Plan) Discard(folder string) {
	_ = os.Remove(filepath.Join(folder, p.PartialName)) // The next Begin tries again, and reports.
}

func remove(folder string, names []string) error {
	for _, name := range names {
		if err := os.Remove(filepath.Join(folder, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// makeFolder is os.MkdirAll, with each new name put on the disk.
func makeFolder(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(f.Sync(), f.Close())
}

// explainOpenError explains a failure to open a file that rank 0 has seen.
func explainOpenError(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: all ranks must see the same folder, and no other job may save to it", err)
	}
	return file.Classify(err)
}
