package param

// Fabrics are the values of Transport that need a build tag.
var Fabrics = []string{"ofi", "portals4"}

// The settings of the message path.
var (
	Transport = declare("MUSTER_TRANSPORT", "auto",
		"How ranks exchange messages: shm, tcp, auto for shared memory within a host and TCP between hosts, "+
			"or a fabric that is built into the program: ofi or portals4.",
		oneOf(append([]string{"auto", "shm", "tcp"}, Fabrics...)...))
	EagerLimit = declare("MUSTER_EAGER_LIMIT", "16K",
		"The largest message that is sent before its receive is known to be posted. If this is not set, TCP uses 64K, "+
			"and up to 16 oversubscribed ranks of a host use 48K among themselves.",
		bytesBetween(0, 16<<10))
	UnexpectedLimit = declare("MUSTER_UNEXPECTED_LIMIT", "48M",
		"The memory a rank spends on messages that nobody has asked for yet, shared evenly among its peers "+
			"(at least 256K each). Past its share a sender waits for the receive.",
		bytesBetween(0, 1<<40))
	CrossProcessCopy = declare("MUSTER_CROSS_PROCESS_COPY", "on",
		"Copy large messages straight between the processes of one host, where the kernel allows it.",
		onOrOff)
	Spin = declare("MUSTER_SPIN", "1ms",
		"How long a waiting rank polls before it sleeps.",
		duration)
	Oversubscribed = declare("MUSTER_OVERSUBSCRIBED", "auto",
		"Whether ranks share cores, so that a waiting one must yield instead of spinning: on, off, or auto to compare the "+
			"job's ranks on each host with their cores. Set it to on if other jobs use the same cores.",
		oneOf("auto", "on", "off"))
)

// What mpitest tells the processes that it starts.
var (
	// TestRank says which call of which test a process is a rank of.
	TestRank = declare("MUSTER_TEST_CALL", "", "", text).internal()
	// TestFolder is removed after the job.
	TestFolder = declare("MUSTER_TEST_FOLDER", "", "", text).internal()
	// TestIterations is the b.N of a benchmark.
	TestIterations = declare("MUSTER_TEST_ITERATIONS", "1", "", wholeNumber).internal()
)
