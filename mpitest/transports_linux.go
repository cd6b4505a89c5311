package mpitest

var processTransports = []Transport{SharedMemory, TCP}
