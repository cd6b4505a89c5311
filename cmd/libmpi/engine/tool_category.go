//go:build cgo && linux

package main

import "github.com/muster-mpi/muster/internal/errclass"

// A category has the indices of its members.
type category struct {
	label
	cvars, pvars, events, categories []int
}

const (
	settingsCategory = iota + 1
	messagesCategory
	callsCategory
)

var categories = []category{
	{label: label{"muster", "All that Muster offers to tools."}, categories: []int{settingsCategory, messagesCategory, callsCategory}},
	settingsCategory: {label: label{"settings", "The MUSTER_* settings."}, cvars: upTo(len(controlVariables))},
	messagesCategory: {
		label: label{"messages", "The messages of this rank, those within collectives included."},
		pvars: pvarsOf(messagesCategory), events: upTo(len(eventTypes)),
	},
	callsCategory: {label: label{"calls", "The MPI calls of this rank."}, pvars: pvarsOf(callsCategory)},
}

func upTo(n int) []int {
	indices := make([]int, n)
	for i := range indices {
		indices[i] = i
	}
	return indices
}

func pvarsOf(category int) (indices []int) {
	for i, v := range performanceVariables {
		if v.category == category {
			indices = append(indices, i)
		}
	}
	return indices
}

func TCategoryGetNum() int { return len(categories) }

// TCategoryChanged counts the changes to the categories, which are fixed.
func TCategoryChanged() int { return 0 }

func TCategoryGetIndex(name string) (int, error) { return indexOf(categories, name) }

func TCategoryGetInfo(index int, name, description OptionalText, cvars, pvars, others Optional) error {
	c, err := itemAt(categories, index)
	if err == nil {
		c.put(name, description)
		cvars.set(len(c.cvars))
		pvars.set(len(c.pvars))
		others.set(len(c.categories))
	}
	return err
}

func TCategoryGetNumEvents(index int) (int, error) {
	c, err := itemAt(categories, index)
	if err != nil {
		return 0, err
	}
	return len(c.events), nil
}

func TCategoryGetCvars(index, room int, indices Ints) error {
	return putMembers(index, room, indices, func(c *category) []int { return c.cvars })
}

func TCategoryGetPvars(index, room int, indices Ints) error {
	return putMembers(index, room, indices, func(c *category) []int { return c.pvars })
}

func TCategoryGetEvents(index, room int, indices Ints) error {
	return putMembers(index, room, indices, func(c *category) []int { return c.events })
}

func TCategoryGetCategories(index, room int, indices Ints) error {
	return putMembers(index, room, indices, func(c *category) []int { return c.categories })
}

func putMembers(index, room int, indices Ints, members func(*category) []int) error {
	c, err := itemAt(categories, index)
	switch {
	case err != nil:
		return err
	case room < 0:
		return errclass.New(errclass.Arg, "the length of %s is given as %d", indices.name, room)
	case room > 0 && !indices.base.real():
		return nullArgument(indices.name)
	}
	indices.putAll(members(c), room)
	return nil
}
