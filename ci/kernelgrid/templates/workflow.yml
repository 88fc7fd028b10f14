# Runs each environment of ci/matrix.toml on its runner, and merges the results into one matrix.
# Repository variables set the rest:
#   KERNELGRID_POOLS   labels or groups of the runners that you have, such as "cuda gfx942"; or "all"
#   KERNELGRID_PAGES   "true", to publish the default branch's page on GitHub Pages
#   KERNELGRID_CACHE   "false", to keep compile caches off GitHub's storage
name: Matrix

on:
  push:
    branches: [main, master]
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  merge_group:
  schedule:
    - cron: "23 4 * * 1" # SDKs move, even where the code does not
  workflow_dispatch:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  plan:
    name: plan
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      actions: read # for the default branch's last matrix
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
      has-jobs: ${{ steps.plan.outputs.has-jobs }}
      baseline-failed: ${{ steps.baseline.outcome == 'failure' || steps.download.outcome == 'failure' }}
      is-default-branch: ${{ github.event_name != 'pull_request' && github.ref == format('refs/heads/{0}', github.event.repository.default_branch) }}
    steps:
      # A fork can upload an artifact of any name, from a branch of any name.
      - name: Find the default branch's last matrix
        id: baseline
        continue-on-error: true
        env:
          BRANCH: ${{ github.event.repository.default_branch }}
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          curl --fail --silent --show-error --retry 3 --max-time 60 --header "Authorization: Bearer $GITHUB_TOKEN" \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/artifacts?name=baseline&per_page=100" |
            jq --raw-output '
              [.artifacts[] | select(.expired | not) | .workflow_run
               | select(.head_branch == env.BRANCH and .head_repository_id == .repository_id)]
              | max_by(.id) | "run=\(.id // "")", "commit=\(.head_sha // "")"' >> "$GITHUB_OUTPUT"
      - id: download
        if: steps.baseline.outputs.run != ''
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: baseline
          path: ${{ runner.temp }}/plan
          run-id: ${{ steps.baseline.outputs.run }}
          github-token: ${{ github.token }}
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0 # `paths` needs the history, but not its files
          filter: blob:none
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - name: Install kernelgrid
        run: |
          uv venv --no-project --python ">=3.11" "$RUNNER_TEMP/venv"
          uv pip install --python "$RUNNER_TEMP/venv" --requirements ci/kernelgrid.txt
      - name: Plan
        id: plan
        env:
          POOLS: ${{ (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository) && vars.KERNELGRID_POOLS || 'none' }}
          BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
          BASELINE_COMMIT: ${{ steps.baseline.outputs.commit }}
        run: |
          options=(--pools "$POOLS" --event "$GITHUB_EVENT_NAME")
          while IFS= read -r label; do
            options+=("--label=$label")
          done < <(jq --raw-output '.pull_request.labels[]?.name' "$GITHUB_EVENT_PATH")
          # GitHub drops a waiting run for a newer one, so earlier pushes may be untested too.
          if [ "$GITHUB_EVENT_NAME" = push ] && [ -n "$BASELINE_COMMIT" ]; then
            BASE=$(git merge-base "$BASE" "$BASELINE_COMMIT") || BASE=
          fi
          # Without a base, as on a schedule or after a forced push, `paths` leave nothing out.
          if [ -n "$BASE" ] && git merge-base "$BASE" HEAD > /dev/null; then
            options+=(--changed "$BASE")
          fi
          mkdir -p "$RUNNER_TEMP/plan"
          "$RUNNER_TEMP/venv/bin/kernelgrid" plan "${options[@]}" > "$RUNNER_TEMP/plan/plan.json"
          baseline="$RUNNER_TEMP/plan/baseline.json" # one that cannot be read is dropped
          if [ -f "$baseline" ]; then
            "$RUNNER_TEMP/venv/bin/kernelgrid" diff "$baseline" "$baseline" || rm "$baseline"
          fi
          jq --raw-output '"jobs=\({include: .include})", "has-jobs=\(.include != [])"' \
            "$RUNNER_TEMP/plan/plan.json" >> "$GITHUB_OUTPUT"
      # Every job gets the same copy, so that all shards are split by the same durations.
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: plan
          path: ${{ runner.temp }}/plan
          overwrite: true

  run:
    name: ${{ matrix.name }}
    needs: plan
    if: needs.plan.outputs.has-jobs == 'true' # GitHub refuses an empty matrix
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.jobs) }}
    # A fork writes its own matrix.toml, so its labels count for nothing.
    runs-on: ${{ (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository) && matrix.runs-on || 'ubuntu-latest' }}
    container:
      image: ${{ matrix.container.image || '' }} # zizmor: ignore[unpinned-images] it is ci/matrix.toml's
      options: ${{ matrix.container.options || '--init' }} # unused without an image, but never empty
    timeout-minutes: ${{ matrix.job-timeout }}
    continue-on-error: ${{ matrix.optional == true }}
    permissions:
      contents: read
    steps:
      - id: checkout
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: plan
          path: ${{ runner.temp }}/plan
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - name: Install kernelgrid
        run: |
          # An image sets these for its own Python.
          unset UV_SYSTEM_PYTHON UV_CONSTRAINT UV_PYTHON_DOWNLOADS PYTHONPATH
          uv venv --no-project --python ">=3.11" "$RUNNER_TEMP/venv"
          uv pip install --python "$RUNNER_TEMP/venv" --requirements ci/kernelgrid.txt
      # A runner that lasts has them still, in its tool cache. Any other gets them from GitHub.
      - name: Look for compile caches
        id: caches
        env:
          SESSION: ${{ matrix.env }}
        run: |
          top="${KERNELGRID_CACHE_DIR:-$RUNNER_TOOL_CACHE/kernelgrid/$GITHUB_REPOSITORY}/$SESSION"
          echo "folder=$top" >> "$GITHUB_OUTPUT"
          [ -d "$top" ] || echo "are-missing=true" >> "$GITHUB_OUTPUT"
      - if: steps.caches.outputs.are-missing == 'true' && vars.KERNELGRID_CACHE != 'false'
        id: restore
        continue-on-error: true
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ steps.caches.outputs.folder }}
          key: kernelgrid/${{ matrix.name }}/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: kernelgrid/${{ matrix.name }}/
      - name: Run the session
        id: session
        continue-on-error: ${{ matrix.optional == true }}
        env:
          DEADLINE: ${{ matrix.deadline }} # short of the job's timeout, to leave time to upload
          SESSION: ${{ matrix.env }}
          KERNELGRID_SHARD: ${{ matrix.shard }}
          KERNELGRID_NOT_SELECTED: ${{ matrix.not-selected }}
          KERNELGRID_CONTAINER: ${{ matrix.container.image }}
          KERNELGRID_CACHE_DIR: ${{ steps.caches.outputs.folder }}
        run: |
          if [ -f "$RUNNER_TEMP/plan/baseline.json" ]; then
            export KERNELGRID_DURATIONS="$RUNNER_TEMP/plan/baseline.json"
          fi
          exec timeout --kill-after 1m "$DEADLINE" "$RUNNER_TEMP/venv/bin/nox" --session "$SESSION"
      - name: Recover the results of a killed session
        if: always() && steps.session.outcome != 'success'
        run: GITHUB_STEP_SUMMARY=/dev/null "$RUNNER_TEMP/venv/bin/kernelgrid" report > /dev/null || true
      # Without a checkout, reports/ would still hold the runner's previous job.
      - if: always() && steps.checkout.outcome == 'success'
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: results-${{ matrix.name }}
          path: reports/*/*.xml
          if-no-files-found: error
          overwrite: true
      - if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
        continue-on-error: true
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ steps.caches.outputs.folder }}
          key: kernelgrid/${{ matrix.name }}/${{ github.run_id }}-${{ github.run_attempt }}
      # The container's root has made files that the runner's next job could not change.
      - name: Give the files back to the runner
        if: always() && matrix.container.image && runner.environment == 'self-hosted'
        continue-on-error: true
        run: chown -R --reference "$RUNNER_TEMP" "$GITHUB_WORKSPACE" "$RUNNER_TEMP" "$RUNNER_TOOL_CACHE"

  merge:
    name: merge
    needs: [plan, run]
    if: always() # without a plan it fails, since a skipped job counts as a passed check
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
    outputs:
      has-page: ${{ steps.page.outcome == 'success' }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: plan
          path: ${{ runner.temp }}/plan
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: results-*
          merge-multiple: true
          path: reports
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - name: Install kernelgrid
        run: |
          uv venv --no-project --python ">=3.11" "$RUNNER_TEMP/venv"
          uv pip install --python "$RUNNER_TEMP/venv" --requirements ci/kernelgrid.txt
      - name: Warn that there is no baseline
        if: needs.plan.outputs.baseline-failed == 'true'
        run: |
          message="The default branch's last matrix could not be fetched, so nothing is compared with it."
          echo "::warning::$message"
          printf '> %s\n\n' "$message" >> "$GITHUB_STEP_SUMMARY"
      - name: Merge and judge
        run: |
          options=(--plan "$RUNNER_TEMP/plan/plan.json" --out "$RUNNER_TEMP/matrix")
          if [ -f "$RUNNER_TEMP/plan/baseline.json" ]; then
            options+=(--baseline "$RUNNER_TEMP/plan/baseline.json")
          fi
          "$RUNNER_TEMP/venv/bin/kernelgrid" report "${options[@]}"
      - name: Fail with any job that failed
        if: needs.plan.outputs.has-jobs != 'false' && needs.run.result != 'success'
        run: exit 1
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: matrix
          path: ${{ runner.temp }}/matrix
          overwrite: true
      # Without the old baseline, the new one would lack all that did not run this time.
      - if: ${{ !cancelled() && needs.plan.outputs.is-default-branch == 'true' && needs.plan.outputs.baseline-failed != 'true' }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: baseline
          path: ${{ runner.temp }}/matrix/baseline.json
          overwrite: true
      - name: Pack the page
        id: page
        if: ${{ !cancelled() && needs.plan.outputs.is-default-branch == 'true' && vars.KERNELGRID_PAGES == 'true' }}
        run: tar --directory "$RUNNER_TEMP/matrix" --create --file "$RUNNER_TEMP/artifact.tar" .
      - if: ${{ !cancelled() && steps.page.outcome == 'success' }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: github-pages
          path: ${{ runner.temp }}/artifact.tar
          overwrite: true

  pages:
    name: pages
    needs: merge
    if: ${{ !cancelled() && needs.merge.outputs.has-page == 'true' }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      pages: write # to publish
      id-token: write # to prove which run is publishing
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
