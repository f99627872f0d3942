# Alert rules for smd. Scrape all the members of one cluster as one job, whose name starts with smd.
groups:
  - name: smd-cluster
    rules:
      - alert: SmdNoMaster
        expr: >-
          count by (job) (up{job=~"smd.*"})
          unless count by (job) (smd_role{role="master"} == 1)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No member of {{ $labels.job }} is known to be master.
      - alert: SmdSeveralMasters
        expr: sum by (job) (smd_role{role="master"}) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} members are master, so the fabric is probably split."
      - alert: SmdNoStandbyInSync
        expr: smd_standbys_in_sync == 0 and on (job, instance) smd_role{role="master"} == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No standby is in sync with {{ $labels.instance }}.
          description: A failover now would be slow, or would not happen. See `smctl status`.
      - alert: SmdMemberDown
        expr: up{job=~"smd.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: SmdMemberOutOfSync
        expr: smd_member_in_sync == 0 and on (job, instance) smd_role{role="master"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} is not in sync with the master."
      - alert: SmdFrequentElections
        expr: max by (job) (changes(smd_epoch[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: The master has changed {{ $value }} times in 15 minutes. See `smctl events`.
      - alert: SmdForeignSm
        expr: max by (job) (smd_foreign_sms) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A subnet manager that is not a member runs on the fabric.
  - name: smd-fabric
    rules:
      - alert: SmdNotConverged
        expr: smd_converged == 0 and on (job, instance) smd_role{role="master"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The master cannot finish configuring the fabric. See `smctl status`.
      - alert: SmdSaOverloaded
        expr: rate(smd_sa_dropped_overload_total[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Subnet Administration is dropping requests. See `smctl sa top`.
      - alert: SmdPortProblem
        expr: max by (job, guid, node, port, host, peer, peer_port, kind) (smd_port_problem{severity!="notice"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }}[{{ $labels.port }}]{{ if $labels.peer }} to {{ $labels.peer }}[{{ $labels.peer_port }}]{{ end }}: {{ $labels.kind }}. See `smctl health`."
