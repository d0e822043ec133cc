# promtool test rules alerts_test.yml
# Each case has series that must raise the alert, and series that come close and must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: daemon down, but not a restart
    interval: 1m
    input_series:
      - {series: 'up{job="bayesd", instance="down"}', values: 1 0 0 0 0}
      - {series: 'up{job="bayesd", instance="restarted"}', values: 1 1 1 1 0}
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: [{labels: '{alertname="BayesdDown", instance="down"}', value: 1}]

  - name: next hop down, but not one fault among deliveries
    interval: 1m
    input_series:
      - {series: 'bayesd_next_hop_faults_total{instance="down"}', values: 0x5 5+5x5 30x20}
      - {series: 'bayesd_relay_duration_seconds_count{instance="down"}', values: 0+5x5 25x5 30+5x20}
      - {series: 'bayesd_next_hop_faults_total{instance="blip"}', values: 0x7 1x24}
      - {series: 'bayesd_relay_duration_seconds_count{instance="blip"}', values: 0+5x32}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples: [{labels: '{alertname="BayesdNextHopDown", instance="down"}', value: 1}]
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: one unscored message, and one failed write
    interval: 1m
    input_series:
      - {series: 'bayesd_messages_total{instance="a", verdict="unscored"}', values: 0x5 1x20}
      - {series: 'bayesd_messages_total{instance="b", verdict="unsure"}', values: 0+1x25}
      - {series: 'bayesd_store_faults_total{instance="a"}', values: 4x25}
      - {series: 'bayesd_store_faults_total{instance="b"}', values: 0x5 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="BayesdUnscoredMail", instance="a"}', value: 1}
          - {labels: '{alertname="BayesdStoreWritesFailing", instance="b"}', value: 1}
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: lasting overload, but not a burst or idle clients
    interval: 1m
    input_series:
      - {series: 'bayesd_refusals_total{instance="busy", limit="connections"}', values: 0+9x15}
      - {series: 'bayesd_refusals_total{instance="burst", limit="buffered"}', values: 0x11 500x3}
      - {series: 'bayesd_refusals_total{instance="burst", limit="idle"}', values: 0+9x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="BayesdOverloaded", instance="busy"}', value: 1}]

  - name: reported errors as a share of spam, but not a stray few
    interval: 1m
    input_series:
      - {series: 'bayesd_messages_total{job="bad", instance="a", verdict="spam"}', values: 0+2x60}
      - {series: 'bayesd_reported_errors_total{job="bad", instance="b", kind="false_positive"}', values: 0+1x60}
      - {series: 'bayesd_reported_errors_total{job="bad", instance="b", kind="miss"}', values: 0+1x60}
      - {series: 'bayesd_messages_total{job="large", verdict="spam"}', values: 0+200x60}
      - {series: 'bayesd_reported_errors_total{job="large", kind="false_positive"}', values: 0+1x60}
      - {series: 'bayesd_reported_errors_total{job="large", kind="miss"}', values: 0+50x60}
      - {series: 'bayesd_messages_total{job="small", verdict="spam"}', values: 0x5 2x55}
      - {series: 'bayesd_reported_errors_total{job="small", kind="false_positive"}', values: 0x5 2x55}
      - {series: 'bayesd_reported_errors_total{job="small", kind="miss"}', values: 0x5 2x55}
    promql_expr_test:
      - expr: &firing_jobs count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="BayesdFalsePositivesRising", job="bad"}', value: 1}
          - {labels: '{alertname="BayesdMissesRising", job="bad"}', value: 1}

  - name: a week without lessons, but only where mail flows
    interval: 1m
    input_series:
      - {series: 'bayesd_last_lesson_age_seconds{job="quiet"}', values: 604500+60x10}
      - {series: 'bayesd_messages_total{job="quiet", verdict="ham"}', values: 0+1x10}
      - {series: 'bayesd_last_lesson_age_seconds{job="standby"}', values: 604500+60x10}
      - {series: 'bayesd_messages_total{job="standby", verdict="ham"}', values: 0x10}
    promql_expr_test:
      - {expr: *firing_jobs, eval_time: 4m, exp_samples: []}
      - expr: *firing_jobs
        eval_time: 10m
        exp_samples: [{labels: '{alertname="BayesdFeedbackQuiet", job="quiet"}', value: 1}]

  - name: a model that stays untrained
    interval: 1m
    input_series:
      - {series: 'bayesd_model_untrained{instance="empty"}', values: 1x70}
      - {series: 'bayesd_model_untrained{instance="taught"}', values: 1x30 0x40}
    alert_rule_test:
      - {alertname: BayesdModelUntrained, eval_time: 25m, exp_alerts: []}
      - alertname: BayesdModelUntrained
        eval_time: 65m
        exp_alerts:
          - exp_labels: {instance: empty, severity: warning}
            exp_annotations: {summary: The model on empty knows too little to judge mail. Run bayesd status.}

  - name: a disk that is nearly full or filling fast, but not one that fills slowly
    interval: 1m
    input_series:
      - {series: 'bayesd_store_free_bytes{instance="full"}', values: 500000000x60}
      - {series: 'bayesd_store_free_bytes{instance="fast"}', values: 50000000000-100000000x60}
      - {series: 'bayesd_store_free_bytes{instance="slow"}', values: 50000000000-1000000x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="BayesdDiskFilling", instance="full"}', value: 1}
          - {labels: '{alertname="BayesdDiskFilling", instance="fast"}', value: 1}

  - name: cluster trouble, but not a failover or an outbox that drains
    interval: 1m
    input_series:
      - {series: 'bayesd_cluster_connected{instance="cut"}', values: 0x20}
      - {series: 'bayesd_cluster_outbox_records{instance="cut"}', values: 7x20}
      - {series: 'bayesd_cluster_lag_seconds{instance="slow"}', values: 0+30x20}
      - {series: 'bayesd_cluster_connected{instance="well"}', values: 1x18 0 0}
      - {series: 'bayesd_cluster_lag_seconds{instance="well"}', values: 1x18 70 90}
      - {series: 'bayesd_cluster_outbox_records{instance="well"}', values: 90000-1000x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="BayesdClusterDisconnected", instance="cut"}', value: 1}
          - {labels: '{alertname="BayesdClusterOutboxStuck", instance="cut"}', value: 1}
          - {labels: '{alertname="BayesdClusterLagging", instance="slow"}', value: 1}
