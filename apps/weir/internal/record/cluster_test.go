package record

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/access"
)

func TestABrokerThatIsAboutToListenIsAwaitedBriefly(t *testing.T) {
	_, refused := access.Settings{Brokers: []string{"127.0.0.1:1"}}.Dial(t.Context())
	denied := errors.New("wrong password")
	for name, c := range map[string]struct {
		first, want   error
		lasts, waited time.Duration
	}{
		"it comes up":   {first: refused, lasts: time.Second, waited: time.Second},
		"it never does": {first: refused, lasts: time.Hour, want: refused, waited: listenTimeout},
		"it says no":    {first: denied, lasts: time.Second, want: denied},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			_, err := onceListening(t.Context(), func() (*kgo.Client, error) {
				if time.Since(began) < c.lasts {
					return nil, c.first
				}
				return new(kgo.Client), nil
			})
			if waited := time.Since(began); !errors.Is(err, c.want) || waited != c.waited {
				t.Errorf("%s: got %v after %v, want %v after %v", name, err, waited, c.want, c.waited)
			}
		})
	}
}
