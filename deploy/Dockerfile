# From the top of the checkout: docker build -f deploy/Dockerfile -t egressgate:0.1.0 .
FROM python:3.14-slim-bookworm AS build
WORKDIR /source
COPY requirements.txt ./
RUN python -m venv /opt/egressgate \
    && /opt/egressgate/bin/pip install --no-cache-dir --no-deps --require-hashes -r requirements.txt
COPY LICENSE README.md pyproject.toml ./
COPY gateway gateway
COPY policy policy
RUN /opt/egressgate/bin/pip install --no-cache-dir --no-deps --no-build-isolation .

FROM python:3.14-slim-bookworm
# With no home, a missing audit or master key is an error, and not a key that dies with the container.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 egressgate \
    && useradd --uid 10001 --gid 10001 --home-dir /nonexistent --shell /usr/sbin/nologin egressgate \
    && install -d -o 10001 -g 10001 -m 0700 /var/lib/egressgate
COPY --from=build /opt/egressgate /opt/egressgate
# The data folder is below the volume's root, whose owner and mode a cluster chooses.
ENV PATH=/opt/egressgate/bin:$PATH \
    HOME=/nonexistent \
    EGRESSGATE_SERVER__API=0.0.0.0:8080 \
    EGRESSGATE_SERVER__PROXY=0.0.0.0:8090 \
    EGRESSGATE_SERVER__DATA_DIR=/var/lib/egressgate/data
USER 10001:10001
# Nothing is written outside this and /tmp.
VOLUME /var/lib/egressgate
# The proxy is left out, so that `docker run -P` does not publish it.
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD curl -fsS --noproxy '*' http://127.0.0.1:8080/readyz \
    || curl -fsS --noproxy '*' --insecure https://127.0.0.1:8080/readyz
ENTRYPOINT ["tini", "--", "egressgate"]
CMD ["serve"]
