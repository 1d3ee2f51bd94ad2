# For each alert, samples a minute apart in promtool's notation, at the end of which it fires or stays quiet.
# Under `hourly` they are an hour apart. test_alerts.py adds the label job, and instance="a".

StatecastAbsent:
  fires:
    - {statecast_ready: 1x10 _x20}
  quiet:
    - {statecast_ready: 1x10 _x7 1x3}
    - {statecast_ready: 0x30}

StatecastWorkerDown:
  fires:
    - {up: 1x5 0x6}
  quiet:
    - {up: 1x5 0x2}

StatecastNotReady:
  fires:
    - {statecast_ready: 1x5 0x15}
    - {statecast_ready: 0x4 1 0x4 1 0x4 1 0x4 1}
  quiet:
    - {statecast_ready: 1x10 0x5}
    - {statecast_ready: 1x4 0 1x4 0 1x4 0 1x4 0}

StatecastRestarting:
  fires:
    - {process_start_time_seconds: 1x4 300x4 600x4 900x4}
  quiet:
    - {process_start_time_seconds: 1x9 600x9}

StatecastFallingBehind:
  fires:
    - {statecast_lag_offsets: 70000x20, statecast_readings_total: 0+60000x20}
    - {statecast_lag_offsets: 5000x20, statecast_readings_total: 0x20}
    # Many readings in each message.
    - statecast_lag_offsets: 5000x20
      statecast_readings_total: 0+60000x20
      statecast_latency_seconds_bucket{le="60"}: 0x20
      statecast_latency_seconds_bucket{le="300"}: 0+600x20
      statecast_latency_seconds_bucket{le="+Inf"}: 0+600x20
  quiet:
    - {statecast_lag_offsets: 5000x20, statecast_readings_total: 0+600000x20}
    # Transaction markers on an idle topic.
    - {statecast_lag_offsets: 64x20, statecast_readings_total: 0x20}
    # Records that were old when they were sent.
    - statecast_lag_offsets: 3x20
      statecast_readings_total: 0+600x20
      statecast_latency_seconds_bucket{le="60"}: 0x20
      statecast_latency_seconds_bucket{le="300"}: 0+600x20
      statecast_latency_seconds_bucket{le="+Inf"}: 0+600x20

StatecastAborting:
  fires:
    - {statecast_aborts_total: 0+1x25}
  quiet:
    - {statecast_aborts_total: 0x9 3x14}

StatecastRebalancing:
  fires:
    - {statecast_rebalances_total: 0+1x45}
  quiet:
    # A rolling update.
    - {statecast_rebalances_total: 0x30 0+2x15}

StatecastCheckpointLate:
  fires:
    - {statecast_checkpoint_age_seconds: 0+60x12, statecast_checkpoint_interval_seconds: 60x12}
  quiet:
    - {statecast_checkpoint_age_seconds: 0+60x12, statecast_checkpoint_interval_seconds: 900x12}

StatecastInputLost:
  fires:
    - {statecast_lost_offsets_total: 0x50 9x9, process_start_time_seconds: 0x60}
    # Before the first scrape.
    - {statecast_lost_offsets_total: 9x5, process_start_time_seconds: 0x5}
  quiet:
    - {statecast_lost_offsets_total: 0x5, process_start_time_seconds: 0x5}
    - {statecast_lost_offsets_total: 9x60, process_start_time_seconds: 0x60}

StatecastStateDamaged:
  fires:
    - {statecast_damaged_records_total: 0x50 1x9, process_start_time_seconds: 0x60}
    - {statecast_damaged_records_total: 1x5, process_start_time_seconds: 0x5}
  quiet:
    - {statecast_damaged_records_total: 0x5, process_start_time_seconds: 0x5}
    - {statecast_damaged_records_total: 1x60, process_start_time_seconds: 0x60}

StatecastNearSeriesLimit:
  fires:
    - {statecast_series: 950x10, statecast_series_limit: 1000x10}
  quiet:
    - {statecast_series: 850x10, statecast_series_limit: 1000x10}

StatecastNoReadings:
  fires:
    - {statecast_readings_total: 0+10x10 100x125}
  quiet:
    - {statecast_readings_total: 0x59 8x59 16x59}
    # A worker beyond the partition count.
    - {statecast_readings_total: 0x135, 'statecast_readings_total{instance="b"}': 0+10x135}

