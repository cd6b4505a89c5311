package pmix

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// These tests are for what real servers do not do on request. Package clustertest runs under the real ones.

const typeUint32, typeRegex dataType = 14, 49

func (b buffer) pair(key string, t dataType) buffer { return b.item().string(key).kind(t) }

func jobData(size uint32, between buffer, nodes ...uint32) buffer {
	b := buffer(nil).item().string("job").pair("pmix.job.size", typeUint32).uint32(size)
	b = append(b, between...).pair("pmix.univ.size", typeUint32).uint32(2)
	for rank, node := range nodes {
		blob := buffer(nil).item().uint32(uint32(rank)).pair("pmix.hname", typeString).string(fmt.Sprint("h", node)).
			pair("pmix.appnum", typeUint32).uint32(uint32(10+rank)).pair("pmix.nodeid", typeUint32).uint32(0)
		b = b.pair("pmix.pblob", typeBytes).bytes(blob)
	}
	return b
}

// nested is a pair whose value lies in so many arrays.
func nested(depth int) buffer {
	b := buffer(nil).pair("deep", typeArray)
	for range depth - 1 {
		b = b.kind(typeArray).size(1)
	}
	return b.kind(typeBool).size(1).byte(1)
}

var skipped = map[string]buffer{
	"nothing":        nil,
	"deepest arrays": nested(maxDepth),
	"a newer type":   buffer(nil).pair("pmix.nmap", typeRegex),
	"infos, cut short by a newer type": buffer(nil).pair("pmix.node.arr", typeArray).kind(typeInfo).size(3).
		string("a").uint32(0).kind(typeProc).string("job").uint32(1).string("b").uint32(0).kind(typeRegex),
	"native integers":   buffer(nil).pair("pids", typeArray).kind(typePID).size(2).kind(typeUint32).uint32(1).uint32(2),
	"compressed string": buffer(nil).pair("pmix.lpeers", typeCompressed).bytes([]byte("zlib")),
	"variable":          buffer(nil).pair("pmix.envar.set", typeEnvar).string("A").string("b").byte(':'),
}

