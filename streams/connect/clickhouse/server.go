package clickhouse

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// A server is ClickHouse's HTTP interface.
type server struct {
	client         *http.Client
	address        url.URL // with no credentials, so that an error may quote it
	user, password string
	settings       url.Values

	databaseID     string // its UUID
	databaseEngine string

	// wideTimes says that DateTime64 reaches from the year 1 to 9999, and not only from 1900 to 2299.
	wideTimes bool
}

// requestTimeout ends the wait for a server that has frozen.
const requestTimeout = 2 * time.Minute

// parseDSN never repeats the text, in which a password may be anywhere if it is malformed.
func parseDSN(dsn string) (*server, error) {
	const form = "write it as http://user:password@host:8123/database or https://..., with %XX for special characters"
	u, err := url.Parse(dsn)
	switch {
	case dsn == "":
		return nil, errors.New("the DSN is empty; " + form)
	case err != nil || u.Host == "" || u.Fragment != "" || strings.Contains(u.EscapedPath()+u.RawQuery, "@"):
		return nil, errors.New("the DSN cannot be read; " + form)
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("the DSN is not of ClickHouse's HTTP interface; " + form)
	}
	s := &server{address: url.URL{Scheme: u.Scheme, Host: u.Host, Path: "/"}}
	if s.settings, err = url.ParseQuery(u.RawQuery); err != nil {
		return nil, errors.New("the DSN's parameters cannot be read; " + form)
	}
	password, _ := u.User.Password()
	s.user = cmp.Or(u.User.Username(), s.settings.Get("user"), s.settings.Get("username"), "default")
	s.password = cmp.Or(password, s.settings.Get("password"))
	for _, name := range []string{"user", "username", "password"} {
		s.settings.Del(name)
	}
	if database := strings.Trim(u.Path, "/"); database != "" {
		s.settings.Set("database", database)
	}
	// An error that followed the status line would look like success.
	s.settings.Set("wait_end_of_query", "1")
	for name, value := range wholeAnswers {
		s.settings.Set(name, value)
	}
	s.client = &http.Client{
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			MaxIdleConnsPerHost: parallelInserts,
			IdleConnTimeout:     2 * time.Second, // before the server hangs up, which an insert might meet
			DisableCompression:  true,
		},
	}
	return s, nil
}

// values are bound to the placeholders of a statement, such as {name:String}.
type values map[string]string

// The server reads a parameter as a field of tab-separated text.
var parameterEscapes = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

// A request is a statement, with any data that follows it and settings for it alone.
type request struct {
	sql      string
	values   values
	settings url.Values
	data     [][]byte
}

// do returns the answer. Its error is marked by package retry if the server is unavailable or busy.
func (s *server) do(ctx context.Context, r request) ([]byte, error) {
	parameters := maps.Clone(s.settings)
	maps.Copy(parameters, r.settings)
	for name, value := range r.values {
		parameters.Set("param_"+name, parameterEscapes.Replace(value))
	}
	address := s.address
	address.RawQuery = parameters.Encode()
	body, size := []io.Reader{strings.NewReader(r.sql)}, len(r.sql)
	for _, part := range r.data {
		body, size = append(body, bytes.NewReader(part)), size+len(part)
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), io.MultiReader(body...))
	if err != nil {
		return nil, unanswered(err)
	}
	post.ContentLength = int64(size)
	post.SetBasicAuth(s.user, s.password)
	post.Header.Set("User-Agent", "weir")
	response, err := s.client.Do(post)
	if err != nil {
		return nil, unanswered(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 64<<20))
	switch {
	case err != nil:
		return nil, unanswered(err)
	case response.StatusCode != http.StatusOK || response.Header.Get(codeHeader) != "":
		return nil, s.refused(response, answer)
	}
	return answer, nil
}

func (s *server) exec(ctx context.Context, sql string) error {
	_, err := s.do(ctx, request{sql: sql})
	return err
}

// query returns rows whose columns are named as the fields of T.
func query[T any](ctx context.Context, s *server, sql string, v values) ([]T, error) {
	return rowsOf[T](s.do(ctx, request{sql: sql + " FORMAT JSONEachRow", values: v, settings: url.Values{"output_format_json_quote_64bit_integers": {"0"}}}))
}

// rowsOf reads an answer in JSONEachRow.
func rowsOf[T any](answer []byte, err error) (rows []T, _ error) {
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(answer) {
		var row T
		if err := json.Unmarshal(line, &row); err != nil {
			return nil, fmt.Errorf("the answer is not ClickHouse's: %w; check the DSN's host and port", err)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// queryRow is query for a statement that gives one row.
func queryRow[T any](ctx context.Context, s *server, sql string, v values) (row T, err error) {
	rows, err := query[T](ctx, s, sql, v)
	if err != nil {
		return row, err
	}
	if len(rows) != 1 {
		return row, fmt.Errorf("the answer has %d rows and not one; check the DSN's host and port, and the row policies of user %q", len(rows), s.user)
	}
	return rows[0], nil
}

var (
	nameEscapes = strings.NewReplacer(`\`, `\\`, "`", "\\`")
	textEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`)
)

// quote makes an identifier.
func quote(name string) string { return "`" + nameEscapes.Replace(name) + "`" }

// literal makes a string, for the one place that may be too long for a parameter.
func literal(text string) string { return "'" + textEscapes.Replace(text) + "'" }

// words finds a statement's names and keywords, and its strings so that nothing in those is taken for either.
var words = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|` + "`(?:[^`\\\\]|\\\\.)*`" + `|\w+`)

// namesIn returns the names in an expression, of columns and functions alike.
func namesIn(expression string) (names []string) {
	for _, word := range words.FindAllString(expression, -1) {
		if name, _ := cutName(word); word[0] != '\'' {
			names = append(names, name)
		}
	}
	return names
}
