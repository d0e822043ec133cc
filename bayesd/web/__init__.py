"""The JSON API, the metrics endpoint and the dashboard."""
