# An example. Every member exports the cluster's state; their port counters are all the master's.
rule_files: [alerts.yml]
scrape_configs:
  - job_name: smd
    scrape_interval: 15s
    # On a large fabric, leave out the counters of healthy ports:
    # params: {ports: [problems]}
    # With http_certificate:
    # scheme: https
    basic_auth:
      username: prometheus
      password: as-in-http_readers
    static_configs:
      - targets: ["sm1.example.org:9683", "sm2.example.org:9683"]
