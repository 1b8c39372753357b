package schemaregistry_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

func TestASerdeOfOnesOwnCanRegisterListAndFetch(t *testing.T) {
	server := srfake.New()
	defer server.Close()
	client, err := schemaregistry.Connect(server.URL())
	if err != nil {
		t.Fatal(err)
	}
	var ids []uint32
	for _, text := range []string{`"int"`, `"long"`} {
		if got, err := client.Versions("s"); err != nil || !slices.Equal(got, ids) {
			t.Fatalf("the versions are %v, %v; want %v", got, err, ids)
		}
		id, err := client.Register("s", sr.Schema{Schema: text})
		if got, fetchErr := client.Schema("s", id); err != nil || fetchErr != nil || got.Text != text {
			t.Fatalf("%s comes back as %+v: %v, %v", text, got, err, fetchErr)
		}
		ids = append(ids, id)
	}

	server.Close()
	if _, err := client.Versions("s"); !errors.Is(err, serde.ErrUnavailable) {
		t.Errorf("with the registry unavailable the error is %v", err)
	}
}
