package param

// The settings of the collectives. Every rank of a job must have the same values.
var (
	Bcast = declare("MUSTER_BCAST", "auto",
		"The algorithm of Bcast: binomial, scatter-allgather, or auto to choose by size and ranks.",
		oneOf("auto", "binomial", "scatter-allgather"))
	Gather = declare("MUSTER_GATHER", "auto",
		"The algorithm of Gather and Scatter: linear, binomial or auto.",
		oneOf("auto", "linear", "binomial"))
	Allgather = declare("MUSTER_ALLGATHER", "auto",
		"The algorithm of Allgather and Allgatherv: bruck, ring or auto.",
		oneOf("auto", "bruck", "ring"))
	Alltoall = declare("MUSTER_ALLTOALL", "auto",
		"The algorithm of Alltoall: bruck, linear, pairwise or auto. The v and w forms take bruck to mean linear.",
		oneOf("auto", "bruck", "linear", "pairwise"))
	Reduce = declare("MUSTER_REDUCE", "auto",
		"The algorithm of Reduce: binomial, halving (reduce-scatter, then gather) or auto.",
		oneOf("auto", "binomial", "halving"))
	Allreduce = declare("MUSTER_ALLREDUCE", "auto",
		"The algorithm of Allreduce: linear, doubling, halving (reduce-scatter, then allgather), ring or auto.",
		oneOf("auto", "linear", "doubling", "halving", "ring"))
	ReduceScatter = declare("MUSTER_REDUCE_SCATTER", "auto",
		"The algorithm of both ReduceScatters: allreduce, ring or auto.",
		oneOf("auto", "allreduce", "ring"))
	HostFirst = declare("MUSTER_HOST_FIRST", "on",
		"Let a collective that spans hosts work within each host first.",
		onOrOff)
	SharedFlags = declare("MUSTER_SHARED_FLAGS", "on",
		"Let the short collectives of a host's ranks go through flags in shared memory instead of messages.",
		onOrOff)
	NonblockingOrder = declare("MUSTER_NONBLOCKING_ORDER", "shared",
		"Whether nonblocking collectives are ordered with the blocking ones (shared), or only among themselves (separate).",
		oneOf("shared", "separate"))
)
