package checkout

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Kafka is a throwaway cluster of Apache Kafka on free loopback ports. Its
// methods are for one goroutine at a time.
type Kafka struct {
	// Brokers holds each node's address, by its id.
	Brokers []string

	dir    string
	script *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr bytes.Buffer
}

// KafkaOptions describe a cluster. The zero value is one node.
type KafkaOptions struct {
	Nodes    int
	Settings []string // of the brokers, as "name=value", and options of scripts/kafka
	JVM      string   // options that replace the script's
}

// serveCommands keeps the cluster until its standard input closes, which also
// happens when this process is killed and never calls Stop. Nodes are restarted
// from inside it, so that none can start after the script has cleaned up.
const serveCommands = `echo "$WEIR_BROKERS $WEIR_KAFKA_DIR"
while read -r verb node; do "$0" "$verb" "$WEIR_KAFKA_DIR" "$node" </dev/null 2>&1; echo "status $?"; done`

// StartKafka starts a cluster through scripts/kafka. It needs Java and Maven.
func StartKafka(o KafkaOptions) (*Kafka, error) {
	script, err := Script("kafka", slices.Concat([]string{"run", strconv.Itoa(max(o.Nodes, 1))}, o.Settings)...)
	if err != nil {
		return nil, err
	}
	script.Args = append(script.Args, "--", "sh", "-c", serveCommands, script.Path)
	script.Env = append(script.Environ(), "WEIR_KAFKA_PORT=0")
	if o.JVM != "" {
		script.Env = append(script.Env, "WEIR_KAFKA_JVM="+o.JVM)
	}
	k := &Kafka{script: script}
	script.Stderr = &k.stderr
	if k.stdin, err = script.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := script.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := script.Start(); err != nil {
		return nil, err
	}
	k.stdout = bufio.NewReader(stdout)
	line, err := k.stdout.ReadString('\n')
	if err != nil {
		return nil, errors.Join(errors.New("the brokers did not start"), k.Stop())
	}
	brokers, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
	k.Brokers, k.dir = strings.Split(brokers, ","), dir
	return k, nil
}

// Crash kills a node with SIGKILL. It is an error if the node was not running.
func (k *Kafka) Crash(node int) error { return k.command("crash", node) }

// Restart starts a crashed node again, and does not wait until it serves.
func (k *Kafka) Restart(node int) error { return k.command("node", node) }

func (k *Kafka) command(verb string, node int) error {
	_, err := fmt.Fprintln(k.stdin, verb, node)
	var said strings.Builder
	for err == nil {
		var line string
		line, err = k.stdout.ReadString('\n')
		switch {
		case line == "status 0\n":
			return nil
		case strings.HasPrefix(line, "status "):
			err = errors.New(strings.TrimSpace(said.String()))
		}
		said.WriteString(line)
	}
	return fmt.Errorf("scripts/kafka %s %d: %w", verb, node, err)
}

// LogFile returns the path of what a node has printed.
func (k *Kafka) LogFile(node int) string { return filepath.Join(k.dir, strconv.Itoa(node), "log") }

// DataDir returns a node's log.dirs.
func (k *Kafka) DataDir(node int) string { return filepath.Join(k.dir, strconv.Itoa(node), "data") }

// Stop ends the nodes and deletes their data.
func (k *Kafka) Stop() error {
	_ = k.stdin.Close()
	if err := k.script.Wait(); err != nil {
		return fmt.Errorf("scripts/kafka: %w\n%s", err, &k.stderr)
	}
	return nil
}

// Classpath returns the Java class path of Kafka, Kafka Streams and Avro, and
// fetches their jars the first time.
func Classpath() (string, error) { return Output("kafka", "classpath") }
