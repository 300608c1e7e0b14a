# Three NATS servers and three nodes. docs/cluster.md has the steps.
name: hookd-cluster

x-nats: &nats
  image: nats:2.15
  restart: unless-stopped
  configs: [nats.conf]
  networks: [nats]

x-node: &node
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  env_file:
    - path: .env # any HOOKD_ variable
      required: false
  environment:
    HOOKD_ADMIN_TOKEN: ${HOOKD_ADMIN_TOKEN:?put it in .env, as docs/cluster.md shows}
    HOOKD_NATS: nats://nats1:4222,nats://nats2:4222,nats://nats3:4222
    HOOKD_NATS_REPLICAS: 3
  depends_on: [nats1, nats2, nats3]
  networks: [default, nats]
  cap_drop: [ALL]

services:
  nats1:
    <<: *nats
    command: --config /nats.conf --name nats1 --cluster_name hookd --cluster nats://0.0.0.0:6222 --routes nats://nats2:6222,nats://nats3:6222
    volumes: [nats1:/data]
  nats2:
    <<: *nats
    command: --config /nats.conf --name nats2 --cluster_name hookd --cluster nats://0.0.0.0:6222 --routes nats://nats1:6222,nats://nats3:6222
    volumes: [nats2:/data]
  nats3:
    <<: *nats
    command: --config /nats.conf --name nats3 --cluster_name hookd --cluster nats://0.0.0.0:6222 --routes nats://nats1:6222,nats://nats2:6222
    volumes: [nats3:/data]

  # These speak plain HTTP: put a TLS proxy in front before opening them to others.
  node1:
    <<: *node
    ports: ["127.0.0.1:8080:8080"]
  node2:
    <<: *node
    ports: ["127.0.0.1:8081:8080"]
  node3:
    <<: *node
    ports: ["127.0.0.1:8082:8080"]

configs:
  nats.conf:
    file: nats.conf

networks:
  nats:
    internal: true # NATS has no password here, so only the nodes may reach it.

volumes:
  nats1:
  nats2:
  nats3:
