package host

// MaxNodes is the most NUMA nodes that a Linux kernel can be built for.
const MaxNodes = 1024

// A MemoryMode is a way to choose the NUMA node of a new page.
type MemoryMode string

// The modes.
const (
	FirstTouch MemoryMode = "firsttouch" // the node of the CPU that first uses it
	BindMemory MemoryMode = "bind"       // one of the policy's nodes
	Interleave MemoryMode = "interleave" // each of them in turn
)

// A MemoryPolicy says where a process's memory comes from.
type MemoryPolicy struct {
	Mode  MemoryMode
	Nodes []int
}
