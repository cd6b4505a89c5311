package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// dropIn finds the auditor of the installation that this mpirun belongs to.
func (c *command) dropIn(string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	auditor := filepath.Join(self, "../../lib/muster/libmuster_audit.so")
	if _, err := os.Stat(auditor); err != nil {
		return fmt.Errorf("this mpirun was installed without the C library, which make install adds on Linux: %w", err)
	}
	if strings.Contains(auditor, ":") {
		return fmt.Errorf("LD_AUDIT cannot name %s: move Muster to a folder without a colon", auditor)
	}
	c.shared.Auditor = auditor
	return nil
}
