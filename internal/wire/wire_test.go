package wire

import (
	"errors"
	"testing"
)

type sample struct {
	Name  string
	Ranks []int
}

func TestOnlyWholeDataOfThisVersionIsAccepted(t *testing.T) {
	data := Marshal(sample{"\xff\n", []int{3, -1}})
	var got sample
	if err := Unmarshal(data, &got); err != nil || got.Name != "\xff\n" || len(got.Ranks) != 2 || got.Ranks[1] != -1 {
		t.Fatalf("got %+v, %v", got, err)
	}
	refused := [][]byte{append([]byte{Version + 1}, data[1:]...), []byte("host - 0-3 job"), Marshal(7)}
	for size := range data {
		refused = append(refused, data[:size])
	}
	for _, bad := range refused {
		if err := Unmarshal(bad, &got); !errors.Is(err, ErrVersion) {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}
