package acl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// An Operation is spelled as kafka-acls.sh takes it.
type Operation string

// The operations that an app may need.
const (
	Read            Operation = "Read"
	Write           Operation = "Write"
	Create          Operation = "Create"
	Delete          Operation = "Delete"
	DescribeConfigs Operation = "DescribeConfigs"
	AlterConfigs    Operation = "AlterConfigs"
)

// A Rule allows some operations on one resource.
type Rule struct {
	operations []Operation
	resource   string
	arguments  string // name the resource to kafka-acls.sh
}

// Topic returns a rule for a topic.
func Topic(name string, operations ...Operation) Rule {
	return Rule{operations, fmt.Sprintf("topic %q", name), "--topic " + name}
}

// Group returns the rule that lets an app be in its group.
func Group(appID string) Rule {
	return Rule{[]Operation{Read}, fmt.Sprintf("group %q", appID), "--group " + appID}
}

// Transactions returns the rule for all the transactional ids that start with a prefix.
func Transactions(prefix string) Rule {
	return Rule{
		[]Operation{Write},
		fmt.Sprintf("the transactional ids that start with %q", prefix),
		"--transactional-id " + prefix + " --resource-pattern-type prefixed",
	}
}

func (r Rule) join(separator string) string {
	names := make([]string, len(r.operations))
	for i, operation := range r.operations {
		names[i] = string(operation)
	}
	return strings.Join(names, separator)
}

type deniedError struct {
	cause   error
	missing []Rule
}

func (e *deniedError) Unwrap() error { return e.cause }

func (e *deniedError) Error() string {
	missing := make([]string, len(e.missing))
	for i, r := range e.missing {
		missing[i] = r.join(" and ") + " on " + r.resource
	}
	return "the app's principal lacks " + strings.Join(missing, ", ")
}

// A principal that may write no topic is refused a producer id, in the cluster's name.
var refusals = []error{
	kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed, kerr.ClusterAuthorizationFailed,
}

// Refused reports whether an error comes from the broker's authorizer.
func Refused(err error) bool {
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

// Denied puts the rules that are missing in the place of the authorizer's refusal.
// It returns any other error, or nil, as it is.
func Denied(err error, missing ...Rule) error {
	if !Refused(err) {
		return err
	}
	return &deniedError{err, missing}
}

// Explain adds the commands that grant what an error says is missing.
func Explain(err error, broker string) error {
	denied, ok := errors.AsType[*deniedError](err)
	if !ok {
		return err
	}
	var commands strings.Builder
	for _, r := range denied.missing {
		fmt.Fprintf(&commands, "\n  kafka-acls.sh --bootstrap-server %s --command-config admin.properties --add --allow-principal User:NAME --operation %s %s",
			broker, r.join(" --operation "), r.arguments)
	}
	return fmt.Errorf("%w\nTo grant that, have an administrator run, with the app's principal for User:NAME:%s", err, &commands)
}

// Named reports whether an error says which rules are missing.
func Named(err error) bool { return errors.As(err, new(*deniedError)) }
