package launch

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/launch/hostlist"
)

// codeSSHFailed is what ssh exits with for its own failures.
const codeSSHFailed = 255

// logIn starts a helper on a host, which will wait hostTimeout for a sign of life. It gives up after limit without
// progress. The pauses between attempts grow and are random, so that hosts behind one gateway do not all come back
// at once.
func logIn(ctx context.Context, access Access, h hostlist.Host, limit, hostTimeout time.Duration) (*login, error) {
	const firstPause, longestPause = 200 * time.Millisecond, 2 * time.Second
	began := time.Now()
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, min(2*pause, longestPause) {
		var l *login
		err := retryShortage(func() (err error) {
			l, err = startLogin(access.command(h))
			return err
		})
		if err != nil {
			return nil, err
		}
		if err = l.bootWithin(ctx, access, limit, hostTimeout); err == nil {
			return l, nil
		}
		elapsed := time.Since(began)
		again := elapsed < access.Retry || elapsed < limit && mayBeThrottled(string(l.stderr), attempt)
		if l.state.ExitCode() != codeSSHFailed || !again {
			return nil, err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// mayBeThrottled reports whether ssh's words fit an sshd that hung up before the login, as one does that has more
// logins under way than its MaxStartups. A refused login is not repeated: that gets users banned.
func mayBeThrottled(said string, attempt int) bool {
	const blindAttempts = 4 // for ssh -q, which says nothing
	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(said), phrase) })
	}
	switch {
	case strings.TrimSpace(said) == "":
		return attempt < blindAttempts
	case mentions("permission denied", "access denied by", "authentication failures", "host key verification", "could not resolve",
		"connect to host", "open failed"):
		return false // Through a gateway, a line about the closed connection follows these.
	}
	return mentions("exchange_identification", "banner exchange", "maxstartups", "connection closed by", "connection reset by")
}
