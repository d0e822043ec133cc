# A whole configuration for Prometheus. To add bayesd to one that you have, copy the job and the rule file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: bayesd
    static_configs:
      - targets: ["127.0.0.1:8825"] # one for each node; a scrape sums all of a node's workers
