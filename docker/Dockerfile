# Verus's official release with its Rust toolchain, for hosts that cannot or should not run their own.
#   docker build -t verulaw-verus docker/
#   VERULAW_IMAGE=verulaw-verus verulaw prove src/lib.rs
# Releases are built on Ubuntu 24.04. For another one, set VERUS, RUST and VSTD from verus_runner/releases.py;
# arm64 needs 0.2026.10.26 or later.
ARG BASE=docker.io/library/ubuntu:24.04
FROM ${BASE}

ARG VERUS=0.2026.10.04.426d8b0
ARG RUST=1.98.1
ARG VSTD=0.0.0-2026-10-04-0306
ARG RELEASES=https://github.com/verus-lang/verus/releases/download/release
ARG RUST_DIST=https://static.rust-lang.org
ARG CRATES=https://static.crates.io/crates
# gcc links counterexamples, build scripts and procedural macros.
ARG PACKAGES="ca-certificates curl gcc libc6-dev unzip xz-utils"

RUN if [ -n "${PACKAGES}" ]; then \
        apt-get update && apt-get install -y --no-install-recommends ${PACKAGES} && rm -rf /var/lib/apt/lists/*; \
    fi

RUN set -eu; mkdir -p /opt/rust /download; cd /download; \
    machine=$(uname -m); \
    case "${machine}" in aarch64) platform=arm64-linux ;; *) platform=x86-linux ;; esac; \
    curl -fsSL -o verus.zip "${RELEASES}/${VERUS}/verus-${VERUS}-${platform}.zip"; \
    unzip -q verus.zip; mv "verus-${platform}" /opt/verus; \
    if [ ! -f /opt/verus/vstd/vstd.rs ]; then \
        curl -fsSL -o vstd.crate "${CRATES}/vstd/vstd-${VSTD}.crate"; \
        mkdir -p /opt/verus/vstd; tar -xzf vstd.crate -C /opt/verus/vstd --strip-components=1 --no-same-owner; \
    fi; \
    for component in rustc rust-std cargo; do \
        archive="${component}-${RUST}-${machine}-unknown-linux-gnu.tar.xz"; \
        curl -fsSL -O "${RUST_DIST}/dist/${archive}" -O "${RUST_DIST}/dist/${archive}.sha256"; \
        sha256sum -c "${archive}.sha256"; \
        tar -xJf "${archive}" -C /opt/rust --strip-components=2 --no-same-owner; \
    done; \
    chmod -R a+rX /opt/verus /opt/rust; rm -rf /download

ENV PATH=/opt/verus:/opt/rust/bin:/usr/local/bin:/usr/bin:/bin LD_LIBRARY_PATH=/opt/rust/lib VERUS_USE_RUSTUP=0
USER 65534:65534
RUN verus --version
