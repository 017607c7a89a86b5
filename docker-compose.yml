services:
  tenfold:
    extends:
      file: deploy/service.yml
      service: tenfold
    ports:
      - 127.0.0.1:8000:8000
