package param

// Check turns on the checker.
var Check = declare("MUSTER_CHECK", "off",
	"Look for misuse of MPI that costs time to find, such as mismatched types and buffers in use, and fail the job for it.",
	onOrOff)
