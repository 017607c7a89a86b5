global:
  scrape_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: tenfold
    # With TENFOLD_API_KEY set, mount a file that holds the key, and add:
    # authorization:
    #   credentials_file: /run/secrets/tenfold_api_key
    dns_sd_configs:
      - { names: [tenfold], type: A, port: 8000 }
