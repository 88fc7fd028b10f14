# Runs each environment of ci/matrix.toml on its runner, and merges the results into one matrix.
# Repository variables set the rest:
#   KERNELGRID_POOLS          labels or groups of the runners that you have, such as "cuda gfx942"; or "all"
#   KERNELGRID_MAX_SLOWDOWN   such as "10%", to fail a change that makes a kernel slower by more
#   KERNELGRID_PAGES          "true", to publish the default branch's page on GitHub Pages
#   KERNELGRID_CACHE          "false", to keep compile caches off GitHub's storage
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
      actions: read # for the baseline
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
      has-jobs: ${{ steps.plan.outputs.has-jobs }}
      baseline-run: ${{ steps.baseline.outputs.run }}
      baseline-note: ${{ steps.baseline.outputs.note }}
      baseline-failed: ${{ steps.baseline.outputs.failed != 'false' || steps.download.outcome == 'failure' }}
      is-default-branch: ${{ github.event_name != 'pull_request' && github.ref == format('refs/heads/{0}', github.event.repository.default_branch) }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0 # finding the base needs the commits, but not their files
          filter: blob:none
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - name: Install kernelgrid
        run: |
          uv venv --no-project --python ">=3.11" "$RUNNER_TEMP/venv"
          uv pip install --python "$RUNNER_TEMP/venv" --requirements ci/kernelgrid.txt
      - name: Find the run to compare with
        id: baseline
        continue-on-error: true
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          "$RUNNER_TEMP/venv/bin/kernelgrid" base baseline | tee --append "$GITHUB_OUTPUT"
      - id: download
        if: steps.baseline.outputs.run != ''
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: baseline
          path: ${{ runner.temp }}/plan
          run-id: ${{ steps.baseline.outputs.run }}
          github-token: ${{ github.token }}
      - name: Plan
        id: plan
        env:
          POOLS: ${{ (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository) && vars.KERNELGRID_POOLS || 'none' }}
          CHANGED: ${{ steps.baseline.outputs.changed }}
        run: |
          options=(--pools "$POOLS" --event "$GITHUB_EVENT_NAME")
          while IFS= read -r label; do
            options+=("--label=$label")
          done < <(jq --raw-output '.pull_request.labels[]?.name' "$GITHUB_EVENT_PATH")
          if [ -n "$CHANGED" ]; then
            options+=(--changed "$CHANGED")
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
      actions: read # for the history
    outputs:
      has-page: ${{ steps.page.outcome == 'success' }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0
          filter: blob:none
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
      - name: Find the history
        id: history
        continue-on-error: true
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          "$RUNNER_TEMP/venv/bin/kernelgrid" base history | tee --append "$GITHUB_OUTPUT"
      - id: nearest
        if: steps.history.outputs.run != ''
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: history
          path: ${{ runner.temp }}/earlier/nearest
          run-id: ${{ steps.history.outputs.run }}
          github-token: ${{ github.token }}
      - id: other
        if: steps.history.outputs.other-run != ''
        continue-on-error: true
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: history
          path: ${{ runner.temp }}/earlier/other
          run-id: ${{ steps.history.outputs.other-run }}
          github-token: ${{ github.token }}
      - name: Warn that there is no history
        id: no-history
        if: steps.history.outputs.failed != 'false' || (steps.nearest.outcome == 'failure' && steps.other.outcome != 'success')
        run: |
          message="The default branch's history could not be fetched."
          echo "::warning::$message"
          printf '> %s\n\n' "$message" >> "$GITHUB_STEP_SUMMARY"
      - name: Merge and judge
        env:
          MAX_SLOWDOWN: ${{ vars.KERNELGRID_MAX_SLOWDOWN }}
          NOTE: ${{ needs.plan.outputs.baseline-note }}
          BASELINE_FAILED: ${{ needs.plan.outputs.baseline-failed }}
          BASELINE_RUN: ${{ needs.plan.outputs.baseline-run }}
        run: |
          options=(--plan "$RUNNER_TEMP/plan/plan.json" --out "$RUNNER_TEMP/matrix" --allow-removed)
          if [ -f "$RUNNER_TEMP/plan/baseline.json" ]; then
            options+=(--baseline "$RUNNER_TEMP/plan/baseline.json")
          elif [ "$BASELINE_FAILED" = true ] || [ -n "$BASELINE_RUN" ]; then
            NOTE="The baseline could not be fetched or read, so nothing is compared with it."
            echo "::warning::$NOTE"
          fi
          if [ -d "$RUNNER_TEMP/earlier" ]; then
            options+=(--history "$RUNNER_TEMP/earlier")
          fi
          if [ -n "$MAX_SLOWDOWN" ]; then
            options+=("--max-slowdown=$MAX_SLOWDOWN")
          fi
          printf '> %s\n\n' "$NOTE" | tee --append "$GITHUB_STEP_SUMMARY"
          "$RUNNER_TEMP/venv/bin/kernelgrid" report "${options[@]}"
      - name: Fail with any job that failed
        if: needs.plan.outputs.has-jobs != 'false' && needs.run.result != 'success'
        run: exit 1
      # Also of a cancelled run. But without the old history, the new one would take its place.
      - if: always() && needs.plan.outputs.is-default-branch == 'true' && steps.no-history.outcome == 'skipped'
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: history
          path: ${{ runner.temp }}/matrix/_history
          overwrite: true
      - name: Leave the history out of the page's folder
        if: always()
        run: rm -rf "$RUNNER_TEMP/matrix/_history"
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
