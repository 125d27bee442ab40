//! Bytes on disk that git's filters and line-ending conversions hide.

use super::repositories::made_by;
use crate::support::outside;
use crate::support::sandbox::{FEATURE, Sandbox};

const FILTERS: &str = r"git config filter.strip.clean 'grep -v ^OUT'; git config filter.mask.clean 'tr 0-9 x'
    printf '*.nb filter=strip\n*.ini filter=mask\n*.auto text=auto\n*.bat eol=crlf\n' >.gitattributes";
const FILES: &str = r"{ echo code; seq -f 'OUT %g' 100; } >f.nb; chmod +x f.nb; echo pin=1234 >f.ini
    printf 'a\r\n' >f.auto; printf 'a\n' >f.bat; printf 'a\r\nb\n' >f.mixed.bat; printf 'a\r\n' >f.crlf.bat; echo a >f.sh";
const STATE: &str = "cksum f.*; find f.* -perm -100; git status --porcelain";

fn has_blob_of(sandbox: &Sandbox, file: &str) -> bool {
    sandbox.sh(&format!("git cat-file -e $(git hash-object --no-filters {file}) || echo no")).is_empty()
}

#[test]
fn a_rollback_and_its_undo_bring_them_back() {
    for autocrlf in ["false", "input", "true"] {
        for then in ["true", "git add -A", "git add -A; git commit -qm files"] {
            let sandbox = made_by(&format!("git config core.autocrlf {autocrlf}; {FILTERS}; {FILES}; {then}"), "repo");
            let before = sandbox.sh(STATE);
            // The second goes by what the first has found.
            sandbox.sh("git speckit checkpoint; git speckit checkpoint");
            sandbox.sh("echo z | tee -a f.*; echo pin=5678 >f.ini; printf 'code\nOUT other\n' >f.nb");
            let after = sandbox.sh("cksum f.*");
            sandbox.speckit("rollback").ok();
            assert_eq!(sandbox.sh(STATE), before, "{autocrlf}: {then}");
            sandbox.speckit("undo").ok();
            assert_eq!(sandbox.sh("cksum f.*"), after, "{autocrlf}: {then}");
        }
    }
}

#[test]
fn a_restored_worktree_has_them() {
    let sandbox = made_by(&format!("{FILTERS}; {FILES}; git add -A; git commit -qm files"), "repo");
    sandbox.speckit(&format!("worktree add {FEATURE}")).ok();
    let there = |script: &str| sandbox.sh_in(&sandbox.worktree(FEATURE), script);
    let before = there(&format!("{FILES}; git add -A; {STATE}"));
    sandbox.sh(&format!("git speckit worktree remove {FEATURE}; git speckit worktree restore {FEATURE}"));
    assert_eq!(there(STATE), before);
}

#[test]
fn what_a_checkout_gives_back_is_not_copied() {
    let script = r"git config filter.code.clean 'tr a-y b-z'; git config filter.code.smudge 'tr b-z a-y'
        printf '*.key filter=code\n*.bat eol=crlf\n' >.gitattributes; echo secret >f.key; printf 'a\r\n' >f.bat
        git add -A; git commit -qm files; git speckit checkpoint";
    let sandbox = made_by(script, "repo");
    assert!(!has_blob_of(&sandbox, "f.key") && !has_blob_of(&sandbox, "f.bat"));
}

#[test]
fn lfs_content_is_copied_only_until_it_is_committed() {
    let Some(_) = outside::program("git-lfs") else { return };
    let script =
        "git lfs install; git lfs track '*.bin'; seq 1000 | tee edited.bin >same.bin; git add -A; git commit -qm lfs
                  seq 2000 >edited.bin; seq 3000 >staged.bin; git add staged.bin";
    let sandbox = made_by(script, "repo");
    let before = sandbox.sh("cksum *.bin");
    sandbox.speckit("checkpoint").ok();
    assert!(!has_blob_of(&sandbox, "same.bin"));
    sandbox.sh("git reset -q --hard; rm -r .git/lfs/objects");
    sandbox.speckit("rollback").ok();
    assert_eq!(sandbox.sh("cksum *.bin"), before);
}

#[test]
fn gc_keeps_their_only_copy() {
    let sandbox = made_by(&format!("{FILTERS}; {FILES}; git add -A; git commit -qm files"), "repo");
    sandbox.sh("git speckit checkpoint; rm f.nb; git restore f.nb; git config speckit.keepCheckpoints 1ms");
    sandbox.speckit("gc").ok().says("f.nb");
    assert_eq!(sandbox.sh("git speckit rollback >/dev/null; grep -c OUT f.nb"), "100");
}