func TestJobDataIsReadPastValuesOfNoInterest(t *testing.T) {
	for name, between := range skipped {
		job, err := readJob(&reader{rest: jobData(3, between, 7, 7, 4)}, 1)
		if got := fmt.Sprint(job, err); got != "{1 3 11 3 [0 0 1]} <nil>" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestHostsWithoutNamesAreToldByTheirIDs(t *testing.T) {
	data := buffer(nil).item().string("job").pair("pmix.job.size", typeUint32).uint32(3)
	for rank, id := range []uint32{5, 2, 5} {
		data = data.pair("pmix.pblob", typeBytes).bytes(buffer(nil).item().uint32(uint32(rank)).pair("pmix.nodeid", typeUint32).uint32(id))
	}
	if job, err := readJob(&reader{rest: data}, 0); !slices.Equal(job.Hosts, []int{0, 1, 0}) {
		t.Errorf("got %v, %v", job.Hosts, err)
	}
}

func TestJobDataCountsUpToItsFirstFault(t *testing.T) {
	for name, data := range map[string]buffer{
		"too deep":      jobData(3, nested(maxDepth+1), 0, 0, 0),
		"endless array": jobData(3, buffer(nil).pair("k", typeArray).kind(typeValue).size(1<<62), 0, 0, 0),
		"unknown type":  jobData(3, buffer(nil).pair("k", 23), 0, 0, 0),
	} {
		if got := fmt.Sprint(readJob(&reader{rest: data}, 1)); got != "{1 3 -1 -1 []} <nil>" {
			t.Errorf("%s: got %s", name, got)
		}
	}
	if job, _ := readJob(&reader{rest: jobData(3, nil, 0, 0)}, 1); job.Hosts != nil {
		t.Errorf("got the hosts %v from those of some ranks", job.Hosts)
	}
	for want, data := range map[string]buffer{
		"more than 16 deep":  append(buffer(nil).item().string("job"), nested(100_000)...),
		"cut short":          jobData(3, nil)[:20],
		"does not tell":      buffer(nil).item().string("job"),
		"a job of 1 ranks":   jobData(1, nil),
		"a job of 999999999": jobData(999999999, nil),
	} {
		_, err := readJob(&reader{rest: data}, 1)
		wantError(t, err, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func framed(tag uint32, body buffer) buffer {
	return append(buffer(nil).uint32(0).uint32(tag).uint32(uint32(len(body))).uint32(0), body...)
}

func valueReply(owner uint32, key, value string) buffer {
	blob := buffer(nil).item().string("job").uint32(owner).pair("other", typeBool).byte(1).pair(key, typeBytes).bytes([]byte(value))
	return buffer(nil).item().bytes(blob)
}

// fromAnotherHost is rank 300's value "vw" of key "k", after a number, as PRRTE passes it on.
const fromAnotherHost = "\x02\x1e" + "\x02\x08job\x00\xac\x02" + "\x02\x04n\x00\x0f\xff\xff\xff\xff\xff\xff\xff\xff\xff" + "\x02\x04k\x00\x1b\x02vw"

func TestValueFromAnotherHostIsReadInTheServersEncoding(t *testing.T) {
	if value, err := findValue(&reader{rest: []byte(fromAnotherHost)}, 300, "k"); string(value) != "vw" || err != nil {
		t.Errorf("got %q, %v", value, err)
	}
}

func FuzzNoMessagePanicsTheParser(f *testing.F) {
	for _, between := range skipped {
		f.Add([]byte(jobData(2, between, 0, 1)))
	}
	f.Add([]byte(fromAnotherHost))
	f.Add([]byte(valueReply(0, "k", "v")))
	f.Add([]byte(framed(firstTag, buffer("body"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		if job, err := readJob(&reader{rest: data}, 0); err == nil && (job.Size < 1 || job.Hosts != nil && len(job.Hosts) != job.Size) {
			t.Errorf("accepted %+v", job)
		}
		if value, _ := findValue(&reader{rest: data}, 0, "k"); !bytes.Contains(data, value) {
			t.Errorf("found %q, which was not sent", value)
		}
		if _, body, err := readMessage(bytes.NewReader(data)); err == nil && !bytes.HasPrefix(data[16:], body) {
			t.Errorf("read %q, which was not sent", body)
		}
	})
}

// A fakeServer answers everything but a fence, which it notes.
type fakeServer struct {
	variables map[string]string
	greeting  Status
	fenced    chan net.Conn
	open      atomic.Int32 // connections that have not been finalized
}

func newFakeServer(t *testing.T, greeting Status) *fakeServer {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	s := &fakeServer{greeting: greeting, fenced: make(chan net.Conn, 1), variables: map[string]string{
		"PMIX_NAMESPACE": "job", "PMIX_RANK": "1", "PMIX_SERVER_URI3": "server.0;tcp4://" + listener.Addr().String(),
		"PMIX_SECURITY_MODE": "munge,native", "PMIX_GDS_MODULE": "ds21,hash",
	}}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.serve(conn)
		}
	}()
	return s
}

func (s *fakeServer) getenv(name string) string { return s.variables[name] }

func (s *fakeServer) serve(conn net.Conn) {
	defer conn.Close()
	s.open.Add(1)
	var first header
	_ = binary.Read(conn, binary.NativeEndian, &first)
	_, _ = io.CopyN(io.Discard, conn, int64(first.Length))
	_, _ = conn.Write(buffer(nil).uint32(uint32(s.greeting)).uint32(5))
	for tag, body, err := readMessage(conn); err == nil; tag, body, err = readMessage(conn) {
		reply := buffer(nil).item().uint32(0)
		switch body[4] {
		case commandJobData:
			reply = jobData(2, nil)
		case commandFence:
			s.fenced <- conn
			continue
		case commandGet:
			reply = slices.Concat(reply, valueReply(allRanks, "k", "the job's"), valueReply(0, "k", "v"))
		case commandFinalize:
			s.open.Add(-1)
		}
		_, _ = conn.Write(append(framed(0, buffer("a notice")), framed(tag, reply)...))
	}
}

func wantValue(t *testing.T, c *Client) {
	t.Helper()
	if value, err := c.Get(0, "k"); string(value) != "v" || err != nil {
		t.Errorf("got %q, %v", value, err)
	}
}

func TestRequestsPassABarrierAndFailWithTheConnection(t *testing.T) {
	for want, lastWords := range map[string]buffer{
		"closed the connection": framed(firstTag, buffer("cut short"))[:20],
		"the limit is 256 MiB":  buffer(nil).uint32(0).uint32(0).uint32(maxMessage + 1).uint32(0),
	} {
		s, failures := newFakeServer(t, 0), make(chan error, 2)
		c, err := Connect(s.getenv, func(err error) { failures <- err })
		if err != nil {
			t.Fatal(err)
		}
		go func() { failures <- c.Barrier() }()
		conn := <-s.fenced
		wantValue(t, c)
		if _, err := c.Get(0, "absent"); !errors.Is(err, ErrNotFound) {
			t.Errorf("got %v for a key that was not put", err)
		}
		_, _ = conn.Write(lastWords)
		conn.Close()
		wantError(t, <-failures, want)
		wantError(t, <-failures, want)
		wantError(t, c.Finalize(), want)
	}
}

func TestRequestAfterFinalizeLeavesTheRankFinalized(t *testing.T) {
	s := newFakeServer(t, 0)
	c, err := Connect(s.getenv, func(err error) { t.Errorf("reported as lost: %v", err) })
	if err != nil {
		t.Fatal(err)
	}
	if err := c.Finalize(); err != nil {
		t.Error(err)
	}
	wantValue(t, c)
	if open := s.open.Load(); open != 0 {
		t.Errorf("%d connections are not finalized", open)
	}
}

func TestServerThatWeCannotSpeakToIsRefusedWithTheCure(t *testing.T) {
	for change, cure := range map[string]string{
		"PMIX_SECURITY_MODE=munge":                            "PMIX_MCA_psec=native",
		"PMIX_GDS_MODULE=shmem2":                              "PMIX_MCA_gds=hash",
		"PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_FULLY_DESC": "PMIX_MCA_bfrops_base_default_type=1",
		"PMIX_SERVER_URI3=":                                   "older than PMIx 3",
		"PMIX_SERVER_URI3=server:0:/tmp/socket":               "PMIX_MCA_ptl=tcp",
		"PMIX_SERVER_URI3=server.0;tcp4://127.0.0.1:0":        "share its host's network",
		"PMIX_RANK=x":                                         "pass on all PMIX_ variables",
		"UNCHANGED=":                                          "another user or group id",
	} {
		s := newFakeServer(t, ErrBadCredential)
		name, value, _ := strings.Cut(change, "=")
		s.variables[name] = value
		_, err := Connect(s.getenv, nil)
		wantError(t, err, cure)
	}
}
