package embedded

import (
	"encoding/binary"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// kfake sends null for some lists that are empty. Kafka never does, and Java's admin client
// fails on it. kfake has no hook for a response, so the connection fixes those on their way out.

// fillLists gives a response empty lists in place of nulls.
func fillLists(response kmsg.Response) {
	switch r := response.(type) {
	case *kmsg.CreateTopicsResponse:
		for i := range r.Topics {
			fill(&r.Topics[i].Configs)
		}
	case *kmsg.DescribeTopicPartitionsResponse:
		for _, topic := range r.Topics {
			for i := range topic.Partitions {
				fill(&topic.Partitions[i].EligibleLeaderReplicas)
				fill(&topic.Partitions[i].LastKnownELR)
			}
		}
	case *kmsg.DescribeClientQuotasResponse:
		fill(&r.Entries)
	}
}

func hasNullLists(key kmsg.Key) bool {
	return key == kmsg.CreateTopics || key == kmsg.DescribeTopicPartitions || key == kmsg.DescribeClientQuotas
}

func fill[T any](list *[]T) {
	if *list == nil {
		*list = []T{}
	}
}

type fillingListener struct{ net.Listener }

func (l fillingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &fillingConn{Conn: conn}, nil
}

// A request starts with its size, key, version and correlation id, and a response with the first and the last of those.
const requestHead, responseHead = 12, 8

// A fillingConn notes the requests as they are read, and relies on getting each response in one write.
type fillingConn struct {
	net.Conn
	head    []byte   // of the request that is being read
	rest    int      // bytes of the last request that are still to come
	pending sync.Map // an empty kmsg.Response of the right kind and version, by correlation id
}

func (c *fillingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	for read := p[:n]; len(read) > 0; {
		skipped := min(c.rest, len(read))
		c.rest, read = c.rest-skipped, read[skipped:]
		taken := min(requestHead-len(c.head), len(read))
		c.head, read = append(c.head, read[:taken]...), read[taken:]
		if len(c.head) == requestHead {
			c.noteRequest()
		}
	}
	return n, err
}

func (c *fillingConn) noteRequest() {
	size, key := int32(binary.BigEndian.Uint32(c.head)), kmsg.Key(binary.BigEndian.Uint16(c.head[4:]))
	if hasNullLists(key) {
		response := key.Response()
		response.SetVersion(int16(binary.BigEndian.Uint16(c.head[6:])))
		c.pending.Store(binary.BigEndian.Uint32(c.head[8:]), response)
	}
	c.rest, c.head = max(int(size)+4-requestHead, 0), c.head[:0]
}

func (c *fillingConn) Write(p []byte) (int, error) {
	if len(p) <= responseHead {
		return c.Conn.Write(p)
	}
	pending, _ := c.pending.LoadAndDelete(binary.BigEndian.Uint32(p[4:]))
	response, noted := pending.(kmsg.Response)
	body := responseHead
	if noted && response.IsFlexible() {
		body++ // the header's tagged fields, of which there are none
	}
	if !noted || response.ReadFrom(p[body:]) != nil {
		return c.Conn.Write(p)
	}
	fillLists(response)
	filled := response.AppendTo(p[:body:body])
	binary.BigEndian.PutUint32(filled, uint32(len(filled)-4))
	_, err := c.Conn.Write(filled)
	if err != nil {
		return 0, err
	}
	return len(p), nil
}
