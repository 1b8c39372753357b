package postgres

// A serverVersion is a server_version_num.
type serverVersion int

// publishesGenerated reports whether the server can send stored generated columns.
func (v serverVersion) publishesGenerated() bool { return v >= 18_00_00 }

// publishesBesideWriters reports whether a table may be added to a publication while it is being
// written. Earlier releases may go on taking it for unpublished, and drop its changes in silence.
func (v serverVersion) publishesBesideWriters() bool {
	mendedIn := map[serverVersion]serverVersion{13: 21, 14: 18, 15: 13, 16: 9, 17: 5}
	return v%1_00_00 >= mendedIn[v/1_00_00]
}
