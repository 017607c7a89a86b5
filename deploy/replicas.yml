# Replicas behind nginx, each scraped by Prometheus: REPLICAS=3 docker compose -f deploy/replicas.yml up
name: tenfold-replicas

services:
  tenfold:
    extends:
      file: service.yml
      service: tenfold
    deploy:
      replicas: ${REPLICAS:-2}

  nginx:
    image: nginxinc/nginx-unprivileged:1.28-alpine
    depends_on:
      tenfold:
        condition: service_healthy
        restart: true # nginx looks the replicas up as it starts
    ports:
      - 127.0.0.1:8000:8080
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
    read_only: true
    tmpfs:
      - /tmp:size=1g # uploads wait here, in memory, so that another replica can be tried
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

volumes:
  prometheus:
