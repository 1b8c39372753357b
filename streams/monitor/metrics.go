package monitor

import (
	"cmp"
	"strconv"
	"time"

	"github.com/weirstreams/weir/streams"
)

// A metric says how to read one family of samples from a Status.
type metric[S any] struct {
	name, help string
	labels     []string
	read       func(*S, series)
}

const (
	healthyHelp = "1, or 0 if only a restart can help."
	readyHelp   = "1 if the instance is doing its whole share, or else 0."
)

// appMetrics is public in all but name: dashboards and alerts depend on the names and labels.
var appMetrics = []*metric[streams.Status]{
	{
		"weir_instance_info", "Always 1; its label is the instance's identity.",
		[]string{"instance_id"},
		func(s *streams.Status, out series) {
			if s.Instance != "" {
				out.gauge(1, s.Instance)
			}
		},
	},
	{
		"weir_healthy", healthyHelp, nil,
		func(s *streams.Status, out series) { out.gauge(oneIf(s.Unhealthy == "")) },
	},
	{
		"weir_ready", readyHelp, nil,
		func(s *streams.Status, out series) { out.gauge(oneIf(whyNotReady(*s) == "")) },
	},
	{
		"weir_instances", "Members of the app's group, as of the last rebalance.", nil,
		func(s *streams.Status, out series) { out.gauge(float64(len(s.Instances))) },
	},
	{"weir_tasks", "Tasks on this instance.", []string{"role", "state"}, countTasks},

	{
		"weir_generation", "The app's generation that the instance runs.", nil,
		func(s *streams.Status, out series) { out.gauge(float64(s.Generation)) },
	},
	{
		"weir_generation_building", "1 if that generation has yet to take over, or else 0.", nil,
		ofChange(func(c streams.ChangeStatus) float64 { return oneIf(c.Building) }),
	},
	{
		"weir_change_stage", "The stage that a change is in, from 1, or 0 if none has begun.", nil,
		ofChange(func(c streams.ChangeStatus) float64 { return float64(c.Stage) }),
	},
	{
		"weir_change_stages", "The number of stages that it has.", nil,
		ofChange(func(c streams.ChangeStatus) float64 { return float64(c.Stages) }),
	},
	{
		"weir_change_waiting", "1 if a change waits for another release or generation, or else 0.", nil,
		ofChange(func(c streams.ChangeStatus) float64 { return oneIf(c.Waiting != "") }),
	},
	{
		"weir_change_work_done", "Rows of a store that a change has scanned, or offsets of a topic that it has read again.",
		[]string{"work"},
		eachWork(func(w streams.WorkStatus, out series) { out.gauge(float64(w.Done), w.What) }),
	},
	{
		"weir_change_work_remaining", "Those that are left, if that is known.",
		[]string{"work"},
		eachWork(func(w streams.WorkStatus, out series) {
			if w.Total > 0 {
				out.gauge(float64(max(w.Total-w.Done, 0)), w.What)
			}
		}),
	},

	{
		"weir_records_read_total", "Records read and committed.",
		[]string{"topic", "role"},
		eachTopic(func(t streams.TopicStatus, out series) {
			if t.Role != streams.RoleChangelog && t.Role != streams.RoleMeta {
				out.counter(t.Read, t.Name, string(t.Role))
			}
		}),
	},
	{
		"weir_records_written_total", "Records written and committed.",
		[]string{"topic", "role"},
		eachTopic(func(t streams.TopicStatus, out series) {
			if t.Role != streams.RoleInput && t.Role != streams.RoleGlobal && t.Role != streams.RoleMeta {
				out.counter(t.Written, t.Name, string(t.Role))
			}
		}),
	},
	{
		"weir_lag_offsets", "Offsets from the last commit to the end of the partition's committed records.",
		[]string{"topic", "partition"},
		eachInput(func(in streams.InputStatus) int64 { return in.Lag }),
	},
	{
		"weir_pending_keys", "Keys whose changes have been read and wait to be flushed to the outputs.",
		[]string{"sub_topology", "partition"},
		eachRunningTask(func(t streams.TaskStatus) int64 { return t.Pending }),
	},
	{
		"weir_held_back_keys", "Keys that the failure policy keeps from the outputs.",
		[]string{"sub_topology", "partition"},
		eachRunningTask(func(t streams.TaskStatus) int64 { return t.HeldBack }),
	},
	{
		"weir_caught_up", "1 if the instance is ready and has no lag, no pending keys and no change under way, or else 0.", nil,
		func(s *streams.Status, out series) { out.gauge(oneIf(s.CaughtUp)) },
	},
	{
		"weir_committed_offset", "The next offset to process, as of the last commit.",
		[]string{"topic", "partition"},
		eachInput(func(in streams.InputStatus) int64 { return in.Committed }),
	},
	{
		"weir_watermark_timestamp_seconds", "The event time that a step has reached in a task, in Unix seconds, or 0 if it has none yet.",
		[]string{"step", "partition"},
		eachWatermark(func(w streams.WatermarkStatus, partition string, out series) {
			out.gauge(unixSeconds(w.Time), w.Step, partition)
		}),
	},
	{
		"weir_watermark_input_info", "Always 1; its labels name the input partition that holds a step's watermark back.",
		[]string{"step", "partition", "input_topic", "input_partition"},
		eachWatermark(func(w streams.WatermarkStatus, partition string, out series) {
			if w.Topic != "" {
				out.gauge(1, w.Step, partition, w.Topic, strconv.Itoa(int(w.Partition)))
			}
		}),
	},
	{
		"weir_output_latency_seconds", "Time from an output record's timestamp to its commit.",
		[]string{"topic"},
		eachTopic(func(t streams.TopicStatus, out series) {
			if t.Role == streams.RoleOutput {
				out.histogram(t.Latency, t.Name)
			}
		}),
	},
	{
		"weir_commit_duration_seconds", "Time from sealing a commit to the end of its transaction.", nil,
		func(s *streams.Status, out series) { out.histogram(s.CommitTime) },
	},
	{
		"weir_commit_aborts_total", "Commits that failed, and whose work was done again.", nil,
		func(s *streams.Status, out series) { out.counter(s.Aborts) },
	},

	{
		"weir_records_dropped_total", "Records that a step left out, by rule or by the failure policy.",
		[]string{"step", "reason"},
		func(s *streams.Status, out series) {
			for _, d := range s.Drops {
				out.counter(d.Count, d.Step, d.Reason)
			}
		},
	},
	{
		"weir_dead_letters_total", "Dead letters written and committed.", nil,
		func(s *streams.Status, out series) { out.counter(s.DeadLetters) },
	},
	{
		"weir_topic_repairs_total", "Times that settings which lose records were put right.",
		[]string{"topic"},
		eachTopic(func(t streams.TopicStatus, out series) {
			if t.Role == streams.RoleRepartition || t.Role == streams.RoleChangelog || t.Repairs > 0 {
				out.counter(t.Repairs, t.Name)
			}
		}),
	},
	{
		"weir_output_largest_record_bytes", "The largest record written to an output since the start.",
		[]string{"topic"},
		eachLimit(func(t streams.TopicStatus) float64 { return float64(t.Largest) }),
	},
	{
		"weir_output_limit_bytes", "An output's max.message.bytes.",
		[]string{"topic"},
		eachLimit(func(t streams.TopicStatus) float64 { return float64(t.Limit) }),
	},
	{
		"weir_output_largest_record_ratio", "The largest record written to an output, as a share of the topic's limit.",
		[]string{"topic"},
		eachLimit(func(t streams.TopicStatus) float64 { return float64(t.Largest) / float64(t.Limit) }),
	},

	{
		"weir_restore_done_offsets", "Changelog offsets that a restore has replayed.",
		[]string{"store", "partition", "role"},
		eachRestore(func(r streams.RestoreStatus) int64 { return r.Done }),
	},
	{
		"weir_restore_remaining_offsets", "Changelog offsets that a restore has yet to replay.",
		[]string{"store", "partition", "role"},
		eachRestore(func(r streams.RestoreStatus) int64 { return max(r.Total-r.Done, 0) }),
	},
	{
		"weir_store_size_bytes", "An estimate of a store's size on this instance, in memory and on disk.",
		[]string{"store"},
		eachStore(func(st streams.StoreStatus, out series) { out.gauge(float64(st.Bytes), st.Name) }),
	},
	{
		"weir_store_cache_hits_total", "Reads of a store that memory answered.",
		[]string{"store"},
		eachStore(func(st streams.StoreStatus, out series) { out.counter(st.Hits, st.Name) }),
	},
	{
		"weir_store_cache_misses_total", "Reads of a store that went to Pebble.",
		[]string{"store"},
		eachStore(func(st streams.StoreStatus, out series) { out.counter(st.Misses, st.Name) }),
	},
	{
		"weir_state_disk_bytes", "The size of all the stores' files.", nil,
		func(s *streams.Status, out series) { out.gauge(float64(s.DiskBytes)) },
	},
}

