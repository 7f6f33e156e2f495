# The gateway and its state before a kernel of yours. Beside this file, gateway.toml needs:
#   server.listen = "0.0.0.0:8700"
#   state.url = { env = "MEMWARDEN_STATE_URL" }
#   upstreams.core.url = "http://kernel:8420", with the kernel's own port
services:
  gateway:
    build: ..
    ports: ["127.0.0.1:8700:8700"]
    volumes: ["./gateway.toml:/etc/memwarden/gateway.toml:ro"]
    env_file: gateway.env  # the secrets that gateway.toml names
    environment:
      MEMWARDEN_STATE_URL: postgresql://postgres:${STATE_PASSWORD:?letters and digits}@state/postgres
    networks: [front, kernel, state]
    depends_on:
      state: { condition: service_healthy }
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 35s
    restart: unless-stopped

  # It publishes no port, and shares its network with the gateway alone.
  # On Linux, processes on the host itself can still reach it at its container's address.
  kernel:
    image: ${KERNEL_IMAGE:?the image of your kernel}
    networks: [kernel]
    restart: unless-stopped

  state:
    image: postgres:17
    environment:
      POSTGRES_PASSWORD: ${STATE_PASSWORD:?letters and digits}
    volumes: ["state:/var/lib/postgresql/data"]
    networks: [state]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 5s
    restart: unless-stopped

networks:
  front: {}
  kernel: {}  # not internal, because a kernel calls its model
  state: { internal: true }

volumes:
  state: {}
