# Prometheus alert rules for the metrics of `bloomline list --prometheus`.
# Have cron write them to a file for node_exporter's textfile collector:
#   bloomline list --prometheus > bloomline.tmp; mv bloomline.tmp bloomline.prom
groups:
  - name: bloomline
    rules:
      - alert: BloomlineSetIncomplete
        expr: bloomline_missing_shards > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The set {{ $labels.name }} lacks {{ $value }} of its shards. Rebuild it."
      - alert: BloomlineSetOutgrown
        expr: bloomline_layers > 1 or bloomline_current_error_rate > bloomline_error_rate
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "The set {{ $labels.name }} has outgrown its capacity. Rebuild it with a larger one."
