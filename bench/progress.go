package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const (
	redrawInterval = 200 * time.Millisecond
	lineInterval   = 10 * time.Second
)

// A progressMeter shows how far one run is: as a bar on a terminal, and as a line now and
// then in a log. It has no goroutine, and draws only when it is told of progress.
// A nil meter shows nothing.
type progressMeter struct {
	out      io.Writer
	terminal bool

	phase    string
	total    int
	bar      *progressbar.ProgressBar
	lastLine time.Time
}

func newProgressMeter(out io.Writer, label string) *progressMeter {
	file, isFile := out.(*os.File)
	fmt.Fprintln(out, label)
	return &progressMeter{out: out, terminal: isFile && term.IsTerminal(int(file.Fd())), lastLine: time.Now()}
}

func (m *progressMeter) begin(phase string, total int) {
	if m == nil {
		return
	}
	m.clear()
	m.phase, m.total = phase, max(total, 1)
	if m.terminal {
		m.bar = progressbar.NewOptions(m.total,
			progressbar.OptionSetWriter(m.out), progressbar.OptionSetDescription("  "+phase), progressbar.OptionShowCount(),
			progressbar.OptionSetWidth(30), progressbar.OptionThrottle(redrawInterval), progressbar.OptionSetRenderBlankState(true))
	}
}

func (m *progressMeter) set(done int) {
	switch {
	case m == nil:
	case m.bar != nil:
		_ = m.bar.Set(min(done, m.total))
	case time.Since(m.lastLine) >= lineInterval:
		m.lastLine = time.Now()
		fmt.Fprintf(m.out, "  %s: %s of %s\n", m.phase, withCommas(done), withCommas(m.total))
	}
}

func (m *progressMeter) end(result string) {
	m.clear()
	fmt.Fprintf(m.out, "  %s\n", result)
}

func (m *progressMeter) clear() {
	if m.bar != nil {
		_ = m.bar.Clear()
		m.bar = nil
	}
}
