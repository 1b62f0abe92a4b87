package fault

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// PlainWords replaces Go's words for a request that ran out of time, which read as if a step's timeout were the cause.
func PlainWords(text string) string {
	return strings.ReplaceAll(text, context.DeadlineExceeded.Error(), "no answer in time")
}

// Reason says why a request failed, for a sentence that names the server itself.
func Reason(err error) string {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return PlainWords(err.Error())
}

// FirstFew lists up to five names, and counts the rest.
func FirstFew(names []string) string {
	const most = 5
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// Nearest finds a name that differs from the typed one by a typing mistake, or that contains it.
func Nearest(typed string, names []string) (string, bool) {
	typed = strings.ToLower(typed)
	distance := func(name string) int { return levenshtein.Distance(typed, strings.ToLower(name), nil) }
	for _, name := range slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return distance(a) - distance(b) }) {
		if distance(name) <= min(3, (len(typed)+3)/3) || len(typed) >= 4 && strings.Contains(strings.ToLower(name), typed) {
			return name, true
		}
	}
	return "", false
}
