#: git speckit gc --dry-run
git speckit run
