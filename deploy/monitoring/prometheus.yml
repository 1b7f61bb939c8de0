global:
  scrape_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: tidegate
    dns_sd_configs: [{ names: [worker], type: A, port: 9400 }]
  - job_name: triton
    dns_sd_configs: [{ names: [triton], type: A, port: 8002 }]
