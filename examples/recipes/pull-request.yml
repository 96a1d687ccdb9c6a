# Scores each function that a pull request changes. Copy it to .github/workflows/, and set the repository's variable
# CALIBREV_PACKAGE to what pip should install: the address of a wheel, or git+ and that of calibrev's repository.
name: calibrev
on: pull_request
permissions:
  contents: read
jobs:
  score:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/pip
          key: calibrev-${{ vars.CALIBREV_PACKAGE }}
      - run: pip install "$PACKAGE"
        env:
          PACKAGE: ${{ vars.CALIBREV_PACKAGE }}
      - name: Score the change
        shell: bash
        # The checkout is the merge, whose first parent is the base. Add --min-confidence P to fail the check under P.
        run: |
          git diff HEAD^ HEAD | calibrev score --diff - --summary "$RUNNER_TEMP/review.md" || status=$?
          cat "$RUNNER_TEMP/review.md" >> "$GITHUB_STEP_SUMMARY"
          exit "${status:-0}"
        env:
          # In a variable, the title stays text.
          CALIBREV_INSTRUCTION: ${{ github.event.pull_request.title }}
