package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
)

// machine is what a reader needs to know before comparing figures. A zero field
// is one that this system does not give.
type machine struct {
	Cores       int    `json:"cores"`
	CPU         string `json:"cpu,omitempty"`
	MemoryBytes int64  `json:"memoryBytes,omitempty"`
	System      string `json:"system"`
	Go          string `json:"go"`
	Java        string `json:"java,omitempty"`
}

func describeMachine(ctx context.Context, withJava bool) (m machine, err error) {
	kib, _ := strconv.ParseInt(findIn("/proc/meminfo", `MemTotal:\s*(\d+) kB`), 10, 64)
	m = machine{
		Cores: runtime.GOMAXPROCS(0), CPU: findIn("/proc/cpuinfo", `model name\s*: (.*)`), MemoryBytes: kib << 10,
		System: runtime.GOOS + "/" + runtime.GOARCH, Go: runtime.Version(),
	}
	if withJava {
		m.Java, err = javaVersion(ctx)
	}
	return m, err
}

// findIn returns the pattern's group, or nothing if there is no such file or no match.
func findIn(path, pattern string) string {
	text, _ := os.ReadFile(path)
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

func (m machine) String() string {
	text := plural(m.Cores, "core")
	if m.CPU != "" {
		text += " of " + m.CPU
	}
	if m.MemoryBytes > 0 {
		text += fmt.Sprintf(", %.0f GB", float64(m.MemoryBytes)/1e9)
	}
	text += ", " + m.System + ", " + m.Go
	if m.Java != "" {
		text += ", " + m.Java
	}
	return text
}
