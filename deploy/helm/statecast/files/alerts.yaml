# The one copy of the rules: Compose mounts it, and the chart makes a PrometheusRule of it. Every selector has
# job="statecast" or job="statecast-serve", which the chart replaces.
# docs/runbook.md says what to do about each alert.
groups:
  - name: statecast-service
    rules:
      - alert: StatecastAbsent
        expr: absent(statecast_ready{job="statecast"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker answers, so nothing is being forecast.
          runbook_url: docs/runbook.md#statecastabsent

      - alert: StatecastWorkerDown
        expr: up{job="statecast"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The worker {{ $labels.instance }} does not answer."
          runbook_url: docs/runbook.md#statecastworkerdown

      # By its share of the time, so that a worker that is ready for a moment now and then is not overlooked.
      - alert: StatecastNotReady
        expr: avg_over_time(statecast_ready{job="statecast"}[5m]) < 0.5
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The worker {{ $labels.instance }} is not publishing for all of its partitions."
          runbook_url: docs/runbook.md#statecastnotready

      - alert: StatecastRestarting
        expr: changes(process_start_time_seconds{job="statecast"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "The worker {{ $labels.instance }} restarted {{ $value }} times in 30 minutes."
          runbook_url: docs/runbook.md#statecastrestarting

      # A minute's work and 1,000 offsets, since a busy worker always has some lag and markers leave 1 a partition.
      - alert: StatecastFallingBehind
        expr: |
          statecast_lag_offsets{job="statecast"} > 1000
          and statecast_lag_offsets{job="statecast"} > 60 * rate(statecast_readings_total{job="statecast"}[5m])
          or histogram_quantile(0.5, rate(statecast_latency_seconds_bucket{job="statecast"}[5m])) > 60
          and statecast_lag_offsets{job="statecast"} > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The worker {{ $labels.instance }} is more than a minute behind its input."
          runbook_url: docs/runbook.md#statecastfallingbehind

      - alert: StatecastAborting
        expr: increase(statecast_aborts_total{job="statecast"}[10m]) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Transactions of the worker {{ $labels.instance }} keep failing."
          runbook_url: docs/runbook.md#statecastaborting

      - alert: StatecastRebalancing
        expr: max by (namespace, job) (increase(statecast_rebalances_total{job="statecast"}[10m])) > 5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The group has kept rebalancing for half an hour.
          runbook_url: docs/runbook.md#statecastrebalancing

  - name: statecast-state
    rules:
      - alert: StatecastCheckpointLate
        expr: |
          statecast_checkpoint_age_seconds{job="statecast"}
          > 3 * statecast_checkpoint_interval_seconds{job="statecast"} + 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The states of the worker {{ $labels.instance }} are not being written in time."
          runbook_url: docs/runbook.md#statecastcheckpointlate

      # These two happen while a worker starts, often before its first scrape: so a new counter counts from zero.
      - alert: StatecastInputLost
        expr: |
          increase(statecast_lost_offsets_total{job="statecast"}[30m]) > 0
          or statecast_lost_offsets_total{job="statecast"} > 0
          and time() - process_start_time_seconds{job="statecast"} < 1800
        labels: {severity: critical}
        annotations:
          summary: "Retention removed input that the worker {{ $labels.instance }} still needed."
          runbook_url: docs/runbook.md#statecastinputlost

      - alert: StatecastStateDamaged
        expr: |
          increase(statecast_damaged_records_total{job="statecast"}[30m]) > 0
          or statecast_damaged_records_total{job="statecast"} > 0
          and time() - process_start_time_seconds{job="statecast"} < 1800
        labels: {severity: warning}
        annotations:
          summary: "The worker {{ $labels.instance }} met records in the state topic that it could not read."
          runbook_url: docs/runbook.md#statecaststatedamaged

      - alert: StatecastNearSeriesLimit
        expr: statecast_series{job="statecast"} / statecast_series_limit{job="statecast"} > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The worker {{ $labels.instance }} holds {{ $value | humanizePercentage }} of limits.max_series."
          runbook_url: docs/runbook.md#statecastnearserieslimit

  - name: statecast-input
    rules:
      # Longer than an hour, for sensors that report hourly.
      - alert: StatecastNoReadings
        expr: sum by (namespace, job) (rate(statecast_readings_total{job="statecast"}[30m])) == 0
        for: 90m
        labels: {severity: warning}
        annotations:
          summary: No reading has arrived for two hours.
          runbook_url: docs/runbook.md#statecastnoreadings

      - alert: StatecastDeadLetters
        expr: |
          sum by (namespace, job, reason) (rate(statecast_dead_letters_total{job="statecast"}[1h]))
          > on (namespace, job) group_left ()
          0.01 * sum by (namespace, job) (rate(statecast_readings_total{job="statecast"}[1h]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "There is more than one dead letter to 100 readings, for the reason {{ $labels.reason }}."
          runbook_url: docs/runbook.md#statecastdeadletters

      # A field that an imported model does not take is skipped by design.
      - alert: StatecastReadingsSkipped
        expr: |
          sum by (namespace, job, reason) (rate(statecast_readings_skipped_total{job="statecast", reason!="other_field"}[1h]))
          > on (namespace, job) group_left ()
          0.25 * sum by (namespace, job) (rate(statecast_readings_total{job="statecast"}[1h]))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "More than a quarter of the readings are not applied, for the reason {{ $labels.reason }}."
          runbook_url: docs/runbook.md#statecastreadingsskipped

      - alert: StatecastSeriesSpread
        expr: sum by (namespace, job) (increase(statecast_series_spread_total{job="statecast"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A sensor's readings arrive on more than one partition.
          runbook_url: docs/runbook.md#statecastseriesspread

  - name: statecast-ordering
    rules:
      - alert: StatecastReadingsLate
        expr: |
          sum by (namespace, job) (rate(statecast_ordering_faults_total{job="statecast", reason="late"}[1h]))
          > 0.01 * sum by (namespace, job) (rate(statecast_ordering_readings_total{job="statecast"}[1h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "More than one reading in 100 comes later than input.lateness allows."
          runbook_url: docs/runbook.md#statecastreadingslate

      - alert: StatecastOrderingLimit
        expr: sum by (namespace, job, reason) (increase(statecast_ordering_faults_total{job="statecast", reason!="late"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The ordering stage met a limit: {{ $labels.reason }}."
          runbook_url: docs/runbook.md#statecastorderinglimit

      - alert: StatecastOrderingBehind
        expr: |
          statecast_ordering_lag_offsets{job="statecast"} > 1000
          and statecast_ordering_lag_offsets{job="statecast"} > 60 * rate(statecast_ordering_readings_total{job="statecast"}[5m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The ordering stage, in the worker {{ $labels.instance }}, is more than a minute behind its sources."
          runbook_url: docs/runbook.md#statecastorderingbehind

      - alert: StatecastInputShort
        expr: |
          sum by (namespace, job, model, input) (rate(statecast_forecasts_short_of_input_total{job="statecast"}[1h]))
          > on (namespace, job, model) group_left ()
          0.5 * sum by (namespace, job, model) (rate(statecast_model_forecasts_total{job="statecast"}[1h]))
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Most forecasts of the model {{ $labels.model }} lack {{ $labels.input }} for some of their horizon."
          runbook_url: docs/runbook.md#statecastinputshort

  # Each ratio is taken over the shortest of three windows that holds more than 200 readings: `or` keeps the first that
  # has a value. So a large fleet is judged on its last hours, and a single hourly series on its last two weeks.
  - name: statecast-accuracy
    rules:
      # A trained model that does badly is moved towards the last value, so its error alone would not show it.
      - alert: StatecastModelStale
        expr: |
          (
            (
              sum by (namespace, job, model) (increase(statecast_scaled_error_total{job="statecast"}[6h]))
              / sum by (namespace, job, model) (increase(statecast_last_value_scaled_error_total{job="statecast"}[6h]))
              and sum by (namespace, job, model) (increase(statecast_scored_readings_total{job="statecast"}[6h])) > 200
              or
              sum by (namespace, job, model) (increase(statecast_scaled_error_total{job="statecast"}[2d]))
              / sum by (namespace, job, model) (increase(statecast_last_value_scaled_error_total{job="statecast"}[2d]))
              and sum by (namespace, job, model) (increase(statecast_scored_readings_total{job="statecast"}[2d])) > 200
              or
              sum by (namespace, job, model) (increase(statecast_scaled_error_total{job="statecast"}[14d]))
              / sum by (namespace, job, model) (increase(statecast_last_value_scaled_error_total{job="statecast"}[14d]))
              and sum by (namespace, job, model) (increase(statecast_scored_readings_total{job="statecast"}[14d])) > 200
            ) > 1.1
            or
            (
              sum by (namespace, job, model) (increase(statecast_fallback_total{job="statecast"}[6h]))
              / (sum by (namespace, job, model) (increase(statecast_scored_readings_total{job="statecast"}[6h])) > 200)
              or
              sum by (namespace, job, model) (increase(statecast_fallback_total{job="statecast"}[2d]))
              / (sum by (namespace, job, model) (increase(statecast_scored_readings_total{job="statecast"}[2d])) > 200)
              or
              sum by (namespace, job, model) (increase(statecast_fallback_total{job="statecast"}[14d]))
              / (sum by (namespace, job, model) (increase(statecast_scored_readings_total{job="statecast"}[14d])) > 200)
            ) > 0.5
          )
          and on (namespace, job, model) statecast_worker_info{job="statecast"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The model {{ $labels.model }} forecasts no better than the last value does."
          runbook_url: docs/runbook.md#statecastmodelstale

      - alert: StatecastCoverageLow
        expr: |
          (
            sum by (namespace, job, model) (increase(statecast_band_hits_total{job="statecast"}[6h]))
            / (sum by (namespace, job, model) (increase(statecast_band_readings_total{job="statecast"}[6h])) > 200)
            or
            sum by (namespace, job, model) (increase(statecast_band_hits_total{job="statecast"}[2d]))
            / (sum by (namespace, job, model) (increase(statecast_band_readings_total{job="statecast"}[2d])) > 200)
            or
            sum by (namespace, job, model) (increase(statecast_band_hits_total{job="statecast"}[14d]))
            / (sum by (namespace, job, model) (increase(statecast_band_readings_total{job="statecast"}[14d])) > 200)
          )
          < max by (namespace, job, model) (statecast_band_target_ratio{job="statecast"}) - 0.15
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The band of the model {{ $labels.model }} holds only {{ $value | humanizePercentage }} of the readings."
          runbook_url: docs/runbook.md#statecastcoveragelow

      - alert: StatecastSeriesResets
        expr: sum by (namespace, job) (increase(statecast_series_resets_total{job="statecast"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some forecasts were not finite, and their series were restarted.
          runbook_url: docs/runbook.md#statecastseriesresets

  # Quiet where `serve` is not scraped.
  - name: statecast-serve
    rules:
      # No wait, since a watch does not flap.
      - alert: StatecastWatchFiring
        expr: max by (namespace, job, watch, sensor, field) (statecast_watch_firing{job="statecast-serve"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "The watch {{ $labels.watch }} fires for {{ $labels.field }} of {{ $labels.sensor }}."
          runbook_url: docs/runbook.md#statecastwatchfiring

      - alert: StatecastLimitNear
        expr: |
          min by (namespace, job, watch, sensor, field) (statecast_watch_seconds_to_limit{job="statecast-serve"}) < 900
          and max by (namespace, job, watch, sensor, field) (statecast_watch_firing{job="statecast-serve"}) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.field }} of {{ $labels.sensor }} is within 15 minutes of the limit of {{ $labels.watch }}, or past it."
          runbook_url: docs/runbook.md#statecastlimitnear

      - alert: StatecastWatchIdle
        expr: max by (namespace, job, watch) (statecast_watch_series{job="statecast-serve"}) == 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "The watch {{ $labels.watch }} covers no series."
          runbook_url: docs/runbook.md#statecastwatchidle

      - alert: StatecastServeDown
        expr: |
          max by (namespace, job) (up{job="statecast-serve"}) == 0
          or max by (namespace, job) (statecast_serve_ready{job="statecast-serve"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No replica of serve is ready, so no watch can fire."
          runbook_url: docs/runbook.md#statecastservedown

      - alert: StatecastServeStale
        expr: |
          statecast_serve_connected{job="statecast-serve"} == 0
          or statecast_serve_lag{job="statecast-serve"} > 100000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} shows old forecasts: it is cut off from Kafka, or behind."
          runbook_url: docs/runbook.md#statecastservestale

      - alert: StatecastServePassesOver
        expr: sum by (namespace, job, reason) (increase(statecast_serve_passed_over_total{job="statecast-serve"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Serve passes over messages, for the reason {{ $labels.reason }}."
          runbook_url: docs/runbook.md#statecastservepassesover
