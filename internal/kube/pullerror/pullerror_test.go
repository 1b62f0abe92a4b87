package pullerror

import (
	"errors"
	"testing"
)

func TestOf(t *testing.T) {
	for text, want := range map[string]Class{
		`failed to resolve reference "docker.io/a/b:v1": docker.io/a/b:v1: not found`:                             Missing,
		`failed to resolve reference "r.example/forbidden/timeout:v1": r.example/forbidden/timeout:v1: not found`: Missing,
		`reading manifest v1 in r.example/a: manifest unknown`:                                                    Missing,
		`pull access denied, repository does not exist or may require authorization`:                              Refused,
		`failed to fetch anonymous token: unexpected status: 401 Unauthorized`:                                    Refused,
		`unexpected status from HEAD request to https://r.example/v2/a/manifests/v1: 403 Forbidden`:               Refused,
		`unexpected status code https://r.example/v2/a/manifests/v1: 429 Too Many Requests`:                       RateLimited,
		`failed to authorize: failed to fetch oauth token: unexpected status: 503 Service Unavailable`:            Busy,
		`unexpected status from GET request to https://r.example/v2/a/blobs/sha256:ab: 520 <none>`:                Busy,
		`pulling from host r.example failed with status code [manifests v1]: 507 Insufficient Storage`:            Busy,
		`Head "https://r.example/v2/": tls: failed to verify certificate: x509: unknown authority`:                Certificate,
		`no match for platform in manifest: not found`:                                                            Platform,
		`failed to extract layer sha256:429500: write /var/lib/a: no space left on device`:                        DiskFull,
		`dial tcp: lookup r.example on 192.0.2.1:53: no such host`:                                                Unreachable,
		`dial tcp 192.0.2.1:500: connect: connection refused`:                                                     Unreachable,
		`failed to copy: read tcp 192.0.2.2:4290->192.0.2.1:443: read: connection reset by peer`:                  Dropped,
		`failed to copy: unexpected EOF`:                                                                          Dropped,
		`reading manifest v1 in docker.io/a/b: requested access to the resource is denied`:                        Refused,
		`reading manifest v1 in ghcr.io/a/b: denied`:                                                              Refused,
		`reading manifest v1 in r.example/a: StatusCode: 403, ""`:                                                 Refused,
		`reading manifest v1 in r.example/a: StatusCode: 404, "<html>"`:                                           Missing,
		`reading manifest v1 in r.example/a: StatusCode: 429, ""`:                                                 RateLimited,
		`image pull failed for r.example/a:v1 because the registry is unavailable`:                                Unreachable,
		`failed commit on ref "layer-sha256:ab": lease does not exist: not found`:                                 Unknown,
		`failed to prepare extraction snapshot: parent snapshot sha256:ab does not exist: not found`:              Unknown,
		`failed to extract layer sha256:ab: content digest sha256:cd: not found`:                                  Unknown,
		`mount callback failed on /var/lib/a: permission denied: unknown`:                                         Unknown,
		`unable to retrieve auth token: invalid username/password: unknown: Bad credentials`:                      Refused,
		`mkdir /var/lib/a: permission denied`:                                                                     Unknown,
	} {
		if got := Of(errors.New(text)); got != want {
			t.Errorf("%s: class %d, want %d", text, got, want)
		}
	}
}

func TestMessageDropsSignedQueries(t *testing.T) {
	err := errors.New("rpc error: code = Unknown desc = Get \"https://cdn.example/blob?Signature=s3cret&x=1\": EOF\nat https://cdn.example/b?token=s3cret: reset")
	if got, want := Message(err), `Get "https://cdn.example/blob": EOF at https://cdn.example/b: reset`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMessagesOfTheKubelet(t *testing.T) {
	const prefix = `Failed to pull image "i:v": rpc error: code = NotFound desc = failed to pull and unpack image "i:v": failed to resolve reference "i:v": `
	for cause, permanent := range map[string]bool{
		"i:v: not found": true, "manifest unknown": true, "pull access denied": true, "401 Unauthorized": true, "403 Forbidden": true,
		"authorization failed": true, "x509: unknown authority": true, "no match for platform": true, "no space left on device": true,
		"i/o timeout": false, "connection refused": false, "EOF": false, "429 Too Many Requests": false,
	} {
		if got := OfMessage(prefix + cause).Permanent(); got != permanent {
			t.Errorf("%s: permanent is %t", cause, got)
		}
		if got := Clean(prefix + cause); got != cause {
			t.Errorf("got %q, want %q", got, cause)
		}
	}
}
