groups:
  - name: tenfold
    rules:
      - record: model:tenfold_unknown:ratio1h
        expr: >
          sum by (model) (rate(tenfold_predictions_total{label="unknown"}[1h]))
          / sum by (model) (rate(tenfold_predictions_total[1h]))
      - alert: TenfoldUnknownsRising
        expr: model:tenfold_unknown:ratio1h > model:tenfold_unknown:ratio1h offset 1d + 0.2
        for: 30m
        annotations:
          summary: The share of pictures that {{ $labels.model }} calls unknown is 20 points above yesterday's.
      - alert: TenfoldRefusing
        expr: sum by (reason) (rate(tenfold_refusals_total[5m])) > 0
        for: 10m
        annotations:
          summary: Requests are getting 503 ({{ $labels.reason }}). Add replicas.
      - alert: TenfoldModelFileUnusable
        expr: max by (model) (tenfold_model_file_unusable) > 0
        for: 5m
        annotations:
          summary: The file of {{ $labels.model }} is missing or damaged, and a restart would not find it. See the log.
      - alert: TenfoldNotKeeping
        expr: sum by (model, outcome) (rate(tenfold_feedback_samples_total{outcome!="kept"}[30m])) > 0
        for: 1h
        annotations:
          summary: Pictures for {{ $labels.model }} are not being kept for review ({{ $labels.outcome }}).
