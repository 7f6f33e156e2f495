FROM python:3.13-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY src ./src
RUN python -m venv /opt/memwarden \
 && /opt/memwarden/bin/pip install --no-cache-dir .

FROM python:3.13-slim
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin memwarden \
 && install -d -o 10001 -m 0700 /var/lib/memwarden
COPY --from=build /opt/memwarden /opt/memwarden
ENV PATH=/opt/memwarden/bin:$PATH
USER 10001

# Mount the settings at /etc/memwarden/gateway.toml, with server.listen = "0.0.0.0:8700" and
# state.url = "sqlite:////var/lib/memwarden/memwarden.db".
VOLUME /var/lib/memwarden
EXPOSE 8700
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s CMD ["python", "-c", \
  "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8700, timeout=3); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["memwarden"]
CMD ["serve", "--config", "/etc/memwarden/gateway.toml"]
