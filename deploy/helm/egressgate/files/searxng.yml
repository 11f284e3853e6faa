# Compose mounts this file too. The secret key comes from SEARXNG_SECRET.
use_default_settings:
  engines:
    keep_only: [google, bing, duckduckgo, brave, yandex]
server:
  limiter: false # it would take the gateway for a bot
  image_proxy: false
search:
  formats: [html, json]
engines:
  - {name: google, disabled: false}
  - {name: bing, disabled: false}
  - {name: duckduckgo, disabled: false}
  - {name: brave, disabled: false}
  - {name: yandex, disabled: false}
