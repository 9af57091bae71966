# Set the repository variable DRYWORLD_SOURCE to where pip finds dryworld: the path or URL of a wheel,
# or a git+ URL of its source.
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
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install dryworld
        env:
          DRYWORLD_SOURCE: ${{ vars.DRYWORLD_SOURCE }}
        run: python -m pip install -- "${DRYWORLD_SOURCE:?set this repository variable to a wheel or a git+ URL of dryworld}"
      - name: Allow the user namespaces that isolation needs
        run: sudo sysctl -e -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Test the agent
        run: dryworld run --isolate --junit .dryworld/junit.xml
      - name: Write the report
        if: ${{ !cancelled() && hashFiles('.dryworld/runs.sqlite') != '' }}
        run: dryworld report --html .dryworld/report.html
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
