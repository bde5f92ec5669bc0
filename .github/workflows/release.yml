name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-22.04, name: linux-x86_64 }
          - { os: macos-14, name: macos-arm64 }
          - { os: windows-2022, name: windows-x86_64 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95

      - name: Build and try the command and the C library
        run: |
          cmake -S bindings/c -B build
          cmake --build build --config Release
          cmake --install build --config Release --prefix eggshade
          cp README.md LICENSE-APACHE LICENSE-MIT eggshade
          eggshade/bin/eggshade opt examples/shaders/lit.wgsl -o native.spv --verify
          mkdir dist
          tar -czf dist/eggshade-${{ matrix.name }}.tar.gz eggshade

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: "1.95"
          manylinux: "2_28"
          args: --release --manifest-path bindings/python/Cargo.toml --target-dir target/wheel --out dist

      - name: Try the wheel
        run: |
          pip install dist/*.whl
          eggshade opt examples/shaders/lit.wgsl -o wheel.spv
          cmp native.spv wheel.spv

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
