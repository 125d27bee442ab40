#: cd ~/my-project
ln -s "$PWD" ~/my-project
