# Completion for `git speckit`. git's own completion calls this function by its name.
# Source it, or save it as ~/.local/share/bash-completion/completions/git-speckit.
_git_speckit() {
  local first=$((${__git_cmd_idx:-1} + 1)) kind word
  COMPREPLY=()
  {
    # With no reply, git's completion falls back on file names.
    read -r kind && [ "$kind" = words ] || return 0
    while IFS=$'\t' read -r word _; do
      # bash replaces only what follows an equals sign.
      [[ $cur != --*=* ]] || word=${word#*=}
      printf -v word '%q ' "$word"
      COMPREPLY+=("$word")
    done
  } < <(__git speckit completions bash -- "${words[@]:first:cword-first}" "$cur")
  compopt +o default +o bashdefault 2>/dev/null
  return 0
}
