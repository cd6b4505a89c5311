//go:build race

package mpiio_test

const raceDetector = true
