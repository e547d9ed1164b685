# Example Prometheus alerts for Pinledger. See monitoring.md.
# Every web process reports the same figures, so each rule takes the max over a job's instances.
groups:
  - name: pinledger
    rules:
      - alert: PinledgerDown
        expr: max(up{job="pinledger"}) == 0 or absent(up{job="pinledger"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No web process answers a scrape.
          description: The web processes or the database are down, or the token is wrong. Run `pinledger doctor`.

      - alert: PinledgerNoWorker
        expr: max by (job) (pinledger_unready{reason="no_worker"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Nothing is being checked, so a changed server stays in the catalog.
          description: A worker, `beat` or Redis has stopped. Run `pinledger doctor`.

      - alert: PinledgerChecksLate
        expr: max by (job) (pinledger_unready{reason="late"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Checks are falling behind.
          description: Read the workers' logs, or add a worker.

      - alert: PinledgerCutOff
        expr: max by (job) (pinledger_unready{reason="cut_off"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Nearly every server is out of reach.
          description: Run `pinledger doctor` beside a worker, to test its outbound path.

      - alert: PinledgerRestoreUnconfirmed
        expr: max by (job) (pinledger_unready{reason="restore_unconfirmed"}) == 1
        labels: {severity: critical}
        annotations:
          summary: No catalog is served until an admin confirms the restore.
          description: Review what changed since the backup, then run `pinledger restore --confirm`.

      - alert: PinledgerCatalogExpiring
        expr: max by (job) (pinledger_catalog_expiry_timestamp_seconds) - time() < 12 * 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The catalog expires in {{ $value | humanizeDuration }}, and gateways will then refuse it.
          description: Workers renew it every hour. Run `pinledger doctor`.

      - alert: PinledgerChecksFailing
        expr: >
          max by (job) (rate(pinledger_check_failures_total[30m]))
          / max by (job) (rate(pinledger_checks_total[30m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of checks fail."
          description: The overview lists the unverified servers.

      - alert: PinledgerDrift
        expr: max by (job) (increase(pinledger_drift_suspensions_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A server changed after its approval, and was suspended.
          description: The review queue shows the change.

      - alert: PinledgerOutboxStuck
        expr: max by (job, channel) (pinledger_outbox_age_seconds) > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.channel }} message has waited for {{ $value | humanizeDuration }}.
          description: "`pinledger doctor` shows the last error."

      - alert: PinledgerGatewayBehind
        expr: max by (job) (pinledger_consumers_behind{kind="gateway"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A gateway hasn't pulled its last change, and may still serve a suspended server.
          description: The Gateways page names it. Revoke its token if it is no longer used.

      - alert: PinledgerReviewWaiting
        expr: max by (job) (pinledger_review_queue_age_seconds) > 7 * 86400
        labels: {severity: info}
        annotations:
          summary: A version has been in the review queue for {{ $value | humanizeDuration }}.
