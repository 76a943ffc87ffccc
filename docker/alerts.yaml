# Example Prometheus rules. Every API process reports the whole installation, hence max(), never sum(), over instances.
groups:
  - name: turnkeep
    rules:
      - alert: TurnkeepNotScraped
        expr: absent(turnkeep_reachable)
        for: 2m
        labels: { severity: page }
        annotations: { summary: No API process answers /metrics. }
      - alert: TurnkeepServerUnreachable
        expr: min by (server) (turnkeep_reachable) == 0
        for: 1m
        labels: { severity: page }
        annotations: { summary: "An API process cannot reach {{ $labels.server }}." }
      - alert: TurnkeepProcessMissing
        expr: max by (role) (turnkeep_processes) == 0
        for: 1m
        labels: { severity: page }
        annotations: { summary: "No {{ $labels.role }} process is running." }
      - alert: TurnkeepQueueIsOld
        expr: max(turnkeep_oldest_queued_seconds) > 60
        for: 2m
        labels: { severity: page }
        annotations: { summary: Turns wait more than a minute for a worker. }
      - alert: TurnkeepTurnsAreFailing
        expr: >-
          max(sum by (instance) (rate(turnkeep_endings_total{status="failed"}[10m]))
          / sum by (instance) (rate(turnkeep_endings_total[10m]))) > 0.1
        for: 10m
        labels: { severity: page }
        annotations: { summary: More than one turn in ten fails. }
      - alert: TurnkeepProviderErrors
        expr: max by (provider, class) (rate(turnkeep_provider_errors_total[10m])) > 0.5
        for: 10m
        labels: { severity: ticket }
        annotations: { summary: "Calls to {{ $labels.provider }} keep failing as {{ $labels.class }}." }
      - alert: TurnkeepWorkersAreDying
        expr: max(increase(turnkeep_recoveries_total[15m])) > 0
        labels: { severity: ticket }
        annotations: { summary: Turns were recovered from a worker that crashed or froze. }
      - alert: TurnkeepDeliveriesFailed
        expr: max(turnkeep_deliveries{state="failed"}) > 0
        labels: { severity: ticket }
        annotations: { summary: "Notifications failed for good: see `turnkeep deliveries list`." }
