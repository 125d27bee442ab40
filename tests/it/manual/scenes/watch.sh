#: git speckit watch
git speckit step
git worktree add -q -b fix/typo ../typo
(cd ../typo && echo fixed >>a.txt && git commit -qam 'Fix a typo')
git merge -q --no-ff --no-edit fix/typo
git config speckit.stale development=0,done=0
