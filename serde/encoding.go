package serde

import "github.com/weirstreams/weir/serde/internal/jsonlayout"

// The WeirEncoding methods tell an app what its stored keys look like, so that
// it can refuse a release that would no longer find them. The words go into the
// manifest and must never change. Serdes that write the same bytes give the same
// words, and a layout that is not certain is left empty.

func (stringSerde) WeirEncoding() (family, layout string)  { return "plain bytes", "" }
func (bytesSerde) WeirEncoding() (family, layout string)   { return "plain bytes", "" }
func (int16Serde) WeirEncoding() (family, layout string)   { return "Int16", "" }
func (int32Serde) WeirEncoding() (family, layout string)   { return "Int32", "" }
func (int64Serde) WeirEncoding() (family, layout string)   { return "Int64", "" }
func (float64Serde) WeirEncoding() (family, layout string) { return "Float64", "" }

func (jsonSerde[T]) WeirEncoding() (family, layout string) { return jsonlayout.Of[T]() }
