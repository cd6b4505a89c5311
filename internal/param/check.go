package param

import (
	"errors"
	"strconv"
)

// Check turns on the checker.
var Check = declare("MUSTER_CHECK", "off",
	"Look for misuse of MPI that costs time to find, such as mismatched types and buffers in use, and fail the job for it.",
	onOrOff)

// ExploreSeed is nil unless the rank explores.
var ExploreSeed = declare("MUSTER_EXPLORE_SEED", "",
	"Turn on the checker, and let this number decide what the standard leaves open, such as which sender a wildcard matches.",
	ParseSeed)

// ParseSeed returns nil for the empty string.
func ParseSeed(value string) (*uint64, error) {
	if value == "" {
		return nil, nil
	}
	seed, err := strconv.ParseUint(value, 10, 64)
	if err != nil {
		return nil, errors.New("want a whole number below 2^64")
	}
	return &seed, nil
}
