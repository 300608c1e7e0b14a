# docs/deployment.md has the steps. Each variable comes from the shell, or from .env beside this file.
services:
  hookd:
    build: .
    restart: unless-stopped
    stop_grace_period: 30s
    ports:
      - "127.0.0.1:8080:8080" # plain HTTP: put a TLS proxy in front before opening it to others
    environment:
      - HOOKD_ADMIN_TOKEN
      - HOOKD_ALLOW
      - HOOKD_ALLOW_NET
      - HOOKD_PUBLIC_URL
      - HOOKD_SOURCE
    volumes:
      - data:/data
    cap_drop: [ALL]

volumes:
  data:
