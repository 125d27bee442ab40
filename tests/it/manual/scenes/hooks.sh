#: git speckit init
cp -R specs/001-notes specs/002-search
printf '\n## Depends On\n\n- 001-notes\n' >>specs/002-search/spec.md
git add -A && git commit -qm 'Plan the search' && git push -q
git config --global --unset speckit.agentCommand
git config speckit.agent claude
printf '#!/bin/sh\nexit 1\n' >../bin/claude && chmod +x ../bin/claude
#: git push origin mine
git switch -qc mine
sed -i.old 's/\[ \] T001/[x] T001/' specs/001-notes/tasks.md && git commit -qam 'Add the store'
#: git pull
sed -i.old 's/\[ \]/[x]/' specs/001-notes/tasks.md && git commit -qam 'Do the rest'
git push -q --no-verify origin mine:main
git switch -q main
