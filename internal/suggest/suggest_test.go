package suggest_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/suggest"
)

func TestFixGivesANearNameOrTheChoice(t *testing.T) {
	valid := []string{"order_id", "on", "quantity"}
	for name, want := range map[string]string{
		"orderId":  `did you mean "order_id"?`,
		"qunatity": `did you mean "quantity"?`,
		"om":       `did you mean "on"?`,
		"id":       "choose from order_id, on, quantity",
		"price":    "choose from order_id, on, quantity",
	} {
		if got := suggest.Fix(name, valid); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
