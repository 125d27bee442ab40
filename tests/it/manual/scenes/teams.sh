#: git speckit sync
git speckit step
#: git speckit next --claim
git pull -q
mkdir specs/002-search && git show main~:specs/001-notes/tasks.md >specs/002-search/tasks.md
cp specs/001-notes/spec.md specs/001-notes/plan.md specs/002-search
git add -A && git commit -qm 'Plan the search' && git push -q
#: git speckit done
echo store >store.txt
sed -i.old 's/\[ \] \(T00[12]\)/[x] \1/' specs/002-search/tasks.md && rm specs/002-search/*.old
#: git speckit sync
# This clone does a step out of reach, and another takes the claim.
git speckit next --claim
echo list >list.txt
sed -i.old 's/\[ \]/[x]/' specs/002-search/tasks.md && rm specs/002-search/*.old
mv "$OUT/remote.git" "$OUT/away.git"
git speckit done
mv "$OUT/away.git" "$OUT/remote.git"
git clone -q "$OUT/remote.git" "$OUT/other"
(cd "$OUT/other" && git speckit sync && git speckit release 002-search --force && git speckit claim 002-search)
#: git speckit sync
for start in other:login app:search; do
  cd "$OUT/${start%:*}"
  git -c speckit.sync=false speckit step --describe "${start#*:}"
done
git -C ../other speckit sync
