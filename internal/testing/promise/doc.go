// Package promise holds what users may rely on against the records in the directory api.
//
// A record has a line for each name that exists now, so that a diff shows every change. Its
// twin in api/released has those lines of the last release whose names that release's docs
// showed. Such a line may go or change only with an upgrade step in CHANGELOG.md. Both are
// plain files, so the check needs no history.
package promise
