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
	"strings"
)

// Broker is one throwaway node of Apache Kafka on free loopback ports.
type Broker struct {
	Address string

	script *exec.Cmd
	stdin  io.Closer
	stderr bytes.Buffer
}

// StartBroker starts a Broker through scripts/kafka, with broker settings
// written as "name=value". It needs Java and Maven.
func StartBroker(settings ...string) (*Broker, error) {
	// The broker lives until its standard input closes, which also happens when
	// this process is killed and never calls Stop.
	hold := []string{"--", "sh", "-c", `echo "$WEIR_BROKERS"; cat`}
	script, err := kafkaScript(slices.Concat([]string{"run"}, settings, hold)...)
	if err != nil {
		return nil, err
	}
	b := &Broker{script: script}
	script.Env = append(script.Environ(), "WEIR_KAFKA_PORT=0")
	script.Stderr = &b.stderr
	if b.stdin, err = script.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := script.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := script.Start(); err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return nil, errors.Join(errors.New("the broker did not start"), b.Stop())
	}
	b.Address = strings.TrimSpace(line)
	return b, nil
}

// Stop ends the broker and deletes its data.
func (b *Broker) Stop() error {
	_ = b.stdin.Close()
	if err := b.script.Wait(); err != nil {
		return fmt.Errorf("scripts/kafka: %w\n%s", err, &b.stderr)
	}
	return nil
}

// Classpath returns the Java class path of Kafka, Kafka Streams and Avro, and
// fetches their jars the first time.
func Classpath() (string, error) {
	script, err := kafkaScript("classpath")
	if err != nil {
		return "", err
	}
	var stderr bytes.Buffer
	script.Stderr = &stderr
	out, err := script.Output()
	if err != nil {
		return "", fmt.Errorf("scripts/kafka: %w\n%s", err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

func kafkaScript(args ...string) (*exec.Cmd, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	return exec.Command(filepath.Join(root, "scripts", "kafka"), args...), nil
}
