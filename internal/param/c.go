package param

// The settings of the C library and its compiler wrappers.
var (
	CheckArguments = declare("MUSTER_CHECK_ARGUMENTS", "on",
		"Have the C library check each buffer's address, count and datatype before it is used.",
		onOrOff)
	WorldHandlesErrors = declare("MUSTER_WORLD_HANDLES_ERRORS", "off",
		"As in MPICH, give a fatal error in C to MPI_COMM_WORLD's handler if the program has set none on its object.",
		onOrOff)
	CCompiler = declare("MUSTER_CC", "cc",
		"The compiler that mpicc runs, with any arguments of its own.",
		text)
	CXXCompiler = declare("MUSTER_CXX", "c++",
		"The compiler that mpicxx runs, with any arguments of its own.",
		text)
	FortranCompiler = declare("MUSTER_FC", "",
		"The compiler that mpifort runs, with any arguments of its own, in place of the one that built the modules.",
		text)
)
