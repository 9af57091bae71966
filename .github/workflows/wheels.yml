# Builds a wheel and the npm packages for each platform, tries them there, and keeps them as artifacts. Nothing is published.
name: wheels
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          rust-toolchain: stable
          args: --release --locked --out dist
      - name: Find the example's bug, mend it, and pass
        run: |
          python -m pip install dist/*.whl
          cd "$(mktemp -d)"
          dryworld init
          code=0
          dryworld run || code=$?
          test "$code" = 1
          sed -i.bak 's/-{attempt}//' example_agent.py
          dryworld run
          dryworld replay
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.target }}
          path: dist/*.whl
          if-no-files-found: error
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      # The wheel's executable was built for an old glibc, and so runs on more machines than one built here.
      - name: Pack the wheel's executable for npm
        working-directory: typescript
        run: |
          npm install
          npm run tarballs -- "$(command -v dryworld)" ../vendor
      - name: Find the Node example's bug, mend it, and pass
        run: |
          python -m pip uninstall --yes dryworld
          mkdir "$RUNNER_TEMP/project"
          cp -R vendor "$RUNNER_TEMP/project/"
          cd "$RUNNER_TEMP/project"
          npm init -y
          npm install --save-dev ./vendor/dryworld-[0-9]*.tgz
          npm install --save-optional ./vendor/dryworld-*-*.tgz
          npx --no-install dryworld init
          npm install
          npm test && exit 1
          mkdir regressions
          cp .dryworld/failures/*.repro regressions/
          sed -i.bak 's/-.{attempt}//' example-agent.mts
          npm test
      - uses: actions/upload-artifact@v7
        with:
          name: npm-${{ matrix.target }}
          path: vendor/*.tgz
          if-no-files-found: error
