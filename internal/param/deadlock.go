package param

// What becomes of a job that hangs.
var (
	Deadlock = declare("MUSTER_DEADLOCK", "end",
		"What to do about a deadlock: end the job if that is certain and else report it, only report it, or nothing (off).",
		oneOf("end", "report", "off"))
	DeadlockGrace = declare("MUSTER_DEADLOCK_GRACE", "5s",
		"How long ranks must be blocked, or only poll, before a hang is reported that could still resolve itself.",
		duration)
)
