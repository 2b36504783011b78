# A GitHub workflow for a repository that has this one as a submodule in tools/internalize.
name: device-symbols
on: [push, pull_request]
permissions:
  contents: read
  security-events: write
jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - run: make
      - uses: ./tools/internalize
        with:
          paths: build/*.so
          sarif-file: internalize.sarif
      - if: ${{ !cancelled() && hashFiles('internalize.sarif') }}
        uses: github/codeql-action/upload-sarif@v3
        with:
          sarif_file: internalize.sarif
