package param

// Portals4Overflow is the setting of the Portals 4 fabric.
var Portals4Overflow = declare("MUSTER_PORTALS4_OVERFLOW", "8M",
	"The memory in which Portals 4 keeps a rank's messages until their receives are posted. "+
		"While it is full, senders wait and send again.",
	bytesBetween(256<<10, 1<<30))
