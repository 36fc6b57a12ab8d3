# `docker compose up` serves the workspace in MOBILITY_WORKSPACE. See docs/operations.md.
name: mobility

x-workspace: &workspace
  image: mobility-core
  pull_policy: never  # it is built here, and is in no registry
  user: ${MOBILITY_USER:-1000:1000}
  init: true
  restart: unless-stopped
  volumes:
    - type: bind
      source: ${MOBILITY_WORKSPACE:-.}
      target: /workspace

services:
  mobility:  # Prefect's UI, MLflow's UI and the worker
    <<: *workspace
    build:
      context: .
      args:
        CUDA: ${MOBILITY_CUDA:-false}
    command: [mobility, serve, --host, 0.0.0.0]
    ports:  # neither UI asks for a password
      - 127.0.0.1:4200:4200
      - 127.0.0.1:5000:5000
    environment:  # passed on if they are set
      - PREFECT_API_URL
      - PREFECT_API_KEY
      - PREFECT_API_AUTH_STRING
      - MLFLOW_TRACKING_URI
      - MLFLOW_TRACKING_USERNAME
      - MLFLOW_TRACKING_PASSWORD
      - MLFLOW_TRACKING_TOKEN
      - DASK_SCHEDULER_ADDRESS
      - MOBILITY_MEMORY
      - MOBILITY_THREADS
    networks: [default, dask]
    stop_grace_period: 1m
    # gpus: all  # with MOBILITY_CUDA=true

  # DASK_SCHEDULER_ADDRESS=tcp://dask-scheduler:8786 docker compose --profile dask up
  dask-scheduler:
    <<: *workspace
    profiles: [dask]
    command: [dask, scheduler, --port, "8786", --no-dashboard]
    networks: [dask]

  dask-worker:
    <<: *workspace
    profiles: [dask]
    command: [dask, worker, "tcp://dask-scheduler:8786", --nthreads, "1", --no-dashboard]
    environment: [MOBILITY_MEMORY, MOBILITY_THREADS]
    networks: [dask]
    depends_on: [dask-scheduler]
    deploy:
      replicas: ${MOBILITY_WORKERS:-2}

networks:
  dask:
    internal: true  # a scheduler runs whatever it is sent
