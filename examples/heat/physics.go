package main

import "math"

// The top edge of the plate is held at a temperature that peaks at hotEdge, and the other edges at zero.
const hotEdge = 100

// spots are discs that give or take heat. Lengths are fractions of the plate's side.
var spots = []struct{ x, y, radius, power float64 }{
	{0.28, 0.66, 0.07, 14000},
	{0.74, 0.78, 0.05, 22000},
	{0.62, 0.30, 0.06, -11000},
}

func (b *block) setConditions() {
	spacing := 1 / float64(b.size+1)
	for column := 1; column <= b.columns; column++ {
		x := float64(b.left+column) * spacing
		if b.top == 0 {
			b.cells[column] = hotEdge * math.Sin(math.Pi*x)
		}
		for row := 1; row <= b.rows; row++ {
			y := float64(b.top+row) * spacing
			for _, spot := range spots {
				if math.Hypot(x-spot.x, y-spot.y) < spot.radius {
					b.source[row*b.width+column] = spot.power * spacing * spacing
				}
			}
		}
	}
}

// step is one sweep of red-black over-relaxation, and returns the largest change. A cell's new value depends only on
// cells of the other colour, so neither the order of the cells nor the cut of the plate matters.
func (b *block) step() (float64, error) {
	overshoot := 2 / (1 + math.Sin(math.Pi/float64(b.size+1)))
	largest := 0.0
	for colour := range 2 {
		if err := b.exchangeHalo(); err != nil {
			return 0, err
		}
		for row := 1; row <= b.rows; row++ {
			first := 1 + (b.top+b.left+row+colour)%2
			for i := row*b.width + first; i <= row*b.width+b.columns; i += 2 {
				around := b.cells[i-b.width] + b.cells[i+b.width] + b.cells[i-1] + b.cells[i+1]
				change := overshoot * ((around+b.source[i])/4 - b.cells[i])
				b.cells[i] += change
				if math.Abs(change) > largest {
					largest = math.Abs(change)
				}
			}
		}
	}
	return largest, nil
}
