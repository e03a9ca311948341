# The full image has the C toolchain, make and perl that librdkafka and OpenSSL need.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin smsluice \
    && install --directory --owner smsluice --mode 0700 /var/lib/smsluice
COPY --from=build /src/target/release/smsluice /usr/local/bin/smsluice

# A number, so that an orchestrator can tell that it is not root.
USER 10001
# Every command reads ./smsluice.toml. Mount yours here, with data_dir = "/var/lib/smsluice".
WORKDIR /etc/smsluice
VOLUME /var/lib/smsluice
EXPOSE 2775 8080 9775
ENTRYPOINT ["smsluice"]
CMD ["run"]
