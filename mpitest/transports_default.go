//go:build !linux

package mpitest

var processTransports = []Transport{TCP}
