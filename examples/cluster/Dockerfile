# From the top of a clone: docker build -f examples/cluster/Dockerfile -t regsweep .
# torch's Linux wheels bring their own CUDA libraries, so a GPU node needs only its driver.
FROM python:3.11-slim

# GKE mounts the driver in /usr/local/nvidia. NVIDIA's own container runtime reads the last line.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib:/usr/local/nvidia/lib64
ENV PATH=/usr/local/nvidia/bin:$PATH
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

# KubeRay's health checks call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md /src/
COPY regmodels /src/regmodels
COPY sweeps /src/sweeps
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src

RUN useradd --create-home --uid 1000 ray
USER ray
WORKDIR /home/ray
