name: dryworld
description: Run an agent under seeded faults, and fail the job unless everything held

inputs:
  args:
    description: What follows `dryworld`. It is split as a shell would, and nothing in it is expanded.
    default: run
  source:
    description: >-
      Where pip finds dryworld: the path or URL of a wheel, or a git+ URL. By default it is built from
      this action's own source, which needs Rust.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .
  html:
    description: Where to write the HTML report of the command's store, whatever the verdict. Empty for none.
    default: ""

outputs:
  exit-code:
    description: 0 everything held; 1 something was violated; 2 bad usage or input; 3 could not judge.
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    - name: Install dryworld
      id: install
      shell: bash
      env:
        SOURCE: ${{ inputs.source }}
      # Only the command is put on the PATH, so `python3` stays the job's own.
      run: |
        home=$(mktemp -d "$RUNNER_TEMP/dryworld.XXXXXX")
        python3 -m venv "$home/venv"
        "$home/venv/bin/pip" install --quiet -- "${SOURCE:-$GITHUB_ACTION_PATH}"
        mkdir "$home/bin"
        cp "$home/venv/bin/dryworld" "$home/bin/"
        echo "$home/bin" >>"$GITHUB_PATH"

    - name: Run dryworld
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        DRYWORLD_ARGS: ${{ inputs.args }}
      run: |
        code=0
        python3 -I -c '
        import os, shlex, sys
        try:
            os.execvp("dryworld", ["dryworld", *shlex.split(os.environ.pop("DRYWORLD_ARGS"))])
        except (OSError, ValueError) as error:
            print(f"error: cannot run dryworld with these args: {error}", file=sys.stderr)
            sys.exit(2)
        ' || code=$?
        echo "exit-code=$code" >>"$GITHUB_OUTPUT"
        exit "$code"

    - name: Write the report
      if: ${{ !cancelled() && steps.install.outcome == 'success' && inputs.html != '' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        DRYWORLD_ARGS: ${{ inputs.args }}
        HTML: ${{ inputs.html }}
      # It must read the store that the command wrote, or it would show some other command's runs.
      run: |
        python3 -I -c '
        import argparse, os, shlex
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        for flag in ("--out", "--evidence"):
            parser.add_argument(flag)
        places, _ = parser.parse_known_args(shlex.split(os.environ["DRYWORLD_ARGS"]))
        flags = {"html": os.environ["HTML"], **vars(places)}
        os.execvp("dryworld", ["dryworld", "report", *(f"--{k}={v}" for k, v in flags.items() if v)])
        '
