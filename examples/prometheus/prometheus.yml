rule_files: [alerts.yml]

scrape_configs:
  - job_name: regraft
    scrape_interval: 30s
    # With API keys, /metrics needs one. The role `predict` is enough.
    # authorization:
    #   credentials_file: regraft-key
    static_configs:
      # List each server, not a balancer in front of them: they count their own requests.
      - targets: ["127.0.0.1:8000"]
