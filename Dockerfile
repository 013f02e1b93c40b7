# The light environment, serving the export that is mounted at /model. See docs/serving.md.
FROM python:3.11-slim AS build
WORKDIR /source
RUN python -m venv /opt/topotext
COPY requirements-light.txt constraints.txt ./
RUN /opt/topotext/bin/pip install --no-cache-dir -r requirements-light.txt
COPY pyproject.toml README.md LICENSE ./
COPY app app
COPY assets assets
COPY engine engine
RUN /opt/topotext/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim
COPY --from=build /opt/topotext /opt/topotext
RUN useradd --create-home topotext
USER topotext
ENV PATH=/opt/topotext/bin:$PATH ORT_DISABLE_TELEMETRY=1
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health', timeout=5)"]
# Off loopback, the server refuses to start without TOPOTEXT_TOKEN or the argument --no-token.
ENTRYPOINT ["topotext", "serve", "/model", "--host", "0.0.0.0"]
