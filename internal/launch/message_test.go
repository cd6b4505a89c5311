package launch

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestStrayTextEndsALinkAtOnce(t *testing.T) {
	l := newLink(strings.NewReader("a login script, still printing\n"), io.Discard, time.Minute, 0, func(message) {})
	if _, err := l.receive(t.Context()); !errors.Is(err, errGarbled) {
		t.Errorf("got %v", err)
	}
}

func FuzzAnyBytesCrossALinkAsTextAndNoneHarmIt(f *testing.F) {
	f.Add("a \"b\" $c \\ \xff\n")
	f.Add("\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00x")
	f.Fuzz(func(t *testing.T, text string) {
		texts := []string{text, ""}
		sent := &assignment{Apps: []App{{Argv: texts, Env: texts, Path: texts, Dir: text, CleanEnv: true}}, Dir: text, Environ: texts}
		var stream bytes.Buffer
		if err := writeMessage(&stream, message{Kind: kindPrepare, Assignment: sent}); err != nil {
			t.Fatal(err)
		}
		if got, err := readMessage(&stream); err != nil || !reflect.DeepEqual(got.Assignment, sent) {
			t.Errorf("got %+v, %v", got.Assignment, err)
		}
		for l, err := newLink(strings.NewReader(text), io.Discard, time.Minute, 0, func(message) {}), error(nil); err == nil; {
			_, err = l.receive(t.Context())
		}
	})
}
