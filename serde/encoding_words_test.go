package serde

import "testing"

// The words are in every manifest, and an app refuses to start with others.
func TestTheWordsForEncodingsNeverChange(t *testing.T) {
	type described interface {
		WeirEncoding() (family, layout string)
	}
	type key struct {
		Region string `json:"region"`
		ID     int
	}
	for s, want := range map[described]string{
		stringSerde{}: "plain bytes/", bytesSerde{}: "plain bytes/", int16Serde{}: "Int16/", int32Serde{}: "Int32/", int64Serde{}: "Int64/",
		float64Serde{}: "Float64/", jsonSerde[key]{}: "JSON/region, ID", jsonSerde[string]{}: "JSON/",
	} {
		if family, layout := s.WeirEncoding(); family+"/"+layout != want {
			t.Errorf("%T has %q and %q, want %s", s, family, layout, want)
		}
	}
}
