//go:build cgo && linux

package main

import (
	"cmp"
	"io"
	"sync"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/file"
	"github.com/muster-mpi/muster/internal/info"
)

// A File is the engine's file with what C adds to it.
type File struct {
	*file.File
	object

	mu              sync.Mutex
	etype, filetype *Datatype // of the view
	split           split
}

// File sends the error of a bad handle to the handler of MPI_FILE_NULL.
func (c *Call) File(h Handle) *File {
	f := files.get(c, h)
	if f != nil {
		c.concerns(&f.object)
	}
	c.concerns(&nullFile)
	return f
}

// takeRefusal returns the call's bad argument for the engine to report, so that the other ranks are not left waiting.
func (c *Call) takeRefusal() (problem error) {
	problem, c.refusal = c.refusal, nil
	return problem
}

func FileOpen(c *Call, on Handle, name string, mode int, hints Handle) (Handle, error) {
	c.concerns(&nullFile)
	ranks := c.engineComm(on)
	if c.refusal != nil {
		return MPI_FILE_NULL, c.refusal
	}
	opened, err := file.Open(c.name, libc{}, ranks, name, file.Mode(mode), c.hints(hints), c.takeRefusal())
	if err != nil {
		return MPI_FILE_NULL, err
	}
	f := &File{File: opened, object: object{kind: fileKind}, etype: predefined(MPI_BYTE), filetype: predefined(MPI_BYTE)}
	f.setErrhandler(nullFile.currentErrhandler())
	f.handle = files.add(f)
	return f.handle, nil
}

func FileClose(c *Call, h *Handle) error {
	f := c.File(*h)
	if f == nil {
		return c.refusal
	}
	f.mu.Lock()
	unended := f.split
	f.split = split{}
	f.mu.Unlock()
	if !unended.request.Null() {
		_ = unended.request.Free() // Close reports its failure.
	}
	err := f.Close(c.name)
	if f.Closed() {
		err = cmp.Or(err, f.close())
		files.free(h)
	}
	return err
}

func FileDelete(c *Call, name string, hints Handle) error {
	c.concerns(&nullFile)
	if given := c.hints(hints); c.refusal == nil {
		return file.Delete(c.name, libc{}, name, given)
	}
	return c.refusal
}

func FileGetAmode(c *Call, f *File) (int, error) {
	mode, err := f.Mode(c.name)
	return int(mode), err
}

func FileSync(c *Call, f *File) error                         { return f.Sync(c.name) }
func FileGetSize(c *Call, f *File) (int, error)               { return f.Size(c.name) }
func FileSetSize(c *Call, f *File, size int) error            { return f.SetSize(c.name, size) }
func FilePreallocate(c *Call, f *File, size int) error        { return f.Preallocate(c.name, size) }
func FileGetGroup(c *Call, f *File) (*comm.Group, error)      { return f.Group(c.name) }
func FileGetInfo(c *Call, f *File) (info.Info, error)         { return f.Info(c.name) }
func FileSetInfo(c *Call, f *File, hints info.Info) error     { return f.SetInfo(c.name, hints) }
func FileGetAtomicity(c *Call, f *File) (bool, error)         { return f.Atomicity(c.name) }
func FileSetAtomicity(c *Call, f *File, on bool) error        { return f.SetAtomicity(c.name, on) }
func FileGetPosition(c *Call, f *File) (int, error)           { return f.Position(c.name) }
func FileGetPositionShared(c *Call, f *File) (int, error)     { return f.PositionShared(c.name) }
func FileGetByteOffset(c *Call, f *File, at int) (int, error) { return f.ByteOffset(c.name, at) }

func FileGetTypeExtent(c *Call, f *File, t *Datatype) (int, error) {
	return f.TypeExtent(c.name, t.Type)
}

func FileSeek(c *Call, f *File, offset, whence int) error {
	return f.Seek(c.name, offset, whenceOf(whence))
}

func FileSeekShared(c *Call, f *File, offset, whence int) error {
	return f.SeekShared(c.name, offset, whenceOf(whence))
}

// whenceOf turns anything else, such as the SEEK_SET of stdio.h, into a value that the engine refuses.
func whenceOf(whence int) int {
	switch whence {
	case MPI_SEEK_SET:
		return io.SeekStart
	case MPI_SEEK_CUR:
		return io.SeekCurrent
	case MPI_SEEK_END:
		return io.SeekEnd
	}
	return -1
}

func FileSetView(c *Call, f *File, disp int, etype, filetype Handle, datarep string, hints Handle) error {
	e, t := c.viewType(etype), c.viewType(filetype)
	view := file.View{Disp: disp, Etype: e.Type, Filetype: t.Type, Representation: c.representation(datarep)}
	err := f.SetView(c.name, view, c.hints(hints), c.takeRefusal())
	if err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.etype, f.filetype = e, t
	}
	return err
}

// viewType returns MPI_BYTE if it refuses the handle.
func (c *Call) viewType(h Handle) *Datatype {
	t := c.Datatype(h)
	if t != nil && !t.committed {
		c.refuse(errclass.New(errclass.Type, "the view's datatype (%v) has not been committed: call MPI_Type_commit", t.Type))
	}
	return cmp.Or(t, predefined(MPI_BYTE))
}

func FileGetView(c *Call, f *File) (disp int, etype, filetype Handle, datarep string, err error) {
	view, err := f.View(c.name)
	if err != nil {
		return 0, MPI_DATATYPE_NULL, MPI_DATATYPE_NULL, "", err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return view.Disp, f.etype.share(), f.filetype.share(), view.Representation.Name, nil
}
