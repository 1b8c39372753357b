# Example Prometheus rules for any weir app. The thresholds are starting points.
# docs/monitoring.md explains them; test a change with
#   promtool test rules deploy/alerts_test.yml
#
# A counter may be above zero when it is first scraped, which increase() cannot
# see. The rules that must not miss one event also look for a new series.
groups:
  - name: weir-availability
    rules:
      - alert: WeirDown
        expr: up == 0 and on (job, instance) last_over_time(weir_healthy[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: An app that stops says why in the last lines of its log.

      - alert: WeirUnhealthy
        expr: weir_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.app_id }} on {{ $labels.instance }} has stopped or hangs"
          description: Read the reason at /healthz, and restart it.

      # A generation that is building is not ready on purpose.
      - alert: WeirNotReady
        expr: weir_ready == 0 unless on (job, instance, app_id) weir_generation_building == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} on {{ $labels.instance }} is not doing its whole share"
          description: Read the reason at /readyz.

      - alert: WeirRestoreStalled
        expr: weir_restore_remaining_offsets > 0 and changes(weir_restore_done_offsets[5m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} has stopped restoring {{ $labels.store }}/{{ $labels.partition }}"
          description: Check the changelog's brokers and the instance's disk.

  - name: weir-progress
    rules:
      - alert: WeirPartitionStalled
        expr: weir_lag_offsets > 0 and changes(weir_committed_offset[5m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.app_id }} commits nothing of {{ $labels.topic }}/{{ $labels.partition }}"
          description: Records are waiting. Look for a broker or registry that is unavailable, or a function that blocks.

      # A watermark rightly stands still while no input comes.
      - alert: WeirWatermarkStalled
        expr: >-
          changes(weir_watermark_timestamp_seconds[5m]) == 0 and weir_watermark_timestamp_seconds
          and on (job, app_id) (rate(weir_records_read_total{role="input"}[5m]) > 0 or weir_lag_offsets > 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} has input, but event time stands still at {{ $labels.step }}/{{ $labels.partition }}"
          description: >-
            Results that wait for event time are not written. The status page and weir_watermark_input_info name the partition
            that holds it back. Look there for a task that is not running, an open transaction, or timestamps that do not advance.

      - alert: WeirFallingBehind
        expr: >-
          sum by (job, app_id, topic) (weir_lag_offsets) > 10000
          and sum by (job, app_id, topic) (weir_lag_offsets) > sum by (job, app_id, topic) (weir_lag_offsets offset 10m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} is falling behind on {{ $labels.topic }}"
          description: Add cores or instances, before unread records expire.

      - alert: WeirFlushFallingBehind
        expr: >-
          sum by (job, app_id, sub_topology) (weir_pending_keys unless on (job, instance, app_id) weir_generation_building == 1) > 10000
          and sum by (job, app_id, sub_topology) (weir_pending_keys unless on (job, instance, app_id) weir_generation_building == 1)
          >= sum by (job, app_id, sub_topology) (weir_pending_keys offset 10m unless on (job, instance, app_id) weir_generation_building == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} reads {{ $labels.sub_topology }} faster than it writes the results"
          description: Its outputs are stale, though its lag may be 0. Add cores or instances.

      - alert: WeirOutputLate
        expr: histogram_quantile(0.99, sum by (job, app_id, topic, le) (rate(weir_output_latency_seconds_bucket[5m]))) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} writes {{ $labels.topic }} over 30 s after its records' times"
          description: This is expected while it replays history, and for final results of windows.

      - alert: WeirCommitsSlow
        expr: histogram_quantile(0.99, rate(weir_commit_duration_seconds_bucket[5m])) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} on {{ $labels.instance }} takes over 5 s to commit"
          description: A transaction times out after 10 s by default. Check the brokers, and look for very large outputs.

      - alert: WeirCommitsAborting
        expr: increase(weir_commit_aborts_total[10m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} on {{ $labels.instance }} keeps failing to commit"
          description: Nothing is lost, but the work is done again. The log has the cause.

  - name: weir-change
    rules:
      # An instance that waits for the last release to stop is ready, and does no work.
      - alert: WeirChangeWaiting
        expr: max by (job, app_id) (weir_change_waiting) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} has a release that waits for another"
          description: The status page and the log say for what. Finish the deployment, or roll it back.

      - alert: WeirChangeStalled
        expr: >-
          max by (job, app_id) (weir_change_stage) > 0 unless on (job, app_id) (
          weir_change_waiting == 1 or changes(weir_change_stage[10m]) > 0 or changes(weir_change_work_done[10m]) > 0
          or (rate(weir_records_read_total[10m]) > 0 or changes(weir_restore_done_offsets[10m]) > 0)
          and on (job, instance, app_id) weir_change_stage > 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} has a change that stands still in stage {{ $value }}"
          description: A stage ends when all tasks have ended it. Look for one that has no owner, and read the reasons at /readyz.

  - name: weir-data
    rules:
      - alert: WeirRecordsFailing
        expr: >-
          increase(weir_records_dropped_total{reason=~"(undecodable|user error|oversized).*"}[15m]) > 0
          or weir_records_dropped_total{reason=~"(undecodable|user error|oversized).*"} > 0
          unless weir_records_dropped_total offset 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} leaves records out at {{ $labels.step }}: {{ $labels.reason }}"
          description: The log's "dropped records" lines have the first cause.

      - alert: WeirKeysHeldBack
        expr: sum by (job, app_id, sub_topology) (weir_held_back_keys) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} keeps {{ $value }} keys from its outputs"
          description: Their rows are stale. The log and the dead letters have the cause; fix it and restart the app.

      - alert: WeirDeadLetters
        expr: >-
          increase(weir_dead_letters_total[15m]) > 0
          or weir_dead_letters_total > 0 unless weir_dead_letters_total offset 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} has written dead letters"
          description: Their headers say where each came from, and why it failed.

      - alert: WeirOutputNearLimit
        expr: weir_output_largest_record_ratio > 0.8
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} wrote a record of {{ $value | humanizePercentage }} of the limit of {{ $labels.topic }}"
          description: By default the app stops at the limit. Raise the topic's max.message.bytes, and restart the app.

      - alert: WeirTopicRepaired
        expr: >-
          increase(weir_topic_repairs_total[15m]) > 0
          or weir_topic_repairs_total > 0 unless weir_topic_repairs_total offset 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} put right the settings of {{ $labels.topic }}"
          description: Something gave the topic a setting that loses records. Find it, or it may do so again.

  - name: weir-connectors
    rules:
      - alert: WeirTableParked
        expr: weir_connector_table_state{state="parked"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.app_id }} has parked {{ $labels.table }}"
          description: Its copy is not being kept equal. The status page has the cause and the fix.

      # A table that is loading or reloading is behind on purpose.
      - alert: WeirSourceBehind
        expr: weir_connector_lag_seconds > 60 and ignoring (state) weir_connector_table_state{state="following"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }} is {{ $value | humanizeDuration }} behind {{ $labels.table }}"
          description: Look for a very large transaction, slow brokers, or in mode poll a transaction that stays open.

      - alert: WeirSlotKeepsLog
        expr: weir_connector_wal_bytes > 10 * 1024 ^ 3
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "PostgreSQL keeps {{ $value | humanize1024 }}B of log for {{ $labels.app_id }}"
          description: Its disk may fill. Look for a table that is parked or loading, or a transaction that stays open.

      - alert: WeirSinkStalled
        expr: weir_connector_lag_offsets > 0 and changes(weir_connector_rows_total[5m]) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.app_id }} writes nothing to {{ $labels.table }}"
          description: Records are waiting. Read the reason at /readyz.

      - alert: WeirConnectorDeadLetters
        expr: >-
          increase(weir_connector_dead_letters_total[15m]) > 0
          or weir_connector_dead_letters_total > 0 unless weir_connector_dead_letters_total offset 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app_id }} has sent rows of {{ $labels.table }} to the dead letters"
          description: The copy lacks their last versions. The letters' headers say why.
