# docker build -t egressgate-chrome:0.1.0 deploy/chrome
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates chromium-headless-shell fonts-liberation socat \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10002 chrome \
    && useradd --uid 10002 --gid 10002 --home-dir /tmp --shell /usr/sbin/nologin chrome
COPY --chmod=755 start-chrome /usr/local/bin/start-chrome
USER 10002:10002
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD socat -u /dev/null TCP4:127.0.0.1:9223
ENTRYPOINT ["start-chrome"]
