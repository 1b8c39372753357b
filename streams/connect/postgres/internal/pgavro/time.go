package pgavro

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"
)

const secondsPerDay, microsPerSecond = 86_400, 1_000_000

// A clockText is read from left to right. Once bad, it stays so.
type clockText struct {
	rest []byte
	bad  bool
}

// number reads one or more digits, and then end unless that is 0.
func (c *clockText) number(end byte) (n, digits int) {
	for ; digits < len(c.rest) && digits < 9 && c.rest[digits]-'0' <= 9; digits++ {
		n = n*10 + int(c.rest[digits]-'0')
	}
	c.rest = c.rest[digits:]
	c.bad = c.bad || digits == 0 || end != 0 && !c.skip(end)
	return n, digits
}

func (c *clockText) skip(b byte) bool {
	if len(c.rest) == 0 || c.rest[0] != b {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

// days reads a date, and its era from the end of the text.
func (c *clockText) days() int64 {
	var bc bool
	c.rest, bc = bytes.CutSuffix(c.rest, []byte(" BC"))
	year, _ := c.number('-')
	month, _ := c.number('-')
	day, _ := c.number(0)
	if bc {
		year = 1 - year
	}
	return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

func (c *clockText) micros() int64 {
	hours, _ := c.number(':')
	minutes, _ := c.number(':')
	seconds, _ := c.number(0)
	var fraction int
	if c.skip('.') {
		var digits int
		for fraction, digits = c.number(0); digits < 6; digits++ {
			fraction *= 10
		}
	}
	return int64((hours*60+minutes)*60+seconds)*microsPerSecond + int64(fraction)
}

func (c *clockText) finish(dst []byte, n int64, text []byte, as string) ([]byte, error) {
	if c.bad || len(c.rest) > 0 {
		return nil, inexact(text, as)
	}
	return binary.AppendVarint(dst, n), nil
}

// infinite gives the infinities the ends of the range, as PostgreSQL itself stores them.
func infinite(text []byte, largest int64) (int64, bool) {
	switch string(text) {
	case "infinity":
		return largest, true
	case "-infinity":
		return -largest - 1, true
	}
	return 0, false
}

func writeDate(dst, text []byte) ([]byte, error) {
	if end, ok := infinite(text, math.MaxInt32); ok {
		return binary.AppendVarint(dst, end), nil
	}
	c := clockText{rest: text}
	days := c.days()
	return c.finish(dst, days, text, "a date")
}

func writeTime(dst, text []byte) ([]byte, error) {
	c := clockText{rest: text}
	micros := c.micros()
	return c.finish(dst, micros, text, "a time")
}

func writeTimestamp(dst, text []byte) ([]byte, error) {
	if end, ok := infinite(text, math.MaxInt64); ok {
		return binary.AppendVarint(dst, end), nil
	}
	const microsPerDay = secondsPerDay * microsPerSecond
	c := clockText{rest: text}
	days := c.days()
	c.skip(' ')
	micros := c.micros()
	c.rest = bytes.TrimPrefix(c.rest, []byte("+00"))
	// PostgreSQL counts from 2000, and so reaches thirty years further.
	c.bad = c.bad || days >= math.MaxInt64/microsPerDay
	return c.finish(dst, days*microsPerDay+micros, text, "a timestamp")
}
