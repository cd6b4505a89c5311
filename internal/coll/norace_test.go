//go:build !race

package coll_test

const raceDetector = false
