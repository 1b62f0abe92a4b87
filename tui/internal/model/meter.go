package model

import "time"

const (
	meterWindow = 3 * time.Second
	// A rate over a shorter span than this is not accurate.
	meterMinimum = 400 * time.Millisecond
)

// meter measures a rate over the last few seconds. It falls to zero when readings stop.
type meter struct{ readings []reading }

type reading struct {
	at    time.Time
	bytes int64
}

func (m *meter) read(at time.Time, bytes int64) {
	// Earlier readings are useless if the count has only now started, or has restarted.
	if n := len(m.readings); n > 0 && (m.readings[n-1].bytes == 0 || bytes < m.readings[n-1].bytes) {
		m.readings = nil
	}
	m.readings = append(m.readings, reading{at, bytes})
	for len(m.readings) > 2 && at.Sub(m.readings[1].at) >= meterWindow {
		m.readings = m.readings[1:]
	}
}

func (m *meter) rate(now time.Time) int64 {
	if len(m.readings) < 2 {
		return 0
	}
	first, last := m.readings[0], m.readings[len(m.readings)-1]
	span := last.at.Sub(first.at)
	if span < meterMinimum || now.Sub(last.at) > meterWindow {
		return 0
	}
	return int64(float64(last.bytes-first.bytes) / span.Seconds())
}
