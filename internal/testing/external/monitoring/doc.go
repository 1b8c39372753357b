// Package monitoring tests the status page in a browser, and the alerts in deploy with a PromQL parser.
package monitoring
