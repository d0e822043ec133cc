# "critical" means that mail or feedback is held up, or that mail passes unfiltered. alerts_test.yml tries each rule.
groups:
  - name: bayesd-mail
    rules:
      - alert: BayesdDown
        expr: up{job="bayesd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: bayesd on {{ $labels.instance }} does not answer. Read its log.

      - alert: BayesdNextHopDown
        # A single fault among many deliveries is no outage.
        expr: increase(bayesd_next_hop_faults_total[5m]) > increase(bayesd_relay_duration_seconds_count[5m]) / 2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The next hop of {{ $labels.instance }} is failing, so mail is deferred. Run bayesd doctor.

      - alert: BayesdUnscoredMail
        expr: sum by (job, instance) (increase(bayesd_messages_total{verdict="unscored"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Mail on {{ $labels.instance }} could not be scored. The log has the cause.

      - alert: BayesdOverloaded
        expr: sum by (job, instance) (increase(bayesd_refusals_total{limit=~"connections|buffered"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Clients of {{ $labels.instance }} keep being turned away. Add workers or raise the limits.

  # A report may reach another node than its message did, so these sum over the job.
  - name: bayesd-model
    rules:
      - alert: BayesdFalsePositivesRising
        expr: |
          sum by (job) (increase(bayesd_reported_errors_total{kind="false_positive"}[1d])) >= 3
          > 0.01 * sum by (job) (increase(bayesd_messages_total{verdict="spam"}[1d]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of a day's spam verdicts were reported as wrong. Look for bad lessons in the history.

      - alert: BayesdMissesRising
        # A miss for every three spams that were caught is a quarter of all spam.
        expr: |
          sum by (job) (increase(bayesd_reported_errors_total{kind="miss"}[1d])) >= 3
          > sum by (job) (increase(bayesd_messages_total{verdict="spam"}[1d])) / 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of a day's spam got through. Work through the review queue.

      - alert: BayesdFeedbackQuiet
        expr: |
          min by (job) (bayesd_last_lesson_age_seconds) > 7 * 86400
          and sum by (job) (increase(bayesd_messages_total[1d])) > 0
        labels: {severity: warning}
        annotations:
          summary: Mail flows, but no lesson has come for a week. Run bayesd doctor.

      - alert: BayesdModelUntrained
        expr: bayesd_model_untrained == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The model on {{ $labels.instance }} knows too little to judge mail. Run bayesd status.

  - name: bayesd-store
    rules:
      - alert: BayesdStoreWritesFailing
        expr: increase(bayesd_store_faults_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The store on {{ $labels.instance }} cannot be written. Is its disk full or read-only?

      - alert: BayesdDiskFilling
        expr: bayesd_store_free_bytes < 2 ^ 30 or predict_linear(bayesd_store_free_bytes[6h], 86400) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The store's disk on {{ $labels.instance }} has under 1 GB free, or will be full within a day.

  - name: bayesd-cluster
    rules:
      - alert: BayesdClusterDisconnected
        expr: bayesd_cluster_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The node {{ $labels.instance }} is cut off from the cluster. Run bayesd status.

      - alert: BayesdClusterLagging
        expr: bayesd_cluster_lag_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The node {{ $labels.instance }} is over a minute behind the cluster.

      - alert: BayesdClusterOutboxStuck
        expr: bayesd_cluster_outbox_records > 0 and deriv(bayesd_cluster_outbox_records[5m]) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Lessons given on {{ $labels.instance }} are not reaching the other nodes.
