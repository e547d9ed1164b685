FROM python:3.13-slim AS build
RUN python -m venv /opt/pinledger
WORKDIR /source
COPY requirements.txt .
RUN /opt/pinledger/bin/pip install --no-cache-dir --requirement requirements.txt
COPY . .
RUN /opt/pinledger/bin/pip install --no-cache-dir --no-deps .

FROM python:3.13-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap nodejs npm \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp pinledger \
    && install --directory --owner pinledger --group pinledger --mode 700 /data /cache /run/sandbox
COPY --from=build /opt/pinledger /opt/pinledger
# Inside a container, the published port decides who can connect.
ENV PATH=/opt/pinledger/bin:$PATH \
    PINLEDGER_BIND_HOST=0.0.0.0 \
    PINLEDGER_DATA_DIR=/data \
    PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /tmp
EXPOSE 8000
CMD ["pinledger", "serve"]
