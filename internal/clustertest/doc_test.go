// Package clustertest runs Go and C programs on real clusters: sshd, Hydra, Open MPI's mpirun and Slurm on three
// machines that are namespaces of this one.
//
// It has only tests. They need Linux, root and the packages that .ci/cluster installs; without
// those they skip, or fail if CI is true.
package clustertest
