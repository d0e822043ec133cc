"""One judgement of how the site is doing, for the dashboard, `bayesd doctor` and the Prometheus alerts."""
