package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// verifyShop has one order, of whose lines the output has only the first.
func verifyShop(t *testing.T, count int) (c *kafkatest.Cluster, command func(more ...string) []string) {
	c = kafkatest.Fake(t)
	orders, lines, full := c.CreateTopic(t, "orders", 1), c.CreateTopic(t, "lines", 2), c.CreateTopic(t, "full", 1)
	records := []*kgo.Record{
		{Topic: orders, Key: []byte("a"), Value: []byte(`{}`)},
		{Topic: full, Key: []byte("a"), Value: []byte(`{"lines":[{"id":0,"order":"a"}]}`)},
	}
	for id := range count {
		records = append(records, &kgo.Record{Topic: lines, Key: fmt.Append(nil, id), Value: fmt.Appendf(nil, `{"id":%d,"order":"a"}`, id)})
	}
	verifyMust(t, c.Client.ProduceSync(t.Context(), records...).FirstErr())
	return c, func(more ...string) []string {
		return on(c, append([]string{"verify", "--parent", orders, "--child", lines, "--on", "order", "--as", "lines", "--to", full}, more...)...)
	}
}

func verifyWantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("the temporary directory has %v, %v", left, err)
	}
}

func TestVerifyShowsAFewFindingsListsAllAndWritesNothing(t *testing.T) {
	c, command := verifyShop(t, 10)
	state := func() string {
		ends, err := c.Admin.ListEndOffsets(t.Context())
		verifyMust(t, err)
		groups, err := c.Admin.ListGroups(t.Context())
		verifyMust(t, err)
		return fmt.Sprint(ends, groups)
	}
	before, temp := state(), t.TempDir()

	weir(t, command("--limit", "2", "--temp-dir", temp)...).wantExit(1,
		`orders.lines 2 of "a"`, "7 more are not shown", "told apart by id", "WRONG", "Differences: 9.")
	weir(t, command("--where", "id == 0", "--app-id", "ignored")...).wantExit(0, "RIGHT", "rows that the filter drops: 9")

	list := filepath.Join(t.TempDir(), "findings.jsonl")
	weir(t, command("--list", list)...).wantExit(1)
	written, err := os.ReadFile(list)
	verifyMust(t, err)
	findings := strings.Split(strings.TrimSpace(string(written)), "\n")
	if want := `{"kind":"missing","nest":"` + c.Prefix + `orders.lines","family":"a","parent":"a","key":9}`; len(findings) != 9 || !slices.Contains(findings, want) {
		t.Errorf("want 9 findings with %s, got:\n%s", want, written)
	}

	verifyWantEmpty(t, temp)
	if after := state(); after != before {
		t.Errorf("the cluster went from %s to %s", before, after)
	}
}

func TestVerifyNamesWhatIsWrongWithACall(t *testing.T) {
	c, command := verifyShop(t, 1)
	absent := filepath.Join(t.TempDir(), "absent")
	weir(t, command("--limit", "-1")...).wantExit(2, "--list FILE")
	weir(t, command("--to", c.Prefix+"ful")...).wantExit(2, "--to", `full"?`)
	weir(t, command("--list", filepath.Join(absent, "list"))...).wantExit(2, "give --list another file")
	weir(t, command("--temp-dir", absent)...).wantExit(1, "give --temp-dir a directory")
}

func TestVerifyRemovesItsFilesWhenCutShort(t *testing.T) {
	_, command := verifyShop(t, 20_000)
	for message, cut := range map[string]func(*os.Process, io.ReadCloser) error{
		"interrupted": func(p *os.Process, findings io.ReadCloser) error {
			verifyMust(t, p.Signal(os.Interrupt))
			_, err := io.Copy(io.Discard, findings)
			return err
		},
		"cannot write the findings": func(_ *os.Process, findings io.ReadCloser) error { return findings.Close() },
	} {
		temp := t.TempDir()
		// The findings are far more than a pipe holds, so it cannot end before they are read.
		cmd := exec.CommandContext(t.Context(), program, command("--list", "-", "--temp-dir", temp)...)
		var stderr transcript
		cmd.Stderr = &stderr
		findings, err := cmd.StdoutPipe()
		verifyMust(t, err)
		verifyMust(t, cmd.Start())
		_, err = bufio.NewReader(findings).ReadString('\n')
		verifyMust(t, err)
		if files, _ := filepath.Glob(filepath.Join(temp, "*", "*")); len(files) == 0 {
			t.Error("there are no files to remove")
		}
		verifyMust(t, cut(cmd.Process, findings))
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), message) {
			t.Errorf("%v, want %q:\n%s", err, message, &stderr)
		}
		verifyWantEmpty(t, temp)
	}
}
