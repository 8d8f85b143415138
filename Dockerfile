# Any image with Python 3.11 or later, its venv module, a shell and GNU coreutils.
ARG BASE=python:3.12-slim
ARG TARGETARCH

# Kernels are compiled for a class of CPU, so that they load on other machines than the one that built them.
FROM ${BASE} AS amd64
ARG CPU=x86-64-v3
ENV NUMBA_CPU_NAME=${CPU}

FROM ${BASE} AS arm64
ARG CPU=generic
ENV NUMBA_CPU_NAME=${CPU}

FROM ${TARGETARCH} AS base
ENV NUMBA_CPU_FEATURES="" PATH=/opt/aloof/bin:${PATH}

FROM base AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY service service
RUN --mount=type=cache,target=/root/.cache/pip \
    python3 -m venv /opt/aloof && pip install --quiet . && pip uninstall --quiet --yes pip
# The cache spares a rebuild the compilation while the engine is unchanged. It may hold other versions' kernels too.
RUN --mount=type=cache,id=aloof-kernels-${NUMBA_CPU_NAME},target=/root/.cache/aloof \
    aloof compile && mkdir /opt/aloof/kernels \
    && cp -R "$(python -c 'from aloof.engine.jit import CACHE_FOLDER; print(CACHE_FOLDER)')" /opt/aloof/kernels/
COPY --chmod=755 docker/entrypoint.sh docker/healthcheck.py /opt/aloof/bin/

FROM base
RUN useradd --uid 10001 --user-group --home-dir /tmp --no-create-home aloof && install -d -o aloof -g aloof /data
COPY --from=build /opt/aloof /opt/aloof
ENV ALOOF_HOST=0.0.0.0 ALOOF_PORT=8000 ALOOF_STORE=sqlite:////data/aloof.db NUMBA_CACHE_DIR=/tmp/kernels
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-I", "/opt/aloof/bin/healthcheck.py"]
ENTRYPOINT ["entrypoint.sh"]
CMD ["serve"]
