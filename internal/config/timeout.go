package config

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Timeout is the limit of one step, typed as seconds or as a duration. Zero waits forever.
type Timeout time.Duration

// Set parses "120" or "2m".
func (t *Timeout) Set(text string) error {
	duration := strings.TrimSpace(text)
	if _, err := strconv.ParseFloat(duration, 64); err == nil {
		duration += "s"
	}
	parsed, err := time.ParseDuration(duration)
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is neither seconds nor a duration such as 2m", text)
	}
	*t = Timeout(parsed)
	return nil
}

// Duration returns the limit.
func (t Timeout) Duration() time.Duration { return time.Duration(t) }

func (t Timeout) String() string { return strconv.FormatFloat(t.Duration().Seconds(), 'f', -1, 64) }

// Type names the value in help.
func (Timeout) Type() string { return "seconds" }

// MarshalJSON writes seconds, as karmadactl reads them.
func (t Timeout) MarshalJSON() ([]byte, error) { return json.Marshal(t.Duration().Seconds()) }

// UnmarshalJSON takes a number or a string.
func (t *Timeout) UnmarshalJSON(data []byte) error { return t.Set(strings.Trim(string(data), `"`)) }
