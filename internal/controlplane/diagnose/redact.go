package diagnose

import "regexp"

// credentials are what Redact looks for. In each, the first group is the part that stays.
var credentials = []*regexp.Regexp{
	regexp.MustCompile(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`),
	regexp.MustCompile(`()LS0tLS1CRUdJTi[A-Za-z0-9+/]+=*`), // PEM in base64, as in a kubeconfig
	regexp.MustCompile(`()eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+`),
	regexp.MustCompile(`(?i)(bearer |authorization: basic )[\w.~+/=-]{8,}`),
	regexp.MustCompile(`(?i)((?:password|passwd|secret|token|api[_-]?key)(?:=|\\?": ?)\\?")[^"\\\n]+`),
	regexp.MustCompile(`(?i)((?:password|passwd|secret|token|api[_-]?key)=)[^\s"&\\]+`),
}

var passwordInURL = regexp.MustCompile(`(://[^\s:/@]+:)[^\s/"]+@`)

// Redact hides what looks like a credential in text that a pod or a cluster wrote.
func Redact(text string) string {
	for _, credential := range credentials {
		text = credential.ReplaceAllString(text, "${1}[redacted]")
	}
	return passwordInURL.ReplaceAllString(text, "${1}[redacted]@")
}
