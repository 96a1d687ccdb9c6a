# From the repository's root: docker build -f deploy/Dockerfile -t calibrev .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --path . --locked --root /built

FROM debian:bookworm-slim
# pytest is for `run` on Python cases. `serve` executes no code.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates curl python3-pytest \
 && rm -rf /var/lib/apt/lists/* \
 && install --directory --owner 10001 --group 10001 /data
COPY --from=build /built/bin/calibrev /usr/local/bin/
USER 10001:10001
WORKDIR /data
# The model is downloaded here on the first start.
VOLUME /data
ENV HF_HOME=/data/models
EXPOSE 8765
HEALTHCHECK --start-period=20m CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8765/health"]
ENTRYPOINT ["calibrev"]
# Set CALIBREV_API_KEY: a published port can be reached from outside.
CMD ["serve", "--host", "0.0.0.0"]
