package launch

import (
	"bytes"
	"io"
	"testing"
	"testing/iotest"
)

func TestHeartbeatsAnywhereLeaveTheDataWhole(t *testing.T) {
	var data []byte
	for pair := range 1 << 16 {
		data = append(data, byte(pair), byte(pair>>8))
	}
	var escaped, mixed bytes.Buffer
	if _, err := (escaper{&escaped}).Write(data); err != nil {
		t.Fatal(err)
	}
	for _, b := range escaped.Bytes() {
		mixed.Write([]byte{b, heartbeatByte})
	}
	for _, r := range []io.Reader{bytes.NewReader(mixed.Bytes()), iotest.OneByteReader(&mixed)} {
		if got, err := io.ReadAll(&unescaper{Reader: r, onRead: func(bool) {}}); err != nil || !bytes.Equal(got, data) {
			t.Errorf("got %d bytes that differ from the %d sent, error %v", len(got), len(data), err)
		}
	}
}
