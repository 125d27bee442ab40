//! The board's own look at the files agrees with git's, whatever it remembers of the last one.

use super::expect;
use crate::support::sandbox::Sandbox;

#[test]
fn every_kind_of_change_is_seen_right_after_a_clean_scan() {
    let sandbox = Sandbox::project();
    sandbox.sh("mkdir -p a/b a.d; echo one >a/b/c.txt; echo one >a/d.txt; echo one >a.d/e; ln -s d.txt a/link
                for n in $(seq 20); do mkdir f$n; echo one >f$n/file; done");
    sandbox.commit();
    let cache = sandbox.repo.join(".git/speckit/scans/main");
    for (change, ruling) in [
        ("echo two >a/b/c.txt", "dirty"),
        ("cp -p a/d.txt ../times; echo two >a/d.txt; touch -r ../times a/d.txt", "dirty"),
        ("echo new >a/b/new.txt", "dirty"),
        ("cp -pR a/b ../folder; mv a/b/c.txt a/b/f.txt; touch -r ../folder a/b", "dirty"),
        ("mkdir a/b/new; echo new >a/b/new/file", "dirty"),
        ("rm a.d/e", "dirty"),
        ("rm -r a/b", "dirty"),
        ("mv a/b ../moved; ln -s ../../moved a/b", "dirty"),
        ("rm a/d.txt; mkdir a/d.txt", "dirty"),
        ("chmod +x a/d.txt", "dirty"),
        ("ln -sf e.txt a/link", "dirty"),
        ("touch a/d.txt; mkdir a/empty; echo noise >a/b/run.log", "ok"),
    ] {
        sandbox.sh("rm -rf a a.d; git reset -q --hard; sleep 0.02; git update-index -q --refresh --force-write-index");
        expect(&sandbox, &sandbox.repo, "--all", "ok");
        assert!(cache.exists() || cfg!(not(unix)));
        sandbox.sh(change);
        expect(&sandbox, &sandbox.repo, "--all", ruling);
    }
    std::fs::write(&cache, "torn").unwrap();
    expect(&sandbox, &sandbox.repo, "--all", "ok");
}
