package shm

import (
	"errors"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
)

func TestConnectionWithoutAHelloIsDroppedAndHarmsNothing(t *testing.T) {
	engine := progress.New(progress.SharedProcess, 0)
	memory, err := Listen()
	if err != nil {
		t.Fatal(err)
	}
	defer memory.Close()
	defer engine.Stop(errors.New("stopped"))
	engine.Lock()
	memory.Start(Config{Engine: engine, Table: proc.NewTable(proc.NewJob("test", []string{"", ""}), 0)})
	engine.Unlock()

	for _, text := range []string{"GET / HTTP/1.1\r\n", greeting + "test" + string(make([]byte, proc.JobNameSize-4)) + "\x01\x00\x00\x00"} {
		socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer unix.Close(socket)
		limit := unix.NsecToTimeval(int64(30 * time.Second))
		if err := errors.Join(unix.SetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &limit),
			unix.Connect(socket, socketName(memory.Address())), unix.Sendto(socket, []byte(text), 0, nil)); err != nil {
			t.Fatal(err)
		}
		if err := retry(func() error { _, err := unix.Read(socket, make([]byte, 1)); return err }); errors.Is(err, unix.EAGAIN) {
			t.Errorf("%q was not dropped", text)
		}
	}
	engine.Lock()
	defer engine.Unlock()
	if engine.Failure() != nil || len(memory.inbound) != 0 {
		t.Errorf("failure %v, %d rings", engine.Failure(), len(memory.inbound))
	}
}
