package param

// The settings of timelines and profiles.
var (
	CPUProfile = declare("MUSTER_CPU_PROFILE", "",
		"A folder in which each rank writes a Go CPU profile, from the start of MPI to its end.",
		text)
	TraceLimit = declare("MUSTER_TRACE_LIMIT", "1G",
		"The size at which mpirun --trace ends its file. The job goes on.",
		bytesBetween(1<<10, 1<<50))
)

// What mpirun asks its ranks to send it.
var (
	Timeline   = declare("MUSTER_SEND_TIMELINE", "off", "", onOrOff).internal()
	Statistics = declare("MUSTER_SEND_STATISTICS", "off", "", onOrOff).internal()
)
