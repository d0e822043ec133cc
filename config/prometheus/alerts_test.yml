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
      - {series: 'bayesd_problem{instance="down", problem="undelivered"}', values: 0x5 1x8 0x20}
      - {series: 'bayesd_problem{instance="blip", problem="undelivered"}', values: 0x9 1 0x20}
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
      - {series: 'bayesd_problem{instance="a", problem="store_failing"}', values: 0x25}
      - {series: 'bayesd_problem{instance="b", problem="store_failing"}', values: 0x5 1x5 0x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="BayesdUnscoredMail", instance="a"}', value: 1}
          - {labels: '{alertname="BayesdStoreWritesFailing", instance="b"}', value: 1}
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: a login that sends spam, until it has stopped
    interval: 1m
    input_series:
      - {series: 'bayesd_login_sent_spam{instance="a", login="sales"}', values: _ _ 60 60 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="BayesdLoginSendsSpam", instance="a"}', value: 1}]
      - {expr: *firing, eval_time: 5m, exp_samples: []}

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

  - name: reported errors and refused reports, but not those that were soon undone or mended
    interval: 1m
    input_series:
      - {series: 'bayesd_problem{job="bad", problem="false_positives"}', values: 1x60}
      - {series: 'bayesd_problem{job="bad", problem="misses"}', values: 1x60}
      - {series: 'bayesd_problem{job="bad", problem="reports_refused"}', values: 1x60}
      - {series: 'bayesd_problem{job="undone", problem="false_positives"}', values: 1x58 0 0}
      - {series: 'bayesd_problem{job="mended", problem="reports_refused"}', values: 1x58 0 0}
    promql_expr_test:
      - expr: &firing_jobs count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="BayesdFalsePositivesRising", job="bad"}', value: 1}
          - {labels: '{alertname="BayesdMissesRising", job="bad"}', value: 1}
          - {labels: '{alertname="BayesdReportsRefused", job="bad"}', value: 1}

  - name: a week without users' reports, but only where mail flows
    interval: 1m
    input_series:
      - {series: 'bayesd_problem{job="quiet", problem="feedback_quiet"}', values: 0x5 1x5}
      - {series: 'bayesd_messages_total{job="quiet", verdict="ham"}', values: 0+1x10}
      - {series: 'bayesd_problem{job="standby", problem="feedback_quiet"}', values: 0x5 1x5}
      - {series: 'bayesd_messages_total{job="standby", verdict="ham"}', values: 0x10}
    promql_expr_test:
      - {expr: *firing_jobs, eval_time: 4m, exp_samples: []}
      - expr: *firing_jobs
        eval_time: 10m
        exp_samples: [{labels: '{alertname="BayesdFeedbackQuiet", job="quiet"}', value: 1}]

  - name: a model that stays untrained
    interval: 1m
    input_series:
      - {series: 'bayesd_problem{problem="untrained", instance="empty"}', values: 1x70}
      - {series: 'bayesd_problem{problem="untrained", instance="taught"}', values: 1x30 0x40}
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
      - {series: 'bayesd_problem{instance="full", problem="disk_full"}', values: 1x60}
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
      - {series: 'bayesd_problem{instance="cut", problem="cut_off"}', values: 1x20}
      - {series: 'bayesd_cluster_outbox_records{instance="cut"}', values: 7x20}
      - {series: 'bayesd_problem{instance="slow", problem="behind"}', values: 0 0 1x18}
      - {series: 'bayesd_problem{instance="well", problem="cut_off"}', values: 0x18 1 1}
      - {series: 'bayesd_problem{instance="well", problem="behind"}', values: 0x18 1 1}
      - {series: 'bayesd_cluster_outbox_records{instance="well"}', values: 90000-1000x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="BayesdClusterDisconnected", instance="cut"}', value: 1}
          - {labels: '{alertname="BayesdClusterOutboxStuck", instance="cut"}', value: 1}
          - {labels: '{alertname="BayesdClusterLagging", instance="slow"}', value: 1}
