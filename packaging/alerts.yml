# Prometheus alert rules for weir. Scrape every host's /metrics under the job name `weir`.
groups:
  - name: weir
    rules:
      - alert: WeirHostDown
        expr: up{job="weir"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "weir at {{ $labels.instance }} does not answer."

      - alert: WeirNoHost
        expr: max by (job) (up{job="weir"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No weir host answers, so nothing is copied or planned."

      # Until a host has loaded its state, it has no series on which another rule could fire.
      - alert: WeirHostWithoutState
        expr: up{job="weir"} == 1 unless on (job, instance) weir_hosts
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "weir at {{ $labels.instance }} cannot load its state, so it copies and monitors nothing. Its log says why."

      - alert: WeirDatastreamUnhealthy
        expr: min by (connector, datastream) (weir_datastream_healthy) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.datastream }} is unhealthy. `weir stream list` says why."

      - alert: WeirTasksRestarting
        expr: sum by (connector) (increase(weir_task_restarts_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "Tasks of {{ $labels.connector }} keep failing. The hosts' logs say why."

      # A task may lose its position before the first scrape, so a series that is born above 0 counts.
      - alert: WeirPositionLost
        expr: >
          count by (connector, datastream) (
            increase(weir_positions_lost_total[1h]) > 0
            or (weir_positions_lost_total > 0 unless last_over_time(weir_positions_lost_total[1h] offset 1h)))
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.datastream }} missed records that left its source. The log has their offsets."

      - alert: WeirLagGrowing
        expr: >
          sum by (connector, datastream) (weir_lag_records) > 100000
          and sum by (connector, datastream) (deriv(weir_lag_records[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.datastream }} has been falling behind for half an hour. Raise its maxTasks."

      - alert: WeirBrokerDown
        expr: max by (datastream) (weir_balancer_broker_down_seconds) > 600
        labels: {severity: critical}
        annotations:
          summary: "A broker or disk with replicas has been down for 10 minutes. The balancer_state of {{ $labels.datastream }} names it and says when it is healed."

      - alert: WeirPartitionsOffline
        expr: max by (datastream) (weir_balancer_offline_partitions) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions have no leader. The balancer_state of {{ $labels.datastream }} names the brokers that are down."

      - alert: WeirBrokersWithoutData
        expr: max by (datastream) (weir_balancer_brokers_without_data) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.datastream }} lacks metrics of some brokers. Its balancer_state names them."

      - alert: WeirClusterPage
        expr: max by (datastream, id, rule) (weir_monitor_finding{level="page"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.datastream }} has found {{ $labels.id }}. The console has its cause and its fix."

      # A slow broker has been so for minutes when it is named.
      - alert: WeirSlowBroker
        expr: max by (datastream, id) (weir_monitor_finding{rule="slow-broker"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.datastream }} has found {{ $labels.id }}. The console has the evidence."

      - alert: WeirClusterWarning
        expr: max by (datastream, id, rule) (weir_monitor_finding{level="warn", rule!="slow-broker"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.datastream }} has found {{ $labels.id }}. The console has its cause and its fix."

      # A monitor that no host runs has no gauges.
      - alert: WeirClusterUnchecked
        expr: >
          count by (datastream) (weir_monitor_check_complete or weir_datastream_healthy{connector="monitor"})
          unless max by (datastream) (weir_monitor_check_complete) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.datastream }} has had no complete check for 10 minutes, so it may miss something to page for."

      - alert: WeirMoveStalled
        expr: max by (datastream) (weir_executor_stalled) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A move of {{ $labels.datastream }} has stalled. `weir apply --status` names it and the cause."

      - alert: WeirPlanAwaitsApproval
        expr: max by (datastream) (weir_executor_awaiting_approval) > 0
        for: 4h
        labels: {severity: info}
        annotations:
          summary: "A plan has waited four hours for approval at {{ $labels.datastream }}."

      # What lasts for hours is renewed in its last third, and what lasts for years weeks ahead.
      - alert: WeirSecretExpiring
        expr: >
          weir_secret_expiry_timestamp_seconds - time() < 14 * 86400
          and weir_secret_expiry_timestamp_seconds - time() < weir_secret_lifetime_seconds / 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.kind }} of {{ $labels.instance }} expires soon. Renew it."

      - alert: WeirSecretNotRenewed
        expr: weir_secret_renewal_failing > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot renew or reload its {{ $labels.kind }}. Its log says why."
