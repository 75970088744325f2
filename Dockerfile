# The operator's image, for a container engine. `cargo xtask dist` makes a smaller one without.

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# Static, so that an init container can hand the plugins to any other image.
ENV RUSTFLAGS="-Ctarget-feature=+crt-static -Clink-arg=/source/crates/lanyard/static.c"
RUN cargo install --locked --profile dist --target host-tuple --path crates/lanyard --root /built

FROM debian:bookworm-slim
# ssh refuses to run as a user who has no name.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git openssh-client \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 65532 lanyard \
 && useradd --uid 65532 --gid 65532 --no-log-init --home-dir /nonexistent --shell /usr/sbin/nologin lanyard \
 && for name in kubectl-lanyard kubeconfig-secretreader-plugin secretreader-plugin; do \
      ln -s lanyard "/usr/local/bin/$name"; \
    done
COPY --from=build /built/bin/lanyard /usr/local/bin/lanyard
COPY LICENSE /usr/share/doc/lanyard/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/lanyard"]
