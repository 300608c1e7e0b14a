# docs/deployment.md has the steps.
services:
  hookd:
    build: .
    restart: unless-stopped
    stop_grace_period: 30s
    ports:
      - "127.0.0.1:8080:8080" # plain HTTP: put a TLS proxy in front before opening it to others
    env_file:
      - path: .env # any HOOKD_ variable
        required: false
    volumes:
      - data:/data
    cap_drop: [ALL]

volumes:
  data:
