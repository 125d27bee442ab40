#: git speckit verify --check
printf '# Notes\n\n## Requirements\n\n- FR-001: A note can be saved.\n- FR-002: Notes are listed newest first.\n' >specs/001-notes/spec.md
sed -i.old 's/List the notes/& (FR-002)/' specs/001-notes/tasks.md && rm specs/001-notes/*.old
echo '[ "$SPECKIT_TASKS" != T003 ] || seq 20 >src/store.rs' >>../agent.sh
git speckit run
#: git fetch
git push -q && git speckit sync
git init -q ../ci && cd ../ci && git remote add origin "file://$OUT/remote.git"
git fetch -q --depth 1 origin main && git checkout -q --detach FETCH_HEAD
#: git speckit why
cd ../app
