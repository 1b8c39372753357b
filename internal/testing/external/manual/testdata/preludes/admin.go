package manual

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	ctx     context.Context
	brokers []string
	options []kgo.Opt
)
