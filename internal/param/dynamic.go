package param

// The settings of dynamic processes.
var (
	ConnectTimeout = declare("MUSTER_CONNECT_TIMEOUT", "3m",
		"How long Connect waits to be accepted, and Spawn for the new processes to start MPI.",
		timeLimit)
	NameDir = declare("MUSTER_NAME_DIR", "",
		"A folder through which separately launched jobs see each other's published names.",
		text)
)

// What the processes of a spawned job are told.
var (
	// Spawned is SpawnedNear or SpawnedFar.
	Spawned = declare("MUSTER_SPAWNED", "", "", text).internal()
	// SpawnedWith is the part of MPI_INFO_ENV that only the parent or mpirun knows, as lines of key=value.
	SpawnedWith = declare("MUSTER_SPAWNED_WITH", "", "", text).internal()
	// SpawnedBy is the public key with which the root of the spawn will call.
	SpawnedBy = declare("MUSTER_SPAWNED_BY", "", "", text).internal()
)

// Whether the first rank of a spawned job is on the host of the rank that asked for it.
const (
	SpawnedNear = "near"
	SpawnedFar  = "far"
)

// LaunchScript tells a copy that mpi.Launch has started which call it is a rank of.
var LaunchScript = declare("MUSTER_LAUNCH", "", "", text).internal()
