#: git speckit init
# A Make project with no features, and something called claude.
git remote remove origin
mv specs/001-notes ../later
printf 'test:\n\tsh check.sh\n' >Makefile
git add -A && git commit -qm 'Add a Makefile'
git config --global --unset speckit.gate.test
git config --global --unset speckit.agentCommand
git config --global speckit.agent claude
printf '#!/bin/sh\nexit 1\n' >../bin/claude && chmod +x ../bin/claude
#: git speckit new
git config speckit.agentCommand 'sh "$OUT/agent.sh"'
#: git speckit next 2
git speckit undo
mv ../later specs/002-search && git add -A && git commit -qm 'Plan the search'
