package datatype

import "math"

// bounds are the limits of a type map. The true ones cover the data alone.
type bounds struct {
	lb, ub         int
	trueLB, trueUB int
	align          int
	marked         bool // lb and ub come from Resized, and outrank those that come from data
}

// checked does arithmetic and remembers whether any of it overflowed.
type checked struct{ overflow bool }

func (c *checked) add(a, b int) int {
	sum := a + b
	c.overflow = c.overflow || (sum > a) != (b > 0)
	return sum
}

func (c *checked) sub(a, b int) int {
	difference := a - b
	c.overflow = c.overflow || (difference < a) != (b > 0)
	return difference
}

func (c *checked) mul(a, b int) int {
	product := a * b
	if a != int(int32(a)) || b != int(int32(b)) {
		c.overflow = c.overflow || a != 0 && (product/a != b || a == -1 && b == math.MinInt)
	}
	return product
}

// spread returns the range that n copies of [lo, hi) cover, when the first is moved by disp and
// each further one by stride. n is positive.
func (c *checked) spread(lo, hi, disp, n, stride int) (int, int) {
	if n == 1 {
		return c.add(lo, disp), c.add(hi, disp)
	}
	last := c.mul(n-1, stride)
	return c.add(c.add(lo, disp), min(last, 0)), c.add(c.add(hi, disp), max(last, 0))
}

func isProduct(product, a, b int) bool {
	var c checked
	return c.mul(a, b) == product && !c.overflow
}

// divides spares the division for a power of two, as the size of nearly every element is. d is positive.
func divides(d, n int) bool {
	if d&(d-1) == 0 {
		return n&(d-1) == 0
	}
	return n%d == 0
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// gcd is never negative, and gcd(n, 0) is the magnitude of n.
func gcd(a, b int) int {
	if a > 0 && (a|b)&(a-1) == 0 { // a is a power of two that divides b, as for nearly every block.
		return a
	}
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}

// mod is the remainder in [0, m).
func mod(n, m int) int { return (n%m + m) % m }
