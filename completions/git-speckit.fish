# Completion for `git speckit`, added to fish's own for git.
# Source it, or save it as ~/.config/fish/conf.d/git-speckit.fish.
function __git_speckit_offer
    set -l before (commandline -opc)
    set -l typed (commandline -ct)
    set -l last 1
    test $before[1] = git; and set last (contains -i -- speckit $before)
    set -l program $before[1..$last]
    set -e before[1..$last]
    set -l lines (command $program completions fish -- (string escape -- $before) "$typed" 2>/dev/null)
    if test "$lines[1]" = files
        __fish_complete_path "$typed"
    else
        string join \n -- $lines[2..]
    end
end

complete -c git-speckit -f -a '(__git_speckit_offer)'
# Not every version of fish hands over to git-speckit by itself.
complete -c git -f -n '__fish_git_using_command speckit' -a '(__git_speckit_offer)'
