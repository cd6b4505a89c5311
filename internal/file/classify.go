package file

// Classify gives an error of the file system the class that it has in a call on a File. It returns nil for nil.
func Classify(err error) error { return classify(err) }
