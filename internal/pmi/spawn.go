package pmi

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Only Muster's mpirun knows these requests. PMI's own spawn cannot carry every argument, nor say why it failed.
// A request is fields of key=value with a NUL after each, in base64, and in pieces that fit a line.

// maxSpawn is the size limit of a request.
const maxSpawn = 16 << 20

// A Command is one program of a job that is to be spawned.
type Command struct {
	Argv      []string
	Counts    []int // how many processes would do, in rising order
	AppNum    int
	Dir       string
	Path, Env []string
	Hosts     string // as on mpirun's command line
}

// Spawned describes a new job whose ranks have all started MPI.
type Spawned struct {
	Port   string // where its first rank accepts the parents
	Counts []int  // the processes of each command
}

// A Spawner is an Observer that can start other jobs.
type Spawner interface {
	// Spawn returns at once, and calls answer once from any goroutine.
	Spawn(commands []Command, answer func(Spawned, error))
	// AwaitsParents is told the port of a spawned job.
	AwaitsParents(port string)
}

func encodeCommands(commands []Command) (fields []byte) {
	add := func(key string, values ...string) {
		for _, value := range values {
			fields = fmt.Appendf(fields, "%s=%s\x00", key, value)
		}
	}
	for _, c := range commands {
		add("appnum", strconv.Itoa(c.AppNum))
		for _, count := range c.Counts {
			add("count", strconv.Itoa(count))
		}
		add("argv", c.Argv...)
		add("dir", c.Dir)
		add("path", c.Path...)
		add("env", c.Env...)
		add("hosts", c.Hosts)
	}
	return fields
}

func decodeCommands(fields string) (commands []Command) {
	c := &Command{}
	for field := range strings.SplitSeq(fields, "\x00") {
		key, value, _ := strings.Cut(field, "=")
		number, _ := strconv.Atoi(value)
		switch key {
		case "appnum":
			commands = append(commands, Command{AppNum: number})
			c = &commands[len(commands)-1]
		case "count":
			c.Counts = append(c.Counts, number)
		case "argv":
			c.Argv = append(c.Argv, value)
		case "dir":
			c.Dir = value
		case "path":
			c.Path = append(c.Path, value)
		case "env":
			c.Env = append(c.Env, value)
		case "hosts":
			c.Hosts = value
		}
	}
	return commands
}

// Spawn has the launcher start a job. No text of the commands may hold a NUL.
func (c *Client) Spawn(commands []Command) (Spawned, error) {
	fields := encodeCommands(commands)
	if len(fields) > maxSpawn {
		return Spawned{}, fmt.Errorf("the commands take %d bytes, and the limit is %d MiB", len(fields), maxSpawn>>20)
	}
	var request strings.Builder
	for piece := range slices.Chunk(fields, maxLine/2) {
		fmt.Fprintf(&request, "muster_spawn_piece text=%s\ncmd=", base64.RawURLEncoding.EncodeToString(piece))
	}
	reply, err := c.pmi1.call(request.String()+"muster_spawn", "muster_spawned")
	if err != nil {
		return Spawned{}, err
	}
	if why, _ := base64.RawURLEncoding.DecodeString(reply["failure"]); len(why) > 0 {
		return Spawned{}, errors.New(string(why))
	}
	spawned := Spawned{Port: reply["port"]}
	for i, command := range commands {
		spawned.Counts = append(spawned.Counts, reply.number(strconv.Itoa(i), slices.Max(command.Counts)))
	}
	return spawned, nil
}

// AwaitParents tells the launcher of a spawned job where the parents are to connect.
func (c *Client) AwaitParents(port string) error {
	_, err := c.pmi1.call("muster_await port="+port, "muster_awaited")
	return err
}

// MostSoftCommands is how many commands of a request may have several counts: the reply is one line.
const MostSoftCommands = 200

func (c *connection) answerAboutSpawn(request message) error {
	spawner, can := c.observer.(Spawner)
	if !can {
		return fmt.Errorf("unsupported command %.40q", request["cmd"])
	}
	switch request["cmd"] {
	case "muster_await":
		spawner.AwaitsParents(request["port"])
		c.reply("muster_awaited rc=0")
	case "muster_spawn_piece":
		var err error
		c.spawn, err = base64.RawURLEncoding.AppendDecode(c.spawn, []byte(request["text"]))
		if err != nil || len(c.spawn) > maxSpawn {
			return errors.New("a request to spawn is garbled or too long")
		}
	default:
		commands := decodeCommands(string(c.spawn))
		c.spawn = nil
		spawner.Spawn(commands, func(spawned Spawned, err error) {
			c.reply("muster_spawned rc=0 %s", describeSpawned(commands, spawned, err))
		})
	}
	return nil
}

func describeSpawned(commands []Command, spawned Spawned, err error) string {
	if err != nil {
		why := []byte(err.Error())
		return "failure=" + base64.RawURLEncoding.EncodeToString(why[:min(len(why), maxLine/2)])
	}
	text := []byte("port=" + spawned.Port)
	for i, count := range spawned.Counts {
		if len(commands[i].Counts) > 1 {
			text = fmt.Appendf(text, " %d=%d", i, count)
		}
	}
	return string(text)
}
