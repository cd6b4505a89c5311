//go:build cgo && linux

package main

import (
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/file"
	"github.com/muster-mpi/muster/internal/request"
)

// A fileAccess says which of the data calls a row is.
type fileAccess uint8

const (
	fileRead  fileAccess = 0
	fileWrite fileAccess = 1 << iota
	fileAll
	fileShared
	fileAt
)

func (c *Call) fileAccess(offset int, data Data, how fileAccess) file.Access {
	a := file.Access{Op: c.name, Write: how&fileWrite != 0, Collective: how&fileAll != 0, Pointer: file.Own, Offset: offset}
	if how&fileAt != 0 {
		a.Pointer = file.Explicit
	} else if how&fileShared != 0 {
		a.Pointer = file.Shared
	}
	a.Buffer, a.Problem = c.buffer(data), c.takeRefusal()
	if t := datatypes.find(data.datatype); t != nil {
		a.Token = *t
	}
	return a
}

func FileMove(c *Call, f *File, data Data, how fileAccess) (request.Status, error) {
	return FileMoveAt(c, f, 0, data, how)
}

func FileMoveAt(c *Call, f *File, offset int, data Data, how fileAccess) (request.Status, error) {
	a, status := c.fileAccess(offset, data, how), request.Empty()
	bytes, err := f.Do(&a)
	status.SetBytes(bytes)
	return status, err
}

func FileStart(c *Call, f *File, data Data, how fileAccess) request.Handle {
	return FileStartAt(c, f, 0, data, how)
}

func FileStartAt(c *Call, f *File, offset int, data Data, how fileAccess) request.Handle {
	a := c.fileAccess(offset, data, how)
	return f.Start(&a)
}

// A split is the split collective that has begun on a file. It is a nonblocking one whose request the file keeps.
type split struct {
	request request.Handle // null if there is none
	how     fileAccess
	began   string
}

func FileBegin(c *Call, f *File, data Data, how fileAccess) error {
	return FileBeginAt(c, f, 0, data, how)
}

func FileBeginAt(c *Call, f *File, offset int, data Data, how fileAccess) error {
	f.mu.Lock()
	active := f.split
	f.mu.Unlock()
	if !active.request.Null() {
		return errclass.New(errclass.IO, "a file has one split collective at a time, and %s has not been ended", active.began)
	}
	started := FileStartAt(c, f, offset, data, how)
	if started.Refusal() == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.split = split{started, how, c.name}
	}
	return started.Refusal()
}

func FileEnd(f *File, _ Address, how fileAccess) (request.Status, error) {
	f.mu.Lock()
	active := f.split
	matches := !active.request.Null() && active.how == how
	if matches {
		f.split = split{}
	}
	f.mu.Unlock()
	if !matches {
		return request.Empty(), errclass.New(errclass.IO, "no split collective of this kind has begun on the file")
	}
	return active.request.Wait()
}
