module github.com/muster-mpi/muster

go 1.26.0

require (
	github.com/flynn/noise v1.1.0
	github.com/rogpeppe/go-internal v1.16.0
	go.uber.org/goleak v1.3.0
	golang.org/x/sync v0.24.0
	golang.org/x/sys v0.50.0
	pgregory.net/rapid v1.3.0
)

require (
	golang.org/x/crypto v0.60.0 // indirect
	golang.org/x/tools v0.26.0 // indirect
)
