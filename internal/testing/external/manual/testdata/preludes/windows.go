package manual

import (
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

type (
	View    struct{}
	Deposit struct{}
	Message struct{}
)

var (
	views      topology.Stream[string, View]
	lateViews  topology.Topic[string, View]
	byPage     kstream.Grouped[string, View]
	amounts    kstream.Grouped[string, int64]
	deposits   kstream.Grouped[string, Deposit]
	messages   kstream.Grouped[string, Message]
	addDeposit func(string, Deposit, int64) (int64, error)
	addCharge  func(string, Message, int64) (int64, error)
)
