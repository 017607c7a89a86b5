# The Tenfold container, as both Compose set-ups extend it.
services:
  tenfold:
    build: ..
    image: tenfold
    pull_policy: build
    user: ${CONTAINER_USER:-10001} # to write in the folders below, make it their owner
    environment:
      TENFOLD_MODEL: ${TENFOLD_MODEL:-}
      TENFOLD_THRESHOLD: ${TENFOLD_THRESHOLD:-}
      TENFOLD_API_KEY: ${TENFOLD_API_KEY:-}
      TENFOLD_CORS_ORIGINS: ${TENFOLD_CORS_ORIGINS:-}
      # The port is published on 127.0.0.1, so without a key only local names and the service's own are answered.
      TENFOLD_ALLOWED_HOSTS: ${TENFOLD_ALLOWED_HOSTS:-tenfold,nginx}
      TENFOLD_LOG_FORMAT: ${TENFOLD_LOG_FORMAT:-}
      TENFOLD_FEEDBACK: ${TENFOLD_FEEDBACK:-} # /feedback turns it on, and needs the key
      TENFOLD_KEEP: ${TENFOLD_KEEP:-}
      TENFOLD_FEEDBACK_MIB: ${TENFOLD_FEEDBACK_MIB:-}
      HF_HOME: /models/.cache # where `learn` keeps its backbone
    volumes:
      - ../models:/models
      - ../feedback:/feedback
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    mem_limit: 2g
    logging:
      driver: local # rotates; the default driver would fill the disk with request lines
    restart: unless-stopped
