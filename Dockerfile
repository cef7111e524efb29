FROM python:3.14-slim-trixie AS build

COPY --from=ghcr.io/astral-sh/uv:0.14.1 /uv /usr/local/bin/uv
ENV UV_PROJECT_ENVIRONMENT=/opt/larkface \
    UV_COMPILE_BYTECODE=1 \
    UV_LINK_MODE=copy \
    UV_NO_CACHE=1 \
    UV_PYTHON_DOWNLOADS=never
WORKDIR /source

COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra postgres --no-install-project

COPY README.md LICENSE ./
COPY models models
COPY app app
RUN uv sync --frozen --no-dev --extra postgres --no-editable \
    && find /opt/larkface/lib -type d -name tests -prune -exec rm -r {} +


FROM python:3.14-slim-trixie

RUN useradd --uid 10001 --no-create-home larkface \
    && install --directory --owner larkface --mode 700 /data
COPY --from=build /opt/larkface /opt/larkface
# The key is not here, only the path of the file that the first start writes it to.
# hadolint ignore=DL3064
ENV PATH=/opt/larkface/bin:$PATH \
    LARKFACE_DATA_DIR=/data \
    LARKFACE_HOST=0.0.0.0 \
    LARKFACE_API_KEY_FILE=/data/api-key \
    NUMBA_CACHE_DIR=/dev/shm/kernels
RUN NUMBA_CACHE_DIR=/opt/larkface/kernels python -m app.warmup \
    && chmod -R a+rX /opt/larkface/kernels

USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.getenv('LARKFACE_PORT', 8000))); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
# Numba reads a cache only where it can also write, and /dev/shm is writable in any container.
ENTRYPOINT ["sh", "-c", "cp -RT /opt/larkface/kernels \"$NUMBA_CACHE_DIR\" && exec larkface \"$@\"", "--"]
CMD ["serve"]
