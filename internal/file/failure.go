package file

// When a rank of a file has died, everything that involves other ranks fails at all of them: one that has given up
// leaves the rest waiting, and the locks of the dead rank stay taken. Independent access goes on, unless it is atomic.

// Troubled ends the file's messages once one of its ranks has died.
func (f *File) Troubled() { _ = f.comm.Collapse() }

func (f *File) watch() {
	f.engine.Lock()
	defer f.engine.Unlock()
	f.comm.Process().Watch(f)
	f.Troubled()
}
