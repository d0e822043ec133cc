# "critical" means that mail or feedback is held up, or that mail passes unfiltered. alerts_test.yml tries each rule.
# bayesd_problem is the judgement that the dashboard and `bayesd doctor` show, with the details.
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
        # One failure among many deliveries is no outage.
        expr: avg_over_time(bayesd_problem{problem="undelivered"}[2m]) > 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The next hop of {{ $labels.instance }} takes no mail. The dashboard and bayesd doctor give its words.

      - alert: BayesdUnscoredMail
        expr: |
          max by (job, instance) (bayesd_problem{problem="unscored"}) == 1
          or sum by (job, instance) (increase(bayesd_messages_total{verdict="unscored"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Mail on {{ $labels.instance }} could not be scored. The log has the cause.

      - alert: BayesdOverloaded
        expr: sum by (job, instance) (increase(bayesd_refusals_total{limit=~"connections|buffered"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Clients of {{ $labels.instance }} keep being turned away. Add workers or raise the limits.

  - name: bayesd-model
    rules:
      - alert: BayesdFalsePositivesRising
        expr: bayesd_problem{problem="false_positives"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of a day's spam verdicts on {{ $labels.instance }} were reported as wrong. The dashboard says by whom.

      - alert: BayesdLoginSendsSpam
        expr: bayesd_login_sent_spam > 0
        labels: {severity: critical}
        annotations:
          summary: The login {{ $labels.login }} has sent {{ $value }} spams in a day. Its password may be stolen.

      - alert: BayesdMissesRising
        expr: bayesd_problem{problem="misses"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of a day's spam got through. Work through the review queue.

      - alert: BayesdFeedbackQuiet
        expr: |
          bayesd_problem{problem="feedback_quiet"} == 1
          and on (job) sum by (job) (increase(bayesd_messages_total[1d])) > 0
        labels: {severity: warning}
        annotations:
          summary: Mail flows, but no user has reported any for a week. Run bayesd doctor.

      - alert: BayesdReportsRefused
        expr: bayesd_problem{problem="reports_refused"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Users' reports to {{ $labels.instance }} are being refused. The dashboard says why.

      - alert: BayesdModelUntrained
        expr: max without (problem) (bayesd_problem{problem="untrained"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The model on {{ $labels.instance }} knows too little to judge mail. Run bayesd status.

  - name: bayesd-store
    rules:
      - alert: BayesdStoreWritesFailing
        expr: bayesd_problem{problem="store_failing"} == 1
        labels: {severity: critical}
        annotations:
          summary: The store on {{ $labels.instance }} cannot be written. Is its disk full or read-only?

      - alert: BayesdDiskFilling
        expr: bayesd_problem{problem="disk_full"} == 1 or ignoring (problem) predict_linear(bayesd_store_free_bytes[6h], 86400) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The store's disk on {{ $labels.instance }} has under 1 GB free, or will be full within a day.

  - name: bayesd-cluster
    rules:
      - alert: BayesdClusterDisconnected
        expr: bayesd_problem{problem="cut_off"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The node {{ $labels.instance }} is cut off from the cluster. Run bayesd status.

      - alert: BayesdClusterLagging
        expr: bayesd_problem{problem="behind"} == 1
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
