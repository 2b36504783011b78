name: internalize
description: Fail if the host cannot resolve a GPU device symbol in your build.
inputs:
  paths:
    description: Files, folders or globs, one on each line. With none, the settings file's inputs are checked.
    default: ""
  args:
    description: More options for `internalize check`, quoted as in a shell. Nothing in them is expanded.
    default: ""
  sarif-file:
    description: Also write the report here as SARIF, for github/codeql-action/upload-sarif.
    default: ""
  working-directory:
    description: Where to run the check.
    default: .
  python:
    description: A Python of version 3.11 or later.
    default: python3
outputs:
  exit-code:
    description: 0 is clean, 1 is a finding, 2 is a usage error, and 3 means that something could not be checked.
    value: ${{ steps.check.outputs.exit-code }}
runs:
  using: composite
  steps:
    - name: Install internalize
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/internalize"
        "$RUNNER_TEMP/internalize/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Check the device symbols
      id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_SARIF: ${{ inputs.sarif-file }}
      run: |
        shopt -s globstar
        scratch=$(mktemp -d "$RUNNER_TEMP/check.XXXXXX")
        printf '%s\n' "$INPUT_ARGS" > "$scratch/args"
        words=("@$scratch/args" --format github "--also-write=markdown=$scratch/summary.md")
        [[ -z $INPUT_SARIF ]] || words+=("--also-write=sarif=$INPUT_SARIF")
        while read -r path; do
          [[ -n $path ]] || continue
          [[ $path != [-@]* ]] || path=./$path
          # With an empty IFS, the shell only matches the glob. One that matches nothing stays, and fails the check.
          if [[ -e $path ]]; then words+=("$path"); else IFS=; for match in $path; do words+=("$match"); done; unset IFS; fi
        done <<< "${INPUT_PATHS//$'\r'/}"
        code=0
        "$RUNNER_TEMP/internalize/bin/internalize" check "${words[@]}" || code=$?
        [[ ! -f $scratch/summary.md ]] || head -c 1000000 "$scratch/summary.md" >> "$GITHUB_STEP_SUMMARY"
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"
        exit "$code"
