package engine

import "time"

// clock is a timer that can pause. A limit of zero never expires. Its owner does the locking.
type clock struct {
	limit    time.Duration
	onExpiry func()

	earlier time.Duration
	since   time.Time // zero while stopped
	alarm   *time.Timer
}

func (c *clock) running() bool { return !c.since.IsZero() }

func (c *clock) elapsed() time.Duration {
	if c.running() {
		return c.earlier + time.Since(c.since)
	}
	return c.earlier
}

func (c *clock) expired() bool { return c.limit > 0 && c.elapsed() >= c.limit }

func (c *clock) setRunning(running bool) {
	if running == c.running() {
		return
	}
	c.earlier, c.since = c.elapsed(), time.Time{}
	if running {
		c.since = time.Now()
	}
	c.setAlarm()
}

// extend allows more time from now, or from the limit if that is still ahead.
func (c *clock) extend(by time.Duration) {
	if c.limit > 0 {
		c.limit = max(c.limit, c.elapsed().Round(time.Second)) + by
		c.setAlarm()
	}
}

// restart allows the whole of a limit again, from now.
func (c *clock) restart(limit time.Duration) {
	if c.limit > 0 {
		c.limit = max(c.limit, c.elapsed()+limit)
		c.setAlarm()
	}
}

func (c *clock) setAlarm() {
	if c.alarm != nil {
		c.alarm.Stop()
	}
	if c.limit > 0 && c.running() {
		c.alarm = time.AfterFunc(c.limit-c.elapsed(), c.onExpiry)
	}
}
