# From the repository's root:
#   docker build -f deploy/Dockerfile -t statecast:0.1.0 .
#   docker build -f deploy/Dockerfile -t statecast:0.1.0-gpu --target gpu .
#   docker build -f deploy/Dockerfile -t statecast:0.1.0-slim --target slim .

# constraints.txt holds the versions for this Python.
FROM python:3.11-slim AS base
# The last stages precompile the kernels, with the very Numba that will load them, so building a wheel need not.
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 HATCH_BUILD_NO_HOOKS=1


FROM base AS wheel
WORKDIR /source
COPY pyproject.toml README.md ./
COPY models/statecast_models models/statecast_models
COPY worker/statecast worker/statecast
RUN pip wheel --no-deps --wheel-dir /wheel .


# An empty project stands in for ours, so that a change to the code leaves these gigabytes in the cache.
FROM base AS cpu-packages
WORKDIR /source
COPY pyproject.toml constraints.txt ./
RUN mkdir -p models/statecast_models worker/statecast \
    && touch README.md models/statecast_models/__init__.py worker/statecast/__init__.py \
    && python -m venv /opt/statecast \
    && /opt/statecast/bin/pip install -c constraints.txt ".[avro,librdkafka]"


FROM cpu-packages AS gpu-packages
RUN /opt/statecast/bin/pip install -c constraints.txt ".[gpu]"


# Enough for all but `train`, importing a checkpoint, and a GPU.
FROM base AS slim-packages
WORKDIR /source
COPY pyproject.toml constraints.txt ./
RUN python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
extras = project['optional-dependencies']; wanted = project['dependencies'] + extras['avro'] + extras['librdkafka']; \
print(*(one for one in wanted if not one.startswith(('tensorflow', 'keras'))), sep='\n')" > slim.txt
RUN python -m venv /opt/statecast && /opt/statecast/bin/pip install -c constraints.txt -r slim.txt


FROM base AS runtime
# Keras and CUDA keep their caches in the home folder, and /tmp is all that a read-only root leaves them.
ENV PATH=/opt/statecast/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
# A new named volume at /data takes this owner, so `train` can write to it.
RUN install -d -o 65532 -g 65532 /data
WORKDIR /data
EXPOSE 9464 9465
ENTRYPOINT ["statecast"]
CMD ["run", "--config", "/etc/statecast/statecast.yaml"]


# CUDA comes from TensorFlow's wheels, and only the driver from the host.
FROM runtime AS gpu
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
COPY --from=gpu-packages /opt/statecast /opt/statecast
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install --no-deps --force-reinstall /wheel/*.whl \
    && statecast precompile --for-older-cpus \
    && printf '%s\n' /opt/statecast/lib/python*/site-packages/nvidia/*/lib > /etc/ld.so.conf.d/cuda.conf \
    && ldconfig
USER 65532:65532


FROM runtime AS slim
COPY --from=slim-packages /opt/statecast /opt/statecast
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install --no-deps --force-reinstall /wheel/*.whl \
    && statecast precompile --for-older-cpus
USER 65532:65532


FROM runtime AS cpu
COPY --from=cpu-packages /opt/statecast /opt/statecast
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install --no-deps --force-reinstall /wheel/*.whl \
    && statecast precompile --for-older-cpus
USER 65532:65532
