name: verulaw
description: Verify Verus code, repair the proofs that fail, and offer the repairs as a patch.

inputs:
  path:
    description: The directory or file to verify.
    default: .
  since:
    description: Repair only what the changes since this commit can have broken. It must have been fetched.
    default: ""
  budget:
    description: Seconds for all repairs.
    default: "600"
  write:
    description: With `true`, put the proofs into the checked-out files.
    default: "false"
  runner:
    description: Where Verus runs, `auto`, `container` or `local`.
    default: ""
  artifact:
    description: The name of the artifact that holds the patch and the SARIF file. Empty for none.
    default: verulaw

outputs:
  patch:
    description: The path of the patch, which is empty if no proof was found or needed.
    value: ${{ steps.paths.outputs.results }}/verulaw.patch
  sarif:
    description: The path of the SARIF file.
    value: ${{ steps.paths.outputs.results }}/verulaw.sarif

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false

    - id: paths
      name: Install verulaw
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        home="$RUNNER_TEMP/verulaw"
        "$PYTHON" -m venv "$home/venv"
        "$home/venv/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        {
          echo "home=$home"
          echo "results=$(mktemp -d "$home/results.XXXXXX")"
          echo "pinned=$("$home/venv/bin/python" -c 'from verus_runner.releases import PINNED_RELEASE; print(PINNED_RELEASE)')"
        } >> "$GITHUB_OUTPUT"

    - id: verus
      name: Restore Verus
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.paths.outputs.home }}/cache
        key: verulaw-verus-${{ runner.os }}-${{ runner.arch }}-${{ steps.paths.outputs.pinned }}-${{ hashFiles('**/Cargo.lock', '**/verulaw.toml') }}
        restore-keys: verulaw-verus-${{ runner.os }}-${{ runner.arch }}-${{ steps.paths.outputs.pinned }}-

    - id: database
      name: Restore the database
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.paths.outputs.home }}/database
        key: verulaw-database-${{ github.job }}-${{ github.run_id }}-${{ github.run_attempt }}-${{ strategy.job-index }}
        restore-keys: verulaw-database-${{ github.job }}-

    - id: ci
      name: Verify and repair
      shell: bash
      env:
        VERULAW: ${{ steps.paths.outputs.home }}/venv/bin/verulaw
        VERULAW_CACHE: ${{ steps.paths.outputs.home }}/cache
        VERULAW_DB: ${{ steps.paths.outputs.home }}/database/results.db
        RESULTS: ${{ steps.paths.outputs.results }}
        TARGET: ${{ inputs.path }}
        SINCE: ${{ inputs.since }}
        BUDGET: ${{ inputs.budget }}
        WRITE: ${{ inputs.write }}
        BACKEND: ${{ inputs.runner }}
      run: |
        options=("--budget=$BUDGET" "--patch=$RESULTS/verulaw.patch" "--sarif=$RESULTS/verulaw.sarif")
        if [ -n "$SINCE" ]; then options+=("--since=$SINCE"); fi
        if [ -n "$BACKEND" ]; then options+=("--runner=$BACKEND"); fi
        if [ "$WRITE" = true ]; then options+=(--write); fi
        case $TARGET in -*) TARGET=./$TARGET ;; esac
        status=0
        "$VERULAW" ci "$TARGET" "${options[@]}" || status=$?
        echo "status=$status" >> "$GITHUB_OUTPUT"

    # The caches are saved before the job fails, since the next run needs the proofs of a failed one.
    - name: Save Verus
      if: steps.verus.outputs.cache-hit != 'true' && contains(fromJSON('["0", "1"]'), steps.ci.outputs.status)
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.paths.outputs.home }}/cache
        key: ${{ steps.verus.outputs.cache-primary-key }}

    - name: Save the database
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.paths.outputs.home }}/database
        key: ${{ steps.database.outputs.cache-primary-key }}

    - name: Upload the patch
      if: inputs.artifact != '' && steps.ci.outputs.status != '0'
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.paths.outputs.results }}
        if-no-files-found: ignore

    - name: Pass or fail
      shell: bash
      env:
        STATUS: ${{ steps.ci.outputs.status }}
      run: exit "$STATUS"
