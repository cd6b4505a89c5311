package main

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"image"
	"image/color"
	"image/png"
	"os"
	"slices"
)

// palette runs from black through purple and orange to pale yellow.
func palette() color.Palette {
	stops := [][3]int{{0, 0, 10}, {90, 20, 110}, {190, 55, 85}, {250, 145, 20}, {255, 255, 190}}
	const shades = 64 // between two stops
	var colours color.Palette
	for i := range (len(stops) - 1) * shades {
		from, to := stops[i/shades], stops[i/shades+1]
		blend := func(channel int) uint8 { return uint8(from[channel] + (to[channel]-from[channel])*(i%shades)/shades) }
		colours = append(colours, color.RGBA{blend(0), blend(1), blend(2), 255})
	}
	return colours
}

func writePicture(path string, plate []float64, size int) error {
	picture := image.NewPaletted(image.Rect(0, 0, size, size), palette())
	coldest, hottest := min(slices.Min(plate), 0), max(slices.Max(plate), hotEdge)
	for i, temperature := range plate {
		picture.Pix[i] = uint8((temperature - coldest) / (hottest - coldest) * 255)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(png.Encode(file, picture), file.Close())
}

// checksum changes with any bit of the plate.
func checksum(plate []float64) uint64 {
	hash := fnv.New64a()
	_ = binary.Write(hash, binary.LittleEndian, plate) // A hash takes every write.
	return hash.Sum64()
}
