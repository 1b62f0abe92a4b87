// Package failure tells the pull errors that time mends from those it does not, and explains the latter.
package failure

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
	// Unreachable is a registry that could not be looked up or dialled.
	Unreachable
	Missing
	Refused
	Certificate
	Platform
	DiskFull
	// NoAccess is our own way to the node failing, which says nothing about the image.
	NoAccess
	// NodeFull is a kubelet that has no room for one more pod.
	NodeFull
)

// Runtimes and kubelets pass errors on as text, so text is all there is to go by. The first match wins.
var signs = []struct {
	class   Class
	pattern *regexp.Regexp
}{
	{DiskFull, regexp.MustCompile(`no space left on device|disk quota exceeded|not enough space on the disk`)},
	{Certificate, regexp.MustCompile(`x509:|tls: .*certificate|http response to https client`)},
	{Platform, regexp.MustCompile(`no match for platform|no image found in (manifest list|image index)|no matching manifest`)},
	{RateLimited, regexp.MustCompile(`too ?many ?requests|(status|code)\b.*\s429([\s,]|$)`)},
	{Busy, regexp.MustCompile(`qps exceeded|(status|code)\b.*\s(408|5\d\d)([\s,]|$)|internal server error|bad gateway|service unavailable|gateway time-?out`)},
	{Refused, regexp.MustCompile(`unauthorized|forbidden|\bdenied\b|statuscode: 40[13]|unable to retrieve auth token|authorization failed|authentication required|no basic auth credentials`)},
	// containerd lost something of its own, which is no word on the image.
	{Unknown, regexp.MustCompile(`content digest \S+ not found|(lease|snapshot \S*) does not exist`)},
	{Missing, regexp.MustCompile(`not found|(manifest|name|blob)[ _]unknown|statuscode: 404`)},
	{Unreachable, regexp.MustCompile(`no such host|connection refused|no route to host|is unreachable|server misbehaving|registry ?(is )?unavailable|dial (tcp|udp)`)},
	{Dropped, regexp.MustCompile(`connection (reset|lost|timed out)|\beof\b|timeout|broken pipe|goaway|stream error|short read|context canceled|deadline exceeded|unexpected commit size|no progress`)},
}

var (
	// An image or a URL may be called anything, "forbidden" included, and a file's mode is not a registry's refusal.
	misleading = regexp.MustCompile(`\S+/\S+|permission denied`)
	// Registries redirect to signed URLs, whose query is a credential.
	urlQuery  = regexp.MustCompile(`(https?://[^\s"?]+)\?[^\s"]*[^\s":]`)
	rpcPrefix = regexp.MustCompile(`rpc error: code = \w+ desc = |failed to pull and unpack image "[^"]*": `)
)

// ErrSilent ends a download that has got nothing for too long.
var ErrSilent = Mark(Dropped, errors.New("the registry stopped sending"))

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
	text := misleading.ReplaceAllString(strings.ToLower(Words(err)), "")
	for _, sign := range signs {
		if sign.pattern.MatchString(text) {
			return sign.class
		}
	}
	return Unknown
}

// Words is an error's text on one line, without gRPC's wrapping and without the queries of URLs.
func Words(err error) string {
	text := rpcPrefix.ReplaceAllString(err.Error(), "")
	return strings.Join(strings.Fields(urlQuery.ReplaceAllString(text, "$1")), " ")
}