StatecastDeadLetters:
  fires:
    - {'statecast_dead_letters_total{reason="too_large"}': 0+2x20, statecast_readings_total: 0+100x20}
    # The wrong input.format.
    - {'statecast_dead_letters_total{reason="too_large"}': 0+2x20, statecast_readings_total: 0x20}
  quiet:
    - {'statecast_dead_letters_total{reason="too_large"}': 0+2x20, statecast_readings_total: 0+1000x20}
    - {'statecast_dead_letters_total{reason="too_large"}': 0x20, statecast_readings_total: 0x20}

StatecastReadingsSkipped:
  fires:
    - {'statecast_readings_skipped_total{reason="earlier"}': 0+30x40, statecast_readings_total: 0+100x40}
  quiet:
    - {'statecast_readings_skipped_total{reason="earlier"}': 0+5x40, statecast_readings_total: 0+100x40}
    - {'statecast_readings_skipped_total{reason="other_field"}': 0+50x40, statecast_readings_total: 0+100x40}

StatecastSeriesSpread:
  fires:
    - {statecast_series_spread_total: 0x5 1x5}
  quiet:
    - {statecast_series_spread_total: 0x5 1x70}

StatecastReadingsLate:
  fires:
    - {'statecast_ordering_faults_total{reason="late"}': 0+2x30, statecast_ordering_readings_total: 0+100x30}
  quiet:
    - {'statecast_ordering_faults_total{reason="late"}': 0+2x30, statecast_ordering_readings_total: 0+1000x30}
    - {'statecast_ordering_faults_total{reason="late"}': 0x30, statecast_ordering_readings_total: 0x30}

StatecastOrderingLimit:
  fires:
    - {'statecast_ordering_faults_total{reason="crowded"}': 0x5 1x5}
  quiet:
    - {'statecast_ordering_faults_total{reason="crowded"}': 0x5 1x70}
    - {'statecast_ordering_faults_total{reason="late"}': 0x5 1x5}

StatecastOrderingBehind:
  fires:
    - {statecast_ordering_lag_offsets: 70000x20, statecast_ordering_readings_total: 0+60000x20}
  quiet:
    - {statecast_ordering_lag_offsets: 5000x20, statecast_ordering_readings_total: 0+600000x20}
    - {statecast_ordering_lag_offsets: 64x20, statecast_ordering_readings_total: 0x20}

StatecastInputShort:
  fires:
    - statecast_forecasts_short_of_input_total{model="m", input="temp"}: 0+90x70
      statecast_model_forecasts_total{model="m"}: 0+100x70
      statecast_model_forecasts_total{model="other"}: 0+9000x70
  quiet:
    - statecast_forecasts_short_of_input_total{model="m", input="temp"}: 0+20x70
      statecast_model_forecasts_total{model="m"}: 0+100x70

StatecastModelStale:
  fires:
    - &worse
      statecast_worker_info{model="m"}: 1x60
      statecast_scored_readings_total{model="m"}: 0+100x60
      statecast_scaled_error_total{model="m"}: 0+130x60
      statecast_last_value_scaled_error_total{model="m"}: 0+100x60
      statecast_fallback_total{model="m"}: 0x60
    - <<: *worse
      statecast_scaled_error_total{model="m"}: 0+100x60
      statecast_fallback_total{model="m"}: 0+80x60
  quiet:
    - <<: *worse
      statecast_scaled_error_total{model="m"}: 0+60x60
      statecast_fallback_total{model="m"}: 0+5x60
    # Too few readings to tell.
    - <<: *worse
      statecast_scored_readings_total{model="m"}: 0+2x60
    # It has been replaced.
    - <<: *worse
      statecast_worker_info{model="m"}: 1x50 _x10
  hourly:
    fires:
      # One hourly series.
      - &one
        statecast_worker_info{model="m"}: 1x210
        statecast_scored_readings_total{model="m"}: 0+1x210
        statecast_scaled_error_total{model="m"}: 0+1.3x210
        statecast_last_value_scaled_error_total{model="m"}: 0+1x210
        statecast_fallback_total{model="m"}: 0x210
      - <<: *one
        statecast_scaled_error_total{model="m"}: 0+1x210
        statecast_fallback_total{model="m"}: 0+0.8x210
      # Eight, which a good week does not excuse for two bad days.
      - <<: *one
        statecast_scored_readings_total{model="m"}: 0+8x210
        statecast_scaled_error_total{model="m"}: 0+4x160 650+10x49
        statecast_last_value_scaled_error_total{model="m"}: 0+8x210
    quiet:
      - <<: *one
        statecast_scaled_error_total{model="m"}: 0+0.7x210
      # Too few readings to tell.
      - <<: *one
        statecast_scored_readings_total{model="m"}: 0+0.5x210
      # A large fleet is not blamed for last week.
      - <<: *one
        statecast_scored_readings_total{model="m"}: 0+100x210
        statecast_scaled_error_total{model="m"}: 0+200x200 40060+60x9
        statecast_last_value_scaled_error_total{model="m"}: 0+100x210
        statecast_fallback_total{model="m"}: 0+90x200 18000x9

