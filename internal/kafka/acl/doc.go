// Package acl names the ACLs behind a broker's refusal, which itself says neither
// the operation nor the resource.
package acl
