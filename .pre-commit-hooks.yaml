- id: calibrev
  name: calibrev
  description: Scores each staged function. With `args` of `--min-confidence=P`, it stops a commit under P.
  # The installed command, since an environment of the hook's own would compile it again.
  language: system
  entry: sh -c 'git diff --cached --quiet || git diff --cached --no-color --no-ext-diff --src-prefix=a/ --dst-prefix=b/ | calibrev score --diff - "$@"' calibrev
  pass_filenames: false
  verbose: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
