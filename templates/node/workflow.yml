# dryworld is on no registry, so commit its .tgz files, with the one for linux-x64 among them.
name: dryworld
on: [push, pull_request]
permissions:
  contents: read

jobs:
  dryworld:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      - run: npm ci
      - name: Allow the user namespaces that isolation needs
        run: sudo sysctl -e -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Test the agent
        run: npx --no-install vitest run dryworld.test.mts --reporter=default --reporter=junit --outputFile=.dryworld/junit.xml
      - name: Write the report
        if: ${{ !cancelled() && hashFiles('.dryworld/runs.sqlite') != '' }}
        run: npx --no-install dryworld report --html .dryworld/report.html
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: dryworld
          include-hidden-files: true
          path: |
            .dryworld/report.html
            .dryworld/junit.xml
            .dryworld/failures
            .dryworld/runs.sqlite
