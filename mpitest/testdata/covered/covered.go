// Package covered has a statement for each of two ranks.
package covered

func role(rank int) string {
	if rank == 0 {
		return "root"
	}
	return "leaf"
}
