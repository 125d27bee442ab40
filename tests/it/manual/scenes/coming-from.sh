#: git speckit next 002-search
cp -R specs/001-notes specs/002-search
git show origin/main:specs/001-notes/tasks.md >specs/002-search/tasks.md
git speckit status 001-notes | grep -q '^001-notes  *done'
