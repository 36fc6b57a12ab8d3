# docker build -t mobility-core .                          for CPUs
# docker build -t mobility-core --build-arg CUDA=true .    for NVIDIA GPUs; the host needs only the driver
# BASE is any Debian or Ubuntu image whose python3 is 3.11 to 3.13 and has venv.
ARG BASE=python:3.12-slim-bookworm
FROM ${BASE}
ARG CUDA=false

RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 mobility \
    && install --directory --owner mobility --group mobility /workspace \
    && python3 -m venv /opt/mobility \
    && /opt/mobility/bin/pip install --no-cache-dir uv==0.14.0
ENV PATH=/opt/mobility/bin:$PATH VIRTUAL_ENV=/opt/mobility UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1

# The dependencies come first, so that a change of code does not install them again.
WORKDIR /opt/source
COPY pyproject.toml requirements.txt requirements-cpu.in requirements-gpu.txt ./
RUN case "$CUDA" in \
        true) set -- --extra gpu --constraints requirements-gpu.txt ;; \
        false) set -- --requirements requirements-cpu.in --overrides requirements-cpu.in ;; \
        *) echo "CUDA must be true or false." >&2; exit 2 ;; \
    esac \
    && uv pip install --requirements pyproject.toml --extra dask --extra s3 --constraints requirements.txt "$@"
COPY . .
RUN uv pip install --no-deps .

# With these two set, it also runs under the id of whoever owns a mounted workspace.
ENV USER=mobility HOME=/tmp
USER 1000:1000
WORKDIR /workspace
EXPOSE 4200 5000
CMD ["mobility", "serve", "--host", "0.0.0.0"]
