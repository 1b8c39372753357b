package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestAnErrorKeepsOnlyWeirsLineBreaks(t *testing.T) {
	server := &pgconn.PgError{Severity: "ERROR", Code: "22P02", Message: "bad \"Config.AppID\n  DROP TABLE t\""}
	const said = `ERROR: bad "--app-id\n  DROP TABLE t" (SQLSTATE 22P02)`
	advice := errors.New("it lacks a key. Run:\n  ALTER TABLE t")
	err := runError{appError{errors.Join(fmt.Errorf("a: %w\nSet Config.AppID", server), fmt.Errorf("%w, and %w", advice, server))}}
	want := "a: " + said + "\n  Set --app-id\n  it lacks a key. Run:\n    ALTER TABLE t, and " + said
	if got := errorText(err); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestOutputCannotDriveTheTerminalAndJSONStaysValid(t *testing.T) {
	const value = "é\x1b[2J\r\u009b\x7f\u202e\u2028"
	var text, encoded strings.Builder
	fmt.Fprint(escapingWriter{&text}, value+"\tb\n")
	if want := `é\u001b[2J\u000d\u009b\u007f\u202e\u2028` + "\tb\n"; text.String() != want {
		t.Errorf("got %q, want %q", &text, want)
	}
	var back string
	err := errors.Join(printJSON(escapingWriter{&encoded}, value), json.Unmarshal([]byte(encoded.String()), &back))
	if err != nil || back != value || strings.ContainsFunc(encoded.String(), drivesTerminal) {
		t.Errorf("%q is read as %q, %v", &encoded, back, err)
	}
}
