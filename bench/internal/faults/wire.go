package faults

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A commitPoint is a point in a commit, as the wire shows it. At one that is "sent" the
// broker has not yet seen the request. At one that is "answered" it has acted,
// and the instance does not yet know.
type commitPoint int

const (
	anyTime commitPoint = iota
	recordsSent
	recordsAnswered
	offsetsSent
	offsetsAnswered
	commitSent
	commitAnswered
)

func (m commitPoint) String() string {
	return [...]string{
		"at any time", "before Produce", "after Produce", "before TxnOffsetCommit", "after TxnOffsetCommit", "before EndTxn", "after EndTxn",
	}[m]
}

const (
	sizeBytes    = 4
	largestFrame = 128 << 20
)

// readFrame returns one message of Kafka's protocol, with its size in front.
func readFrame(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > largestFrame {
		return nil, fmt.Errorf("a message of %d bytes is not Kafka's", size)
	}
	frame := make([]byte, sizeBytes+size)
	binary.BigEndian.PutUint32(frame, size)
	_, err := io.ReadFull(r, frame[sizeBytes:])
	return frame, err
}

// parseRequest gives a nil request for one that no fault is about.
func parseRequest(frame []byte) (correlation int32, request kmsg.Request) {
	r := kbin.Reader{Src: frame[sizeBytes:]}
	key, version, correlation := kmsg.Key(r.Int16()), r.Int16(), r.Int32()
	switch key {
	case kmsg.Produce, kmsg.TxnOffsetCommit, kmsg.EndTxn, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat:
	default:
		return correlation, nil
	}
	request = key.Request()
	request.SetVersion(version)
	r.NullableString() // the client id
	if request.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	if request.ReadFrom(r.Src) != nil {
		return correlation, nil
	}
	return correlation, request
}

func correlationOf(reply []byte) int32 { return (&kbin.Reader{Src: reply[sizeBytes:]}).Int32() }

// sentPoint gives anyTime for a request that is no step towards a commit.
func sentPoint(request kmsg.Request) (_ commitPoint, transactionalID string) {
	switch r := request.(type) {
	case *kmsg.ProduceRequest:
		if r.TransactionID != nil {
			return recordsSent, *r.TransactionID
		}
	case *kmsg.TxnOffsetCommitRequest:
		return offsetsSent, r.TransactionalID
	case *kmsg.EndTxnRequest:
		if r.Commit {
			return commitSent, r.TransactionalID
		}
	}
	return anyTime, ""
}

// answeredPoint gives anyTime also for a commit that was refused, since losing
// that reply hides nothing.
func answeredPoint(request kmsg.Request, reply []byte) commitPoint {
	switch sent, _ := sentPoint(request); sent {
	case recordsSent:
		return recordsAnswered
	case offsetsSent:
		return offsetsAnswered
	case commitSent:
		r := kbin.Reader{Src: reply[sizeBytes:]}
		r.Int32() // the correlation id
		if request.IsFlexible() {
			kmsg.SkipTags(&r)
		}
		response := kmsg.EndTxnResponse{Version: request.GetVersion()}
		if response.ReadFrom(r.Src) == nil && response.ErrorCode == 0 {
			return commitAnswered
		}
	}
	return anyTime
}

// memberOf returns the instance id in a request that keeps up a group's membership.
func memberOf(request kmsg.Request) *string {
	switch r := request.(type) {
	case *kmsg.JoinGroupRequest:
		return r.InstanceID
	case *kmsg.SyncGroupRequest:
		return r.InstanceID
	case *kmsg.HeartbeatRequest:
		return r.InstanceID
	}
	return nil
}