StatecastCoverageLow:
  fires:
    - &narrow
      statecast_band_target_ratio{model="m"}: 0.8x60
      statecast_band_readings_total{model="m"}: 0+100x60
      statecast_band_hits_total{model="m"}: 0+55x60
  quiet:
    - <<: *narrow
      statecast_band_hits_total{model="m"}: 0+76x60
    # A point model.
    - statecast_band_target_ratio{model="m"}: 0x60
      statecast_band_readings_total{model="m"}: 0x60
      statecast_band_hits_total{model="m"}: 0x60
  hourly:
    fires:
      # One hourly series.
      - &lone
        statecast_band_target_ratio{model="m"}: 0.8x210
        statecast_band_readings_total{model="m"}: 0+1x210
        statecast_band_hits_total{model="m"}: 0+0.5x210
      # Eight, for two days.
      - <<: *lone
        statecast_band_readings_total{model="m"}: 0+8x210
        statecast_band_hits_total{model="m"}: 0+7x160 1124+4x49
    quiet:
      - <<: *lone
        statecast_band_hits_total{model="m"}: 0+0.8x210
      # A large fleet is not blamed for last week.
      - <<: *lone
        statecast_band_readings_total{model="m"}: 0+100x210
        statecast_band_hits_total{model="m"}: 0+40x200 8080+80x9

StatecastSeriesResets:
  fires:
    - {statecast_series_resets_total: 0x5 1x5}
  quiet:
    - {statecast_series_resets_total: 0x5 1x70}

StatecastWatchFiring:
  fires:
    # Once, although two replicas say so.
    - statecast_watch_firing{watch="w", sensor="s", field="f"}: 0x3 1
      statecast_watch_firing{instance="b", watch="w", sensor="s", field="f"}: 0x3 1
  quiet:
    - statecast_watch_firing{watch="w", sensor="s", field="f"}: 1x3 0

StatecastLimitNear:
  fires:
    - {statecast_watch_firing: 1x3, statecast_watch_seconds_to_limit: 1000-60x3}
  quiet:
    - {statecast_watch_firing: 1x3, statecast_watch_seconds_to_limit: 7200-60x3}
    # Further ahead than the watch's `within`.
    - {statecast_watch_firing: 0x3, statecast_watch_seconds_to_limit: 1000-60x3}

StatecastWatchIdle:
  fires:
    - {'statecast_watch_series{watch="w"}': 0x125}
  quiet:
    - {'statecast_watch_series{watch="w"}': 0x100 3x25}

StatecastServeDown:
  fires:
    - {'up{job="statecast-serve"}': 1x2 0x12}
    - {'up{job="statecast-serve"}': 1x12, statecast_serve_ready: 0x12}
  quiet:
    - {'up{job="statecast-serve"}': 0x14, 'up{job="statecast-serve", instance="b"}': 1x14}
    - {up: 0x14}

StatecastServeStale:
  fires:
    - {statecast_serve_connected: 1x2 0x12}
    - {statecast_serve_connected: 1x12, statecast_serve_lag: 500000x12}
  quiet:
    - {statecast_serve_connected: 1x9 0x3, statecast_serve_lag: 2000x12}

StatecastServePassesOver:
  fires:
    - {'statecast_serve_passed_over_total{reason="series_limit"}': 0x5 1x5}
  quiet:
    - {'statecast_serve_passed_over_total{reason="series_limit"}': 0x5 1x70}
