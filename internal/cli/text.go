package cli

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
