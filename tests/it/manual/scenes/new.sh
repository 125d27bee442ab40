#: git speckit new
echo 'Save notes in notes.txt' >idea.md
