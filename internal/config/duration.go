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
	if seconds, err := strconv.ParseFloat(duration, 64); err == nil {
		duration = strconv.FormatFloat(seconds, 'f', -1, 64) + "s"
	}
	parsed, err := time.ParseDuration(duration)
	if err != nil || parsed < 0 || parsed > 365*day {
		return fmt.Errorf("%q is neither seconds nor a duration such as 2m, of up to a year", text)
	}
	if parsed > 0 { // whole milliseconds survive being stored as seconds
		parsed = max(parsed.Round(time.Millisecond), time.Millisecond)
	}
	*t = Timeout(parsed)
	return nil
}

// Duration returns the limit.
func (t Timeout) Duration() time.Duration { return time.Duration(t) }

func (t Timeout) String() string {
	return strconv.FormatFloat(float64(t.Duration().Milliseconds())/1000, 'f', -1, 64)
}

// Type names the value in help.
func (Timeout) Type() string { return "seconds" }

// MarshalJSON writes seconds, as karmadactl reads them.
func (t Timeout) MarshalJSON() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalJSON takes a number or a string.
func (t *Timeout) UnmarshalJSON(data []byte) error { return t.Set(strings.Trim(string(data), `"`)) }

const day = 24 * time.Hour

// Lifetime is a length of time, typed as a duration or in days.
type Lifetime struct{ time.Duration }

// Set parses "8760h" or "365d".
func (l *Lifetime) Set(text string) error {
	duration := strings.TrimSpace(text)
	if count, inDays := strings.CutSuffix(duration, "d"); inDays {
		if days, err := strconv.ParseUint(count, 10, 32); err == nil {
			duration = fmt.Sprint(24*days, "h")
		}
	}
	parsed, err := time.ParseDuration(duration)
	if err != nil {
		return fmt.Errorf("%q is not a duration such as 8760h or 365d", text)
	}
	l.Duration = parsed
	return nil
}

// Type names the value in help.
func (Lifetime) Type() string { return "duration" }

// MarshalJSON writes a duration, as karmadactl reads it.
func (l Lifetime) MarshalJSON() ([]byte, error) { return json.Marshal(l.String()) }

// UnmarshalJSON takes a string.
func (l *Lifetime) UnmarshalJSON(data []byte) error { return l.Set(strings.Trim(string(data), `"`)) }
