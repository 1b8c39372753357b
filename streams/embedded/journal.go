package embedded

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
)

// largestChange is above what srfake takes, so that the refusal is its own.
const largestChange = 16 << 20

// A journal keeps the requests that may change a registry. srfake has no clock and no
// chance in it, so the same requests in the same order give the same ids and versions,
// with every deletion and setting.
type journal struct {
	registry http.Handler

	mu   sync.Mutex // held until a change is applied, so that the file has their order
	file *os.File
	size int64
}

type change struct {
	Method string `json:"method"`
	URI    string `json:"uri"`
	Body   string `json:"body,omitempty"`
}

func openJournal(path string, registry http.Handler) (*journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	j := &journal{registry: registry, file: file}
	if err := j.replay(); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return j, nil
}

func (j *journal) replay() error {
	content, err := io.ReadAll(j.file)
	if err != nil {
		return err
	}
	// A line with no end was never applied or answered.
	content = content[:bytes.LastIndexByte(content, '\n')+1]
	number := 0
	for line := range bytes.Lines(content) {
		number++
		var c change
		err := json.Unmarshal(line, &c)
		if err == nil {
			err = j.apply(httptest.NewRecorder(), c)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	j.size = int64(len(content))
	return j.file.Truncate(j.size)
}

func (j *journal) apply(w http.ResponseWriter, c change) error {
	request, err := http.NewRequest(c.Method, c.URI, strings.NewReader(c.Body))
	if err == nil {
		j.registry.ServeHTTP(w, request)
	}
	return err
}

// mayChange leaves out lookups and compatibility checks, which are posted too.
func mayChange(r *http.Request) bool {
	if r.Method == http.MethodPost {
		return strings.HasSuffix(r.URL.Path, "/versions") && !strings.HasPrefix(r.URL.Path, "/compatibility/")
	}
	return r.Method == http.MethodPut || r.Method == http.MethodDelete
}

func (j *journal) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !mayChange(r) {
		j.registry.ServeHTTP(w, r)
		return
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, largestChange))
	if err == nil {
		err = j.record(w, change{r.Method, r.URL.RequestURI(), string(body)})
	}
	if err != nil {
		w.Header().Set("Content-Type", "application/vnd.schemaregistry.v1+json")
		w.WriteHeader(http.StatusInternalServerError)
		_ = json.NewEncoder(w).Encode(struct {
			Code    int    `json:"error_code"`
			Message string `json:"message"`
		}{50001, "the embedded registry cannot keep the change: " + err.Error()})
	}
}

// record writes before it applies, so that no client learns of an id that could be lost.
func (j *journal) record(w http.ResponseWriter, c change) error {
	line, err := json.Marshal(c)
	if err != nil {
		return err
	}
	line = append(line, '\n')
	j.mu.Lock()
	defer j.mu.Unlock()
	if _, err = j.file.WriteAt(line, j.size); err == nil {
		err = j.file.Sync()
	}
	if err != nil {
		_ = j.file.Truncate(j.size)
		return err
	}
	j.size += int64(len(line))
	return j.apply(w, c)
}

func (j *journal) close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.file.Close()
}
