package datatype

// FitsElsewhere makes the checks of View that hold for a slice of elem in another process, whose bounds are unknown.
func (t *Type) FitsElsewhere(elem *Type, count int) error {
	lo, hi, err := t.Span(count)
	if err == nil && lo != hi && !t.fits(elem, count) {
		return t.misfit(elem)
	}
	return err
}
