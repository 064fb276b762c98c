# One image for the head and all workers. From the repository's root:
#   docker build -f cluster/Dockerfile -t REGISTRY/rolecast .
# With --build-arg EXTRAS= it leaves torch out, for API teachers alone. On Linux, torch's wheel
# brings CUDA's libraries, so a GPU node needs only the driver and NVIDIA's container toolkit.
FROM python:3.11-slim

# KubeRay's probes call wget, and Triton compiles its launchers with gcc.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev wget \
    && rm -rf /var/lib/apt/lists/*

# Named one by one, so that no job file, output or key of the checkout gets into the image.
WORKDIR /opt/rolecast
COPY pyproject.toml constraints.txt README.md ./
COPY actors actors
COPY cluster/*.py cluster/
COPY engine engine
COPY jobs jobs
COPY schemas schemas
ARG EXTRAS=[local]
RUN pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS}"

RUN useradd --create-home --uid 1000 ray
USER 1000
WORKDIR /home/ray
ENV RAY_USAGE_STATS_ENABLED=0 HF_HUB_DISABLE_TELEMETRY=1
