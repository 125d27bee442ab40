# Pushing a tag such as v0.1.0 builds the archives and publishes them as a release of this repository.
# Their names and layout are the ones that `package.metadata.binstall` in Cargo.toml describes.
name: release

on:
  push:
    tags: ["v*"]
  # Builds the archives and publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      matrix:
        include:
          # The oldest runners, so that the binary asks for an old glibc.
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2022 }
    env:
      TARGET: ${{ matrix.target }}
    steps:
      # The embedded hooks and scripts have to keep their line endings.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the package's version
        if: github.ref_type == 'tag'
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Build
        run: |
          rustup toolchain install stable --profile minimal --no-self-update --target "$TARGET"
          cargo +stable build --locked --release --target "$TARGET"
      - name: Run the demo
        run: '"target/$TARGET/release/git-speckit" demo'
      - name: Start an agent through a shim
        run: cargo +stable test --locked --lib shim_test
      - name: Pack
        run: .ci/pack "$TARGET" "target/$TARGET/release" dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*.tar.gz
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          (cd dist && sha256sum -- *.tar.gz >SHA256SUMS)
          awk -v version="${GITHUB_REF_NAME#v}" '/^## / { wanted = $2 == version; next } wanted' CHANGELOG.md >notes.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md dist/*
