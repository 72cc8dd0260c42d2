name: CI
on: [push, pull_request]
permissions:
  contents: read
env:
  SLICER_DOWNLOAD: https://download.slicer.org/download?stability=release&version=5.12.3
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: .ci/run
        env:
          UQSEG_REQUIRE_SHARED: ""  # the real scans may not be redistributed, so the tests on them are skipped here
      - run: python scripts/run.py oldest-torch

  desktop-linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Install Slicer and a virtual screen
        run: |
          sudo apt-get update
          sudo apt-get install --yes xvfb libgl1-mesa-dri libglu1-mesa libpulse-mainloop-glib0 libnss3 libasound2t64 qt5dxcb-plugin
          mkdir "$RUNNER_TEMP/slicer"
          curl --fail --location "$SLICER_DOWNLOAD&os=linux" | tar -xz --strip-components=1 -C "$RUNNER_TEMP/slicer"
      - run: python scripts/run.py desktop
        env:
          UQSEG_SLICER: ${{ runner.temp }}/slicer/Slicer

  desktop-windows:
    runs-on: windows-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - uses: ssciwr/setup-mesa-dist-win@v3  # the runner has no OpenGL of its own
      - name: Install Slicer
        run: |
          Set-DisplayResolution -Width 1920 -Height 1080 -Force
          curl.exe --fail --location --output "$env:RUNNER_TEMP\setup.exe" "${env:SLICER_DOWNLOAD}&os=win"
          Start-Process -Wait "$env:RUNNER_TEMP\setup.exe" -ArgumentList "/S", "/D=$env:RUNNER_TEMP\slicer"
        shell: powershell
      - run: python scripts/run.py desktop
        env:
          UQSEG_SLICER: ${{ runner.temp }}\slicer\Slicer.exe
