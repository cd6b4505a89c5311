package launch

import "github.com/muster-mpi/muster/internal/pmi"

// A Monitor follows a job through its ranks' control sockets. It is called before the first rank starts, to say which
// frames it handles. Every frame that a rank has sent is handled before Run returns.
type Monitor func(*JobControl)

// A JobControl is a monitor's access to one job. Any goroutine may use it.
type JobControl struct {
	Size int // the number of ranks
	Job  int // 0, or the number of a spawned job

	server *controlServer
	note   func(string)
}

func (s *supervisor) attach(monitors []Monitor) {
	s.control.handlers, s.control.failures = map[pmi.FrameKind]func(int, []byte){}, make(chan error, 1)
	job, _ := s.role.identify(0)
	for _, monitor := range monitors {
		monitor(&JobControl{len(s.appOf), job, &s.control, s.output.note})
	}
}

// Handle names the one handler of a kind of frame, and may only be called by the Monitor itself. Each rank's frames
// are handled in order, on a goroutine for that rank. A slow handler holds the rank up, so nothing piles up here.
func (t *JobControl) Handle(kind pmi.FrameKind, handler func(rank int, payload []byte)) {
	t.server.handlers[kind] = handler
}

// Send queues a frame for a rank. It reports false if the rank does not listen yet, or has ended.
func (t *JobControl) Send(rank int, kind pmi.FrameKind, payload []byte) bool {
	return t.server.send(rank, frame{kind, payload})
}

// Note prints whole lines among the job's standard error.
func (t *JobControl) Note(text string) { t.note(text) }
