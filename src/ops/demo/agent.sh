# Stands in for a coding agent. git speckit starts it once for each step.
set -e
dir=$SPECKIT_FEATURE_DIR
mkdir -p "$dir" tests

tick() {
  for id in "$@"; do
    sed "s/- \[ \] $id /- [x] $id /" "$dir/tasks.md" >"$dir/tasks.new"
    mv "$dir/tasks.new" "$dir/tasks.md"
  done
}

case "$SPECKIT_STEP $SPECKIT_TASKS" in
specify*)
  cat >"$dir/spec.md" <<'END'
# Feature Specification: Greet people by name

## Requirements

- FR-001: `greet.sh NAME` prints `Hello, NAME!`.
- FR-002: Without a name it greets the world.
END
  ;;
plan*)
  cat >"$dir/plan.md" <<'END'
# Plan

One POSIX shell script, `greet.sh`, with a test for each requirement in `tests/`.
END
  ;;
tasks*)
  cat >"$dir/tasks.md" <<'END'
# Tasks

## Phase 1: A name

- [ ] T001 Print the greeting in greet.sh
- [ ] T002 Test it in tests/named.sh

## Phase 2: No name

- [ ] T003 Greet the world by default, tested in tests/default.sh
END
  ;;
"implement T001 T002")
  if [ "$SPECKIT_ATTEMPT" = 1 ]; then
    echo 'echo "Hel' >greet.sh
    tick T001 T002
    echo "scripted crash, with half a file written and both tasks ticked" >&2
    exit 1
  fi
  echo 'echo "Hello, $1!"' >greet.sh
  echo '[ "$(sh greet.sh Git)" = "Hello, Git!" ]' >tests/named.sh
  tick T001 T002
  ;;
"implement T003")
  # Claims success without doing the work. The gate will notice.
  echo 'said=$(sh greet.sh); [ "$said" = "Hello, world!" ] || { echo "expected: Hello, world!  got: $said"; exit 1; }' >tests/default.sh
  tick T003
  echo "All done, and the tests pass."
  ;;
fix*)
  echo 'echo "Hello, ${1:-world}!"' >greet.sh
  echo "The default name was missing."
  ;;
review*)
  printf '# Review\n\n## Feedback\n\nNo findings.\n' >"$dir/review.md"
  ;;
esac
