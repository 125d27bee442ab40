#: git for-each-ref
mkdir src && echo 'fn main() {}' >src/main.rs
git speckit checkpoint
