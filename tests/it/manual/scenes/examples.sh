# What the commands in the text and the examples in the help need. examples.rs says how this file is read.
#: .
AS_FEATURE=001-notes AS_TASK=T001 AS_COMMAND=run AS_N=2 AS_NUMBER=1 AS_M=M2 AS_HOW=local AS_FIX=resume AS_SHELL=bash
AS_TEXT='Export notes to notes.csv' AS_REASON='Which port?' AS_ANSWER=8080 AS_NOTE=Halfway AS_CMD=true AS_USD=5 AS_TIME=1h
AS_NAME=topic AS_BRANCH=main AS_REV=HEAD AS_REMOTE=origin AS_FILE=report.html AS_LINE=1
AS_REPO=app AS_ID=001-notes
#: --max-iterations
AS_N=10
#: ^new( --land)?$
AROUND='echo "$AS_TEXT" | eval "$COMMAND"'
#: --milestone
mkdir docs
printf '## M2: Notes\n\n#### `001-notes` (P1)\n**Definition**: Keep notes.\n' >docs/MILESTONES.md
git add -A && git commit -qm 'Add the roadmap' && git push -q
#: --file
AS_PATH=idea.md
echo 'Save notes in notes.txt' | tee idea.md >answers.md
#: ^(answer|approve 1|approve FEATURE --no-run)|save-notes-txt
git rm -rq specs && git commit -qm 'Start afresh' && git push -q
AS_FEATURE=1
case $COMMAND in *approve* | *change*) ;; *) echo open-ended >../class ;; esac
git speckit new 'Save notes in notes.txt' || [ $? = 3 ]
#: ^answer \S+ (light|2)
git speckit answer 1 'On disk' || [ $? = 3 ]
#: ^answer 1 2
git speckit answer 1 full || [ $? = 3 ]
#: ^approve( 001-notes| FEATURE ID|$)|--dismiss
AS_ID=$(git speckit discover -m 'Add an index' --json | sed 's/.*"id":"\([^"]*\)".*/\1/')
#: ^unblock
git speckit block 001-notes T003 -m 'Which port?'
AS_TASK=T003
#: ^(done|progress|release)
AS_ID=$(git speckit next --claim --json | sed 's/.*"claim":"\([^"]*\)".*/\1/')
cd ../app.worktrees/001-notes
echo store >store.txt
sed -i.old 's/\[ \] \(T00[12]\)/[x] \1/' specs/001-notes/tasks.md && rm specs/001-notes/*.old
#: ^release.*TASK
git speckit release && cd "$OUT/app"
AS_ID=$(git speckit claim 001-notes T001 --json | sed 's/.*"claim":"\([^"]*\)".*/\1/')
#: ^(diff|rollback|gc --discard)
AS_ID=$(git speckit checkpoint --json | sed 's/.*"id":"\([^"]*\)".*/\1/')
echo changed >>a.txt
#: ^gc --discard
git speckit checkpoint && git config speckit.keepCheckpoints 1ms
#: ^(undo$|complete\b|why|verify --check)
echo '[ "$SPECKIT_TASKS" != T003 ] || seq 20 | tee T002.txt >src/store.rs' >>../agent.sh
git speckit run
AS_PATH=src/store.rs
#: ^complete\b
cat >>../agent.sh <<'END'
case $SPECKIT_STEP in
accept) reply '{"accepted": true, "reasons": ["FR-001 is as tested"]}' ;;
docs) echo 'Notes can be saved.' >README.md ;;
release | retro) printf '# Notes\n\nNotes can be saved and listed.\n' >"$dir/$SPECKIT_STEP.md" ;;
esac
END
#: ^land|^handoff|PATH tail
git speckit run --land none
#: ^handoff|PATH tail
git -c speckit.checkTimeout=1ms speckit land --land pr || [ $? = 3 ]
cd ../app.worktrees/001-notes
AS_ID=7 AS_PATH=$PWD
#: PATH tail
git speckit handoff
#: -C \S+ speckit diff|speckit undo|^(undo \S|log|watch (--wait|claim .*(FIX|resume)|work))
git speckit step
git config speckit.stale development=0
AS_PATH=../app.worktrees/001-notes
#: --follow
AROUND='eval "exec $COMMAND" >../seen & until [ -s ../seen ]; do kill -0 $!; sleep 0.02; done; kill $!'
#: ^watch work
git speckit watch claim "$AS_PATH" resume
cd "$AS_PATH"
#: ^watch adopt
AS_PATH=../fix-typo
git worktree add -q -b fix/typo $AS_PATH && git -C $AS_PATH commit -q --allow-empty -m Begin
#: ^(clear (FEATURE|001)|worktree (remove|restore))
git speckit worktree add 001-notes
AS_PATH=../app.worktrees/001-notes AS_NAME=001-notes
#: ^worktree restore
git speckit worktree remove 001-notes
#: ^renumber (005|FEATURE)
git speckit step --describe Search
git speckit renumber search 5
AS_FEATURE=search AS_NUMBER=9
#: upstream
git remote add upstream "$OUT/remote.git"
#: ^init
git config speckit.agentCommand '' && git config speckit.agent claude
printf '#!/bin/sh\nexit 1\n' >../bin/claude && chmod +x ../bin/claude
#: ^mcp
HELLO='{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}'
AROUND='printf "%s\n" "$HELLO" "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}" | eval "$COMMAND"'
#: completions bash
AROUND='bash -ec "$COMMAND"'
#: completions zsh
AROUND='zsh -fc "autoload -U compinit; compinit -u -D; $COMMAND"'
#: completions fish
AROUND='fish --no-config -c "$COMMAND"'
#: ^(--help|man |git help)
MANPATH=$OUT/man
mkdir -p ../man/man1 ../man/man5 && cp "$PROJECT"/man/*.1 ../man/man1 && cp "$PROJECT"/man/*.5 ../man/man5
