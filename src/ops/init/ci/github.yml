# Workers for git speckit. Each claims a ready feature, builds it and lands it, until none is left.
name: speckit

on:
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write
  actions: {actions}
  checks: read
  statuses: read

jobs:
  worker:
    runs-on: ubuntu-latest
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        worker: [1, 2, 3]
    steps:
      - uses: actions/checkout@v5
        with:
          # What the built-in token pushes starts no other workflow. Set SPECKIT_TOKEN if checks must run.
          token: ${{ secrets.SPECKIT_TOKEN || github.token }}
      # Install what the project's gates need here too.
      - name: Install
        run: |
          {install}
      - name: Work
        env:
          GH_TOKEN: ${{ secrets.SPECKIT_TOKEN || github.token }}
          {secret}: ${{ secrets.{secret} }}
        run: |
          {configure}
          git speckit sync
          git speckit run --all --land {land} --max-time 5h
