# For `promtool test rules`. Each case has a healthy series beside the faulty one.
rule_files: [../../packaging/alerts.yml]
evaluation_interval: 1m

tests:
  - name: one host goes down, and later the other
    interval: 1m
    input_series:
      - {series: 'up{job="weir", instance="a"}', values: 1 0x20}
      - {series: 'up{job="weir", instance="b"}', values: 1x9 0x10}
      - {series: 'weir_hosts{job="weir", instance="b"}', values: 2x9}
      - {series: 'up{job="other", instance="c"}', values: 0x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="WeirHostDown", instance="a"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing", severity="critical"})
        eval_time: 12m
        exp_samples: [{labels: '{alertname="WeirNoHost"}', value: 1}]

  - name: one host cannot load its state, and another takes a moment
    interval: 1m
    input_series:
      - {series: 'up{job="weir", instance="a"}', values: 1x10}
      - {series: 'up{job="weir", instance="b"}', values: 1x10}
      - {series: 'weir_hosts{job="weir", instance="b"}', values: _ _ 1x8}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m, exp_samples: []}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="WeirHostWithoutState", instance="a"}', value: 1}]

  - name: a datastream is unhealthy on one of two hosts, and another only briefly
    interval: 1m
    input_series:
      - {series: 'weir_datastream_healthy{connector="mirror", datastream="west", instance="a"}', values: 1x20}
      - {series: 'weir_datastream_healthy{connector="mirror", datastream="west", instance="b"}', values: 0x20}
      - {series: 'weir_datastream_healthy{connector="mirror", datastream="east", instance="a"}', values: 0x3 1x17}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m, exp_samples: []}
      - expr: count by (alertname, datastream) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="WeirDatastreamUnhealthy", datastream="west"}', value: 1}]

  - name: tasks restart every minute, or just once
    interval: 1m
    input_series:
      - {series: 'weir_task_restarts_total{connector="mirror"}', values: 0x15 1+1x15}
      - {series: 'weir_task_restarts_total{connector="kafka"}', values: 0x15 1x15}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 17m, exp_samples: []}
      - expr: count by (alertname, connector) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{alertname="WeirTasksRestarting", connector="mirror"}', value: 1}]

  - name: a position is lost while running, or before the first scrape
    interval: 1m
    input_series:
      - {series: 'weir_positions_lost_total{connector="mirror", datastream="later"}', values: 0x99 1x100}
      - {series: 'weir_positions_lost_total{connector="mirror", datastream="born"}', values: 1x200}
      - {series: 'weir_positions_lost_total{connector="mirror", datastream="never"}', values: 0x200}
    promql_expr_test:
      - expr: count by (alertname, datastream) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="WeirPositionLost", datastream="born"}', value: 1}]
      - expr: count by (alertname, datastream) (ALERTS{alertstate="firing"})
        eval_time: 105m
        exp_samples: [{labels: '{alertname="WeirPositionLost", datastream="later"}', value: 1}]
      - {expr: ALERTS, eval_time: 190m, exp_samples: []}

  - name: lag grows, a backlog shrinks, and a small lag grows
    interval: 1m
    input_series:
      - {series: 'weir_lag_records{connector="mirror", datastream="behind"}', values: 200000+5000x60}
      - {series: 'weir_lag_records{connector="mirror", datastream="backlog"}', values: 9000000-5000x60}
      - {series: 'weir_lag_records{connector="mirror", datastream="small"}', values: 0+10x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 25m, exp_samples: []}
      - expr: count by (alertname, datastream) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="WeirLagGrowing", datastream="behind"}', value: 1}]

  - name: a broker dies, or each in turn restarts
    interval: 1m
    input_series:
      - {series: 'weir_balancer_broker_down_seconds{datastream="prod"}', values: 0+60x30}
      - {series: 'weir_balancer_broker_down_seconds{datastream="rolling"}', values: 0+60x7 30+60x7 30+60x7 0x6}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 9m, exp_samples: []}
      - expr: count by (alertname, datastream) (ALERTS{alertstate="firing", severity="critical"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="WeirBrokerDown", datastream="prod"}', value: 1}]

  - name: partitions are offline for good, or for one round
    interval: 1m
    input_series:
      - {series: 'weir_balancer_offline_partitions{datastream="prod"}', values: 3x10}
      - {series: 'weir_balancer_offline_partitions{datastream="moment"}', values: 0 0 3 0x7}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 1m, exp_samples: []}
      - expr: count by (alertname, datastream) (ALERTS{alertstate="firing", severity="critical"})
        eval_time: 2m
        exp_samples: [{labels: '{alertname="WeirPartitionsOffline", datastream="prod"}', value: 1}]

  - name: a broker is silent for good, or for a restart
    interval: 1m
    input_series:
      - {series: 'weir_balancer_brokers_without_data{datastream="prod"}', values: 1x30}
      - {series: 'weir_balancer_brokers_without_data{datastream="rolling"}', values: 1x5 0x25}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 10m, exp_samples: []}
      - expr: count by (alertname, datastream) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="WeirBrokersWithoutData", datastream="prod"}', value: 1}]

  - name: findings last, or pass with a restart
    interval: 1m
    input_series:
      - {series: 'weir_monitor_finding{datastream="prod", id="disk-failed:1", rule="disk-failed", level="page"}', values: 1x20}
      - {series: 'weir_monitor_finding{datastream="prod", id="slow-broker:2", rule="slow-broker", level="warn"}', values: _x4 1x16}
      - {series: 'weir_monitor_finding{datastream="prod", id="few-replicas", rule="few-replicas", level="warn"}', values: 1x20}
      - {series: 'weir_monitor_finding{datastream="prod", id="broker-down:3", rule="broker-down", level="warn"}', values: 1x8 stale}
      - {series: 'weir_monitor_finding{datastream="prod", id="not-preferred", rule="not-preferred", level="note"}', values: 1x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 0m, exp_samples: []}
      - expr: count by (alertname, id) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="WeirClusterPage", id="disk-failed:1"}', value: 1}
          - {labels: '{alertname="WeirSlowBroker", id="slow-broker:2"}', value: 1}
      - expr: count by (alertname, id) (ALERTS{alertstate="firing", severity="warning"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WeirClusterWarning", id="few-replicas"}', value: 1}
          - {labels: '{alertname="WeirSlowBroker", id="slow-broker:2"}', value: 1}

  - name: a monitor lacks facts, does not run, or runs on one of two hosts
    interval: 1m
    input_series:
      - {series: 'weir_monitor_check_complete{datastream="lacking"}', values: 0x15}
      - {series: 'weir_datastream_healthy{connector="monitor", datastream="paused"}', values: 1x15}
      - {series: 'weir_monitor_check_complete{datastream="sound", instance="a"}', values: 0 1x14}
      - {series: 'weir_datastream_healthy{connector="monitor", datastream="sound", instance="b"}', values: 1x15}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 9m, exp_samples: []}
      - expr: count by (alertname, datastream) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="WeirClusterUnchecked", datastream="lacking"}', value: 1}
          - {labels: '{alertname="WeirClusterUnchecked", datastream="paused"}', value: 1}

  - name: a move stalls for good, or for a moment
    interval: 1m
    input_series:
      - {series: 'weir_executor_stalled{datastream="prod"}', values: 1x10}
      - {series: 'weir_executor_stalled{datastream="moment"}', values: 1x2 0x8}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m, exp_samples: []}
      - expr: count by (alertname, datastream) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="WeirMoveStalled", datastream="prod"}', value: 1}]

  - name: a plan is forgotten, or approved after an hour
    interval: 1m
    input_series:
      - {series: 'weir_executor_awaiting_approval{datastream="prod"}', values: 1x300}
      - {series: 'weir_executor_awaiting_approval{datastream="approved"}', values: 1x60 0x240}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 230m, exp_samples: []}
      - expr: count by (alertname, datastream) (ALERTS{alertstate="firing"})
        eval_time: 250m
        exp_samples: [{labels: '{alertname="WeirPlanAwaitsApproval", datastream="prod"}', value: 1}]

  - name: a certificate of a year has 13 days left, while one of a day and one of ten years have time
    interval: 1m
    input_series:
      - {series: 'weir_secret_expiry_timestamp_seconds{kind="https_certificate"}', values: 1123200x20}
      - {series: 'weir_secret_lifetime_seconds{kind="https_certificate"}', values: 31536000x20}
      - {series: 'weir_secret_expiry_timestamp_seconds{kind="client_certificate"}', values: 40000x20}
      - {series: 'weir_secret_lifetime_seconds{kind="client_certificate"}', values: 86400x20}
      - {series: 'weir_secret_expiry_timestamp_seconds{kind="trusted_certificate"}', values: 3000000x20}
      - {series: 'weir_secret_lifetime_seconds{kind="trusted_certificate"}', values: 315360000x20}
    promql_expr_test:
      - expr: count by (alertname, kind) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="WeirSecretExpiring", kind="https_certificate"}', value: 1}]

  - name: a token server stays away, and a KDC comes back
    interval: 1m
    input_series:
      - {series: 'weir_secret_renewal_failing{kind="token"}', values: 1x20}
      - {series: 'weir_secret_renewal_failing{kind="ticket"}', values: 1x3 0x17}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m, exp_samples: []}
      - expr: count by (alertname, kind) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="WeirSecretNotRenewed", kind="token"}', value: 1}]