// countTasks gives zeros too, so that no series comes and goes with a rebalance.
func countTasks(s *streams.Status, out series) {
	for _, active := range []bool{true, false} {
		var current, restoring float64
		for _, t := range s.Tasks {
			if t.Active == active {
				current += oneIf(t.Current)
				restoring += oneIf(!t.Current)
			}
		}
		out.gauge(current, taskRole(active), "current")
		out.gauge(restoring, taskRole(active), "restoring")
	}
}

// ofChange gives 0 while there is none, so that an alert has a series to go by.
func ofChange(value func(streams.ChangeStatus) float64) func(*streams.Status, series) {
	return func(s *streams.Status, out series) { out.gauge(value(*cmp.Or(s.Change, &streams.ChangeStatus{}))) }
}

func eachWork(read func(streams.WorkStatus, series)) func(*streams.Status, series) {
	return func(s *streams.Status, out series) {
		for _, w := range cmp.Or(s.Change, &streams.ChangeStatus{}).Work {
			read(w, out)
		}
	}
}

func eachTopic(read func(streams.TopicStatus, series)) func(*streams.Status, series) {
	return func(s *streams.Status, out series) {
		for _, t := range s.Topics {
			read(t, out)
		}
	}
}

func eachLimit(value func(streams.TopicStatus) float64) func(*streams.Status, series) {
	return eachTopic(func(t streams.TopicStatus, out series) {
		if t.Role == streams.RoleOutput && t.Limit > 0 {
			out.gauge(value(t), t.Name)
		}
	})
}

