# Runs each environment of ci/matrix.toml on its runner, and merges the results into one matrix.
# Two repository variables switch on the rest:
#   KERNELGRID_POOLS   labels of the self-hosted runners that exist, such as "cuda gfx942"; or "all"
#   KERNELGRID_PAGES   "true", to publish the default branch's page on GitHub Pages
name: Matrix

on:
  push:
    branches: [main, master]
  pull_request:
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
      is-default-branch: ${{ github.event_name != 'pull_request' && github.ref == format('refs/heads/{0}', github.event.repository.default_branch) }}
    steps:
      # A fork can upload an artifact of any name, from a branch of any name.
      - name: Find the default branch's last matrix
        id: baseline
        env:
          BRANCH: ${{ github.event.repository.default_branch }}
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          curl --fail --silent --show-error --retry 3 --header "Authorization: Bearer $GITHUB_TOKEN" \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/artifacts?name=baseline&per_page=100" |
            jq --raw-output '
              [.artifacts[] | select(.expired | not) | .workflow_run
               | select(.head_branch == env.BRANCH and .head_repository_id == .repository_id) | .id]
              | "run=\(max // "")"' >> "$GITHUB_OUTPUT"
      - if: steps.baseline.outputs.run != ''
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: baseline
          path: ${{ runner.temp }}/plan
          run-id: ${{ steps.baseline.outputs.run }}
          github-token: ${{ github.token }}
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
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
        run: |
          mkdir -p "$RUNNER_TEMP/plan"
          "$RUNNER_TEMP/venv/bin/kernelgrid" plan --pools "$POOLS" > "$RUNNER_TEMP/plan/plan.json"
          baseline="$RUNNER_TEMP/plan/baseline.json" # one that cannot be read is dropped
          if [ -f "$baseline" ]; then
            "$RUNNER_TEMP/venv/bin/kernelgrid" diff "$baseline" "$baseline" || rm "$baseline"
          fi
          echo "jobs=$(cat "$RUNNER_TEMP/plan/plan.json")" >> "$GITHUB_OUTPUT"
      # Every job gets the same copy, so that all shards are split by the same durations.
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: plan
          path: ${{ runner.temp }}/plan
          overwrite: true

  run:
    name: ${{ matrix.name }}
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.jobs) }}
    # A fork writes its own matrix.toml, so its labels count for nothing.
    runs-on: ${{ (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository) && matrix.runs-on || 'ubuntu-latest' }}
    timeout-minutes: 120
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
          uv venv --no-project --python ">=3.11" "$RUNNER_TEMP/venv"
          uv pip install --python "$RUNNER_TEMP/venv" --requirements ci/kernelgrid.txt
      - name: Run the session
        env:
          DEADLINE: 105m # short of the job's timeout, which would leave no time to upload
          SESSION: ${{ matrix.env }}
          KERNELGRID_SHARD: ${{ matrix.shard }}
        run: |
          if [ -f "$RUNNER_TEMP/plan/baseline.json" ]; then
            export KERNELGRID_DURATIONS="$RUNNER_TEMP/plan/baseline.json"
          fi
          exec timeout --kill-after 1m "$DEADLINE" "$RUNNER_TEMP/venv/bin/nox" --session "$SESSION"
      - name: Recover the results of a killed session
        if: failure() || cancelled()
        run: GITHUB_STEP_SUMMARY=/dev/null "$RUNNER_TEMP/venv/bin/kernelgrid" report > /dev/null || true
      # Without a checkout, reports/ would still hold the runner's previous job.
      - if: always() && steps.checkout.outcome == 'success'
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: results-${{ matrix.name }}
          path: reports/*/*.xml
          if-no-files-found: error
          overwrite: true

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
      - name: Merge and judge
        run: |
          options=(--plan "$RUNNER_TEMP/plan/plan.json" --out "$RUNNER_TEMP/matrix")
          if [ -f "$RUNNER_TEMP/plan/baseline.json" ]; then
            options+=(--baseline "$RUNNER_TEMP/plan/baseline.json")
          fi
          "$RUNNER_TEMP/venv/bin/kernelgrid" report "${options[@]}"
      - name: Fail with any job that failed
        if: needs.run.result != 'success'
        run: exit 1
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: matrix
          path: ${{ runner.temp }}/matrix
          overwrite: true
      - if: ${{ !cancelled() && needs.plan.outputs.is-default-branch == 'true' }}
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
