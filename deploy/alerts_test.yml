# Run with: promtool test rules deploy/alerts_test.yml
# Each case lists all that fires after 40 minutes.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a busy app that keeps up raises nothing
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: 1x40}
      - {series: 'up{instance="not-weir"}', values: 0x40}
      - {series: 'weir_healthy{app_id="shop", instance="a"}', values: 1x40}
      - {series: 'weir_ready{app_id="shop", instance="a"}', values: 0x5 1x34}
      - {series: 'weir_lag_offsets{app_id="shop", instance="a", topic="in", partition="0"}', values: 50000-1000x40}
      - {series: 'weir_committed_offset{app_id="shop", instance="a", topic="in", partition="0"}', values: 0+5000x40}
      - {series: 'weir_restore_remaining_offsets{app_id="shop", instance="a", store="s", partition="0"}', values: 4100-100x40}
      - {series: 'weir_restore_done_offsets{app_id="shop", instance="a", store="s", partition="0"}', values: 0+100x40}
      - {series: 'weir_pending_keys{app_id="shop", instance="a", sub_topology="in", partition="0"}', values: 90000-1000x40}
      - {series: 'weir_held_back_keys{app_id="shop", instance="a", sub_topology="in", partition="0"}', values: 0x35 1x4}
      - {series: 'weir_commit_aborts_total{app_id="shop", instance="a"}', values: 0x25 1x14}
      - {series: 'weir_dead_letters_total{app_id="shop", instance="a"}', values: 2x40}
      - {series: 'weir_topic_repairs_total{app_id="shop", instance="a"}', values: 0x40}
      - {series: 'weir_records_dropped_total{app_id="shop", instance="a", reason="no key"}', values: 0+9x40}
      - {series: 'weir_output_largest_record_ratio{app_id="shop", instance="a"}', values: 0.5x40}
      - {series: 'weir_output_latency_seconds_bucket{app_id="shop", instance="a", le="1"}', values: 0+9x40}
      - {series: 'weir_output_latency_seconds_bucket{app_id="shop", instance="a", le="60"}', values: 0+9x40}
      - {series: 'weir_output_latency_seconds_bucket{app_id="shop", instance="a", le="+Inf"}', values: 0+9x40}
      - {series: 'weir_commit_duration_seconds_bucket{app_id="shop", instance="a", le="1"}', values: 0+9x40}
      - {series: 'weir_commit_duration_seconds_bucket{app_id="shop", instance="a", le="10"}', values: 0+9x40}
      - {series: 'weir_commit_duration_seconds_bucket{app_id="shop", instance="a", le="+Inf"}', values: 0+9x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: []

  - name: an instance dies
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: 1x10 0x30}
      - {series: 'weir_healthy{app_id="shop", instance="a"}', values: 1x10 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WeirDown"}', value: 1}

  - name: an instance hangs
    interval: 1m
    input_series:
      - {series: 'weir_healthy{app_id="shop", instance="a"}', values: 1x10 0x30}
      - {series: 'weir_ready{app_id="shop", instance="a"}', values: 1x10 0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WeirNotReady"}', value: 1}
          - {labels: '{alertname="WeirUnhealthy"}', value: 1}

  - name: a restore stands still
    interval: 1m
    input_series:
      - {series: 'weir_restore_remaining_offsets{app_id="shop", instance="a", store="s", partition="0"}', values: 9x40}
      - {series: 'weir_restore_done_offsets{app_id="shop", instance="a", store="s", partition="0"}', values: 5x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WeirRestoreStalled"}', value: 1}

  - name: outputs are stale with no lag
    interval: 1m
    input_series:
      - {series: 'weir_lag_offsets{app_id="shop", instance="a", topic="in", partition="0"}', values: 0x40}
      - {series: 'weir_pending_keys{app_id="shop", instance="a", sub_topology="in", partition="0"}', values: 0+1000x40}
      - {series: 'weir_held_back_keys{app_id="shop", instance="a", sub_topology="in", partition="0"}', values: 2x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WeirFlushFallingBehind"}', value: 1}
          - {labels: '{alertname="WeirKeysHeldBack"}', value: 1}

  - name: watermarks stand still, or never start, while another instance reads input
    interval: 1m
    input_series:
      - {series: 'weir_watermark_timestamp_seconds{app_id="shop", instance="a", step="s", partition="0"}', values: 1000+60x10 1600x30}
      - {series: 'weir_watermark_timestamp_seconds{app_id="shop", instance="a", step="s", partition="1"}', values: 0x40}
      - {series: 'weir_watermark_timestamp_seconds{app_id="shop", instance="a", step="s", partition="2"}', values: 1000+60x40}
      - {series: 'weir_records_read_total{app_id="shop", instance="b", topic="in", role="input"}', values: 0+9x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WeirWatermarkStalled"}', value: 2}

  - name: the watermark of a quiet app raises nothing
    interval: 1m
    input_series:
      - {series: 'weir_watermark_timestamp_seconds{app_id="shop", instance="a", step="s", partition="0"}', values: 1000x40}
      - {series: 'weir_records_read_total{app_id="shop", instance="a", topic="in", role="input"}', values: 9x40}
      - {series: 'weir_lag_offsets{app_id="shop", instance="a", topic="in", partition="0"}', values: 0x40}
      - {series: 'weir_records_read_total{app_id="other", instance="b", topic="in", role="input"}', values: 0+9x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: []

  - name: a partition stands still
    interval: 1m
    input_series:
      - {series: 'weir_lag_offsets{app_id="shop", instance="a", topic="in", partition="0"}', values: 9x40}
      - {series: 'weir_committed_offset{app_id="shop", instance="a", topic="in", partition="0"}', values: 5x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WeirPartitionStalled"}', value: 1}

  - name: input outruns the app
    interval: 1m
    input_series:
      - {series: 'weir_lag_offsets{app_id="shop", instance="a", topic="in", partition="0"}', values: 0+1000x40}
      - {series: 'weir_committed_offset{app_id="shop", instance="a", topic="in", partition="0"}', values: 0+5000x40}
      - {series: 'weir_output_latency_seconds_bucket{app_id="shop", instance="a", le="30"}', values: 0x40}
      - {series: 'weir_output_latency_seconds_bucket{app_id="shop", instance="a", le="60"}', values: 0+9x40}
      - {series: 'weir_output_latency_seconds_bucket{app_id="shop", instance="a", le="+Inf"}', values: 0+9x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WeirFallingBehind"}', value: 1}
          - {labels: '{alertname="WeirOutputLate"}', value: 1}

  - name: commits time out
    interval: 1m
    input_series:
      - {series: 'weir_commit_duration_seconds_bucket{app_id="shop", instance="a", le="5"}', values: 0x40}
      - {series: 'weir_commit_duration_seconds_bucket{app_id="shop", instance="a", le="10"}', values: 0+9x40}
      - {series: 'weir_commit_duration_seconds_bucket{app_id="shop", instance="a", le="+Inf"}', values: 0+9x40}
      - {series: 'weir_commit_aborts_total{app_id="shop", instance="a"}', values: 0+1x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WeirCommitsAborting"}', value: 1}
          - {labels: '{alertname="WeirCommitsSlow"}', value: 1}

  - name: counters that were known rise
    interval: 1m
    input_series:
      - {series: 'weir_records_dropped_total{app_id="shop", instance="a", reason="oversized, skipped"}', values: 1x35 2x4}
      - {series: 'weir_dead_letters_total{app_id="shop", instance="a"}', values: 0x35 1x4}
      - {series: 'weir_topic_repairs_total{app_id="shop", instance="a"}', values: 0x35 1x4}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WeirDeadLetters"}', value: 1}
          - {labels: '{alertname="WeirRecordsFailing"}', value: 1}
          - {labels: '{alertname="WeirTopicRepaired"}', value: 1}

  - name: counters are above zero at their first scrape
    interval: 1m
    input_series:
      - {series: 'weir_records_dropped_total{app_id="shop", instance="a", reason="undecodable, dead-lettered"}', values: _x35 1x5}
      - {series: 'weir_dead_letters_total{app_id="shop", instance="a"}', values: _x35 1x5}
      - {series: 'weir_topic_repairs_total{app_id="shop", instance="a"}', values: _x35 1x5}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WeirDeadLetters"}', value: 1}
          - {labels: '{alertname="WeirRecordsFailing"}', value: 1}
          - {labels: '{alertname="WeirTopicRepaired"}', value: 1}

  - name: a family nears its limit
    interval: 1m
    input_series:
      - {series: 'weir_output_largest_record_ratio{app_id="shop", instance="a"}', values: 0.9x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WeirOutputNearLimit"}', value: 1}

  - name: a generation builds beside the one that serves
    interval: 1m
    input_series:
      - {series: 'weir_ready{app_id="shop", instance="b"}', values: 0x40}
      - {series: 'weir_generation_building{app_id="shop", instance="b"}', values: 1x40}
      - {series: 'weir_change_stage{app_id="shop", instance="b"}', values: 1x40}
      - {series: 'weir_change_waiting{app_id="shop", instance="b"}', values: 0x40}
      - {series: 'weir_records_read_total{app_id="shop", instance="a"}', values: 0+9x40}
      - {series: 'weir_records_read_total{app_id="shop", instance="b"}', values: 0+900x40}
      - {series: 'weir_pending_keys{app_id="shop", instance="b"}', values: 20000+900x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: []

  - name: a generation stands still while the last one serves
    interval: 1m
    input_series:
      - {series: 'weir_ready{app_id="shop", instance="b"}', values: 0x40}
      - {series: 'weir_generation_building{app_id="shop", instance="b"}', values: 1x40}
      - {series: 'weir_change_stage{app_id="shop", instance="b"}', values: 1x40}
      - {series: 'weir_change_waiting{app_id="shop", instance="b"}', values: 0x40}
      - {series: 'weir_records_read_total{app_id="shop", instance="a"}', values: 0+9x40}
      - {series: 'weir_records_read_total{app_id="shop", instance="b"}', values: 900x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WeirChangeStalled"}', value: 1}

  - name: a release waits for the last one to stop
    interval: 1m
    input_series:
      - {series: 'weir_ready{app_id="shop", instance="b"}', values: 1x40}
      - {series: 'weir_change_stage{app_id="shop", instance="b"}', values: 0x40}
      - {series: 'weir_change_waiting{app_id="shop", instance="b"}', values: 1x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WeirChangeWaiting"}', value: 1}

  - name: a long reload and a busy sink raise nothing
    interval: 1m
    input_series:
      - {series: 'weir_connector_table_state{app_id="source", instance="a", table="t", topic="t", state="following"}', values: 0x40}
      - {series: 'weir_connector_table_state{app_id="source", instance="a", table="t", topic="t", state="reloading"}', values: 1x40}
      - {series: 'weir_connector_lag_seconds{app_id="source", instance="a", table="t", topic="t"}', values: 0+60x40}
      - {series: 'weir_connector_wal_bytes{app_id="source", instance="a"}', values: 0+1e8x40}
      - {series: 'weir_connector_lag_offsets{app_id="sink", instance="a", table="t", topic="t"}', values: 500x40}
      - {series: 'weir_connector_rows_total{app_id="sink", instance="a", table="t", topic="t"}', values: 0+900x40}
      - {series: 'weir_connector_dead_letters_total{app_id="sink", instance="a", table="t", topic="t"}', values: 2x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: []

  - name: connectors fall behind
    interval: 1m
    input_series:
      - {series: 'weir_connector_table_state{app_id="source", instance="a", table="t", topic="t", state="following"}', values: 1x40}
      - {series: 'weir_connector_lag_seconds{app_id="source", instance="a", table="t", topic="t"}', values: 0+30x40}
      - {series: 'weir_connector_table_state{app_id="source", instance="a", table="u", topic="u", state="parked"}', values: 0x10 1x29}
      - {series: 'weir_connector_wal_bytes{app_id="source", instance="a"}', values: 0+1e9x40}
      - {series: 'weir_connector_lag_offsets{app_id="sink", instance="a", table="t", topic="t"}', values: 500x40}
      - {series: 'weir_connector_rows_total{app_id="sink", instance="a", table="t", topic="t"}', values: 900x40}
      - {series: 'weir_connector_dead_letters_total{app_id="sink", instance="a", table="t", topic="t"}', values: 0x35 1x4}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WeirTableParked"}', value: 1}
          - {labels: '{alertname="WeirSourceBehind"}', value: 1}
          - {labels: '{alertname="WeirSlotKeepsLog"}', value: 1}
          - {labels: '{alertname="WeirSinkStalled"}', value: 1}
          - {labels: '{alertname="WeirConnectorDeadLetters"}', value: 1}
