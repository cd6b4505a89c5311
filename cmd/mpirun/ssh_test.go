package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// installedMpirun is main, except on a host that is to have none installed.
func installedMpirun() {
	self, _ := os.Executable()
	if strings.HasPrefix(os.Getenv("SSH_HOST"), "bare") && !strings.Contains(self, "/scratch/") {
		os.Exit(127)
	}
	main()
}

// standInSSH runs its command on this machine, with what sshd would give it: a session, a folder and an environment
// of its own. It notes its arguments in the file logins. The host's name chooses a fault.
func standInSSH() {
	work, args := os.Getenv("WORK"), os.Args[1:]
	host, command := args[len(args)-2], args[len(args)-1]
	earlier, _ := os.ReadFile(filepath.Join(work, "logins"))
	if log, err := os.OpenFile(filepath.Join(work, "logins"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o666); err == nil {
		fmt.Fprintln(log, strings.Join(args, " "))
	}
	switch {
	case host == "down", host == "late" && !slices.Contains(strings.Fields(string(earlier)), host):
		fmt.Fprintf(os.Stderr, "ssh: connect to host %s port 22: No route to host\r\n", host)
		os.Exit(255)
	case strings.HasPrefix(host, "gated") && strings.Count(string(earlier), " "+host+" ") < 2:
		fmt.Fprint(os.Stderr, "kex_exchange_identification: read: Connection reset by peer\r\n")
		os.Exit(255)
	case host == "locked":
		fmt.Fprint(os.Stderr, "ada@gate: Permission denied (publickey).\r\nConnection closed by UNKNOWN port 65535\r\n")
		os.Exit(255)
	case host == "mute":
		time.Sleep(time.Minute)
	}
	fmt.Print("Welcome! A login script prints this\nand does not end its line")
	_ = os.Chmod(filepath.Join(work, host, "uname"), 0o755)
	shell := exec.Command(command)
	shell.Dir, shell.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	shell.Env = []string{
		"SSH_HOST=" + host, "TMPDIR=" + filepath.Join(work, "scratch"), "GORACE=atexit_sleep_ms=0",
		"PATH=" + filepath.Join(work, host) + ":" + os.Getenv("PATH"),
	}
	shell.Stdin, shell.Stdout, shell.Stderr = os.Stdin, os.Stdout, os.Stderr
	if host == "flaky" {
		cuttable(shell, filepath.Join(work, "cut"))
	}
	if host == "deaf" {
		cuttable(shell, filepath.Join(work, "cut"))
		shell.Stdout = os.Stdout
	}
	syscall.CloseOnExec(9) // So /dev/fd/9 is a path that only mpirun's machine has.
	if shell.Run() != nil {
		os.Exit(1)
	}
}

// cuttable makes a shell's input and output vanish, but not end, once a file exists.
func cuttable(shell *exec.Cmd, cut string) {
	far, near, _ := os.Pipe()
	shell.Stdin, shell.Stdout, shell.ExtraFiles = far, wire{os.Stdout, cut}, []*os.File{near}
	go func() { _, _ = io.Copy(wire{near, cut}, os.Stdin) }()
}

type wire struct {
	to  io.Writer
	cut string
}

func (w wire) Write(p []byte) (int, error) {
	if _, err := os.Stat(w.cut); err == nil {
		return len(p), nil
	}
	return w.to.Write(p)
}
