// Package pullerror classifies the errors of image pulls, as registries, container runtimes and kubelets word them.
package pullerror

import (
	"errors"
	"regexp"
	"strings"
)

// Class is the kind of a pull error.
type Class int

// The classes.
const (
	Unknown Class = iota
	// Busy is a 5xx.
	Busy
	// RateLimited is a 429, which other credentials may not get.
	RateLimited
	// Dropped is a connection that broke or timed out.
	Dropped
	// Unreachable is a registry that could not be resolved or connected to.
	Unreachable
	Missing
	Refused
	Certificate
	Platform
	DiskFull
	// NoAccess is a failure to reach the node. It says nothing about the image.
	NoAccess
	// NodeFull is a kubelet that has no room for one more pod.
	NodeFull
)

// Permanent reports whether a retry would fail in the same way.
func (c Class) Permanent() bool {
	return c == Missing || c == Refused || c == Certificate || c == Platform || c == DiskFull || c == NodeFull
}

// Runtimes and kubelets report errors only as text. The first match wins.
var patterns = []struct {
	class   Class
	pattern *regexp.Regexp
}{
	{DiskFull, regexp.MustCompile(`no space left on device|disk quota exceeded|not enough space on the disk`)},
	{Certificate, regexp.MustCompile(`x509:|tls: .*certificate|http response to https client`)},
	{Platform, regexp.MustCompile(`no match for platform|no image found in (manifest list|image index)|no matching manifest`)},
	{RateLimited, regexp.MustCompile(`too ?many ?requests|(status|code)\b.*\s429([\s,]|$)`)},
	{Busy, regexp.MustCompile(`qps exceeded|(status|code)\b.*\s(408|5\d\d)([\s,]|$)|internal server error|bad gateway|service unavailable|gateway time-?out`)},
	{Refused, regexp.MustCompile(`unauthorized|forbidden|\bdenied\b|statuscode: 40[13]|unable to retrieve auth token|authorization failed|` +
		`authentication required|no basic auth credentials`)},
	// containerd lost some of its own data, which says nothing about the image.
	{Unknown, regexp.MustCompile(`content digest \S+ not found|(lease|snapshot \S*) does not exist`)},
	{Missing, regexp.MustCompile(`not found|(manifest|name|blob)[ _]unknown|statuscode: 404`)},
	{Unreachable, regexp.MustCompile(`no such host|connection refused|no route to host|is unreachable|server misbehaving|registry ?(is )?unavailable|dial (tcp|udp)`)},
	{Dropped, regexp.MustCompile(`connection (reset|lost|timed out)|\beof\b|timeout|broken pipe|goaway|stream error|short read|context canceled|` +
		`deadline exceeded|unexpected commit size|no progress`)},
}

var (
	// An image or a URL may be called anything, "forbidden" included, and a file's mode is not a registry's refusal.
	misleading = regexp.MustCompile(`\S+/\S+|permission denied`)
	// Registries redirect to signed URLs, whose query is a credential.
	urlQuery = regexp.MustCompile(`(https?://[^\s"?]+)\?[^\s"]*[^\s":]`)
	// gRPC adds its code, and the kubelet and containerd each repeat the image's name.
	prefixes = regexp.MustCompile(`(?i)rpc error: code = \w+ desc = |failed to (pull image|pull and unpack image|resolve reference|resolve image) "[^"]*": `)
)

type classified struct {
	error
	class Class
}

func (c classified) Unwrap() error { return c.error }

// Mark gives an error a class, whatever its text says.
func Mark(class Class, err error) error { return classified{err, class} }

// Of returns the class of an error.
func Of(err error) Class {
	if marked, ok := errors.AsType[classified](err); ok {
		return marked.class
	}
	return OfMessage(err.Error())
}

// OfMessage returns the class of a message, such as that of a pod's event.
func OfMessage(message string) Class {
	text := misleading.ReplaceAllString(strings.ToLower(Clean(message)), "")
	for _, known := range patterns {
		if known.pattern.MatchString(text) {
			return known.class
		}
	}
	return Unknown
}

// Clean returns a message on one line, without the prefixes that add nothing and without the queries of URLs.
func Clean(message string) string {
	text := prefixes.ReplaceAllString(message, "")
	return strings.Join(strings.Fields(urlQuery.ReplaceAllString(text, "$1")), " ")
}

// Message is the error's text after Clean.
func Message(err error) string { return Clean(err.Error()) }
