#: git speckit demo
git config --global --unset speckit.skip
