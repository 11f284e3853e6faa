# Each service shares a network with the gateway and with nothing else. See docs/deployment.md.
name: egressgate

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: ["/tmp:mode=1777"]
  pids_limit: 2048
  restart: unless-stopped

x-no-way-out: &no-way-out
  internal: true
  driver_opts:
    # Without it, the host's own services can be reached from an internal network.
    com.docker.network.bridge.gateway_mode_ipv4: isolated
  enable_ipv6: false

services:
  egressgate:
    <<: *confined
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    environment:
      EGRESSGATE_CONFIG: /etc/egressgate/egressgate.toml
      EGRESSGATE_SERVER__API_NAMES: egressgate
      EGRESSGATE_SERVER__DATABASE_URL: postgresql://egressgate@postgres/egressgate
      EGRESSGATE_AUDIT__KEY: env:AUDIT_KEY
      EGRESSGATE_SECRETS__MASTER_KEY: env:MASTER_KEY
      EGRESSGATE_BROWSER__CDP_URL: http://chrome:9222
      EGRESSGATE_BROWSER__PROXY_LISTEN: 0.0.0.0:8092
      EGRESSGATE_BROWSER__PROXY_URL: http://egressgate:8092
      AGENT_KEY: ${AGENT_KEY:?put it in .env}
      AUDIT_KEY: ${AUDIT_KEY:?put it in .env}
      MASTER_KEY: ${MASTER_KEY:?put it in .env}
      PGPASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ./settings:/etc/egressgate:ro
      - journal:/var/lib/egressgate
    networks: [outside, agents, browser, database, search]
    depends_on:
      postgres: {condition: service_healthy}
      chrome: {condition: service_healthy}
      searxng: {condition: service_started}
    stop_grace_period: 30s

  postgres:
    <<: *confined
    image: postgres:15-bookworm
    user: postgres
    environment:
      POSTGRES_USER: egressgate
      POSTGRES_DB: egressgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    tmpfs: ["/tmp:mode=1777", "/var/run/postgresql:mode=1777"]
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens on its Unix socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=egressgate]
      interval: 5s
      start_period: 60s

  searxng:
    <<: *confined
    image: searxng/searxng:2025.12.7-9d3ec9a2a
    user: "977:977"
    environment:
      SEARXNG_SECRET: ${SEARXNG_SECRET:?put it in .env}
    tmpfs: ["/tmp:mode=1777", "/var/cache/searxng:mode=1777"]
    volumes: ["../helm/egressgate/files/searxng.yml:/etc/searxng/settings.yml:ro"]
    networks: [search]

  chrome:
    <<: *confined
    build: ../chrome
    # Its own sandbox needs user namespaces, which Docker's seccomp profile refuses.
    command: [--no-sandbox]
    environment:
      PROXY_HOST: egressgate
    mem_limit: 2g
    networks: [browser]

  # Put your own in its place. To try it: docker compose run --rm agent
  agent:
    <<: *confined
    profiles: [example]
    image: python:3.14-slim-bookworm
    user: "10003:10003"
    restart: "no"
    command:
      - python
      - -c
      - import urllib.request; print(urllib.request.urlopen("https://example.com/").status)
    environment:
      HTTP_PROXY: &proxy http://agent:${AGENT_KEY:?put it in .env}@egressgate:8090
      HTTPS_PROXY: *proxy
      http_proxy: *proxy
      https_proxy: *proxy
      EGRESSGATE_URL: http://egressgate:8080
      EGRESSGATE_API_KEY: ${AGENT_KEY:?put it in .env}
    networks: [agents]
    depends_on:
      egressgate: {condition: service_healthy}

networks:
  outside: {}
  search: {} # SearXNG calls the engines by itself
  agents: *no-way-out
  browser: *no-way-out
  database: *no-way-out

volumes:
  journal: {}
  database: {}
