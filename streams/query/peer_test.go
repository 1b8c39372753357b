package query

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/runtime/queryable"
)

func TestAPeerWhoseCertificateIsNotTrustedIsNoCauseToRetry(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelWarn)
	server.StartTLS()
	defer server.Close()
	r := peerClient{http: clientFor(Config{})}
	_, err := r.forward(t.Context(), &queryable.Instance{}, queryable.Peer{Address: server.URL}, &request{Partitions: []int32{0}})
	if errors.Is(err, ErrRetry) || !errors.As(err, new(peerError)) || !strings.Contains(err.Error(), "query.Config.Client") {
		t.Errorf("got %v, want a lasting error that names query.Config.Client", err)
	}
}
