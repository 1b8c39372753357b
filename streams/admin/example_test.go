package admin_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weirstreams/weir/streams/admin"
)

func Example() {
	ctx := context.Background()
	client, err := admin.Connect(ctx, admin.Config{Brokers: []string{"localhost:9092"}})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	report, err := client.Audit(ctx, admin.AuditOptions{AppID: "orders"})
	if err != nil {
		log.Print(err)
		return
	}
	for _, app := range report.Apps {
		for _, finding := range app.Findings {
			fmt.Println(finding.Severity, finding.Problem, finding.Loss, finding.Command)
		}
	}
	fmt.Println("passed:", report.Passed())
}

func ExampleClient_Reset() {
	ctx := context.Background()
	client, err := admin.Connect(ctx, admin.Config{Brokers: []string{"localhost:9092"}})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	plan, err := client.PlanReset(ctx, "orders")
	if err == nil {
		fmt.Println("deleting", plan.Delete)
		err = client.Reset(ctx, plan)
	}
	if err != nil {
		log.Print(err)
	}
}
