// Package release holds the version that the commands, the libraries and the archive's name give.
package release

// Version heads CHANGELOG.md. The Makefile reads this line.
const Version = "0.2.0"
