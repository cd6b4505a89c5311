package param

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

func text(value string) (string, error) { return value, nil }

func oneOf(choices ...string) func(string) (string, error) {
	return func(value string) (string, error) {
		value = strings.ToLower(value)
		if !slices.Contains(choices, value) {
			return "", fmt.Errorf("want one of %s", strings.Join(choices, ", "))
		}
		return value, nil
	}
}

func onOrOff(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "1", "on", "true", "yes":
		return true, nil
	case "0", "off", "false", "no":
		return false, nil
	}
	return false, errors.New("want on or off")
}

func duration(value string) (time.Duration, error) {
	d, err := time.ParseDuration(value)
	if err != nil || d < 0 {
		return 0, errors.New("want a duration such as 200us or 5s")
	}
	return d, nil
}

// bytesBetween parses sizes such as 4096, 16K, 8MiB and 1gb. Every unit is a power of 1024.
func bytesBetween(least, most int) func(string) (int, error) {
	return func(value string) (int, error) {
		digits := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(value), "b"), "i")
		shift := 0
		for i, unit := range []string{"k", "m", "g"} {
			if rest, ok := strings.CutSuffix(digits, unit); ok {
				digits, shift = rest, 10*(i+1)
				break
			}
		}
		n, err := strconv.Atoi(strings.TrimSpace(digits))
		if err != nil || n < 0 || n > most>>shift || n<<shift < least {
			return 0, fmt.Errorf("want a size such as 16K, from %d to %d bytes", least, most)
		}
		return n << shift, nil
	}
}
