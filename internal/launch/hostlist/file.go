package hostlist

import (
	"errors"
	"fmt"
	"strings"
)

// ParseFile reads a hostfile with lines such as "host slots=2" (Open MPI) and "host:2" (Hydra). A name that
// appears once, without a count, has bare slots; but one slot in a file in Hydra's spelling.
func ParseFile(text string, bare int) ([]Host, error) {
	var t merger
	err := eachLine(text, func(words []string) error {
		h, err := parseHost(words[0])
		if err != nil {
			return err
		}
		if h.Slots != uncounted {
			bare = 1
		}
		if err := h.setAttributes(words[1:]); err != nil {
			return err
		}
		return t.add(h)
	})
	if err != nil {
		return nil, err
	}
	return t.list(bare)
}

// eachLine calls parse with the words of each line that has any, and puts the line's number in its error.
func eachLine(text string, parse func(words []string) error) error {
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		number++
		line, _, _ = strings.Cut(line, "#")
		words := splitLine(line)
		if words == nil {
			continue
		}
		if err := parse(words); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	return nil
}

// splitLine parts words at spaces, but not at those round an = or a count's colon.
func splitLine(line string) (words []string) {
	joins := func(sign byte, word string) bool { return sign == '=' || sign == ':' && !isAddress(word) }
	var word []byte
	last := ""
	for next := range strings.FieldsSeq(line) {
		if last != "" && !joins(last[len(last)-1], last) && !joins(next[0], next) {
			words, word = append(words, string(word)), word[:0]
		}
		word, last = append(word, next...), next
	}
	if last != "" {
		words = append(words, string(word))
	}
	return words
}

func (h *Host) setAttributes(words []string) error {
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		if err := h.setAttribute(strings.ReplaceAll(strings.ToLower(name), "-", "_"), value); err != nil {
			return fmt.Errorf("%.40q: %w", word, err)
		}
	}
	switch {
	case h.MaxSlots == 0:
	case h.Slots == uncounted:
		h.Slots = h.MaxSlots
	case h.Slots > h.MaxSlots:
		return fmt.Errorf("%d slots are more than max_slots=%d", h.Slots, h.MaxSlots)
	}
	return nil
}

func (h *Host) setAttribute(name, value string) (err error) {
	switch name {
	case "slots", "cpu", "count":
		if h.Slots != uncounted {
			return errors.New("the line already has a count of slots")
		}
		h.Slots, err = parseSlots(value)
	case "max_slots", "slots_max":
		h.MaxSlots, err = parseSlots(value)
	case "port":
		h.Port, err = parseNumber(value, 1<<16-1)
	case "user", "username", "user_name":
		h.User = value
		if !isPlain(value, "@") {
			return errors.New("not a user name")
		}
	case "binding":
		return errors.New("a hostfile cannot bind ranks: use --bind-to or --rankfile")
	case "ifhn":
		return errors.New("a hostfile cannot choose a network: use -iface")
	default:
		return errors.New("want one host on a line, as in HOST:2 or HOST slots=2 max_slots=4 user=NAME port=22")
	}
	return err
}