func eachStore(read func(streams.StoreStatus, series)) func(*streams.Status, series) {
	return func(s *streams.Status, out series) {
		for _, store := range s.Stores {
			read(store, out)
		}
	}
}

func eachInput(value func(streams.InputStatus) int64) func(*streams.Status, series) {
	return func(s *streams.Status, out series) {
		for _, t := range s.Tasks {
			for _, in := range t.Inputs {
				out.gauge(float64(value(in)), in.Topic, strconv.Itoa(int(t.Partition)))
			}
		}
	}
}

func eachRunningTask(value func(streams.TaskStatus) int64) func(*streams.Status, series) {
	return func(s *streams.Status, out series) {
		for _, t := range s.Tasks {
			if t.Active && t.Current {
				out.gauge(float64(value(t)), t.Sub, strconv.Itoa(int(t.Partition)))
			}
		}
	}
}

func eachWatermark(read func(w streams.WatermarkStatus, partition string, out series)) func(*streams.Status, series) {
	return func(s *streams.Status, out series) {
		for _, t := range s.Tasks {
			for _, w := range t.Watermarks {
				read(w, strconv.Itoa(int(t.Partition)), out)
			}
		}
	}
}

// unixSeconds gives 0 for no time, so that a watermark that never starts has a series to alert on.
func unixSeconds(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMilli()) / 1000
}

func eachRestore(value func(streams.RestoreStatus) int64) func(*streams.Status, series) {
	return func(s *streams.Status, out series) {
		for _, t := range s.Tasks {
			for _, r := range t.Restores {
				out.gauge(float64(value(r)), r.Store, strconv.Itoa(int(t.Partition)), taskRole(t.Active))
			}
		}
	}
}

func taskRole(active bool) string {
	if active {
		return "active"
	}
	return "standby"
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
