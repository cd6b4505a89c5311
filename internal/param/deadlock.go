package param

// What becomes of a job whose ranks are all blocked.
var (
	Deadlock = declare("MUSTER_DEADLOCK", "end",
		"What mpirun does about a deadlock: end the job if that is certain and else report it, only report it, or nothing (off).",
		oneOf("end", "report", "off"))
	DeadlockGrace = declare("MUSTER_DEADLOCK_GRACE", "5s",
		"How long all ranks must be blocked before a deadlock is reported that another goroutine or thread could still resolve.",
		duration)
)
