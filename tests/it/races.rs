//! Many processes and clones at once. These run a sample, and everything with `SPECKIT_FULL_RACES=1`.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::support::sandbox::{FEATURE, Finish, Ran, Sandbox, TASKS, wait_until};
use crate::support::team::{Member, Team, Transport};

fn size(sample: usize, full: usize) -> usize {
    if std::env::var_os("SPECKIT_FULL_RACES").is_some() { full } else { sample }
}

/// Four processes in each place race for one task, while refs are being packed in `packed`.
fn race(team: &Team, places: &[Member], packed: &[Member], rounds: usize) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stop = Stop(&is_over);
        scope.spawn(|| {
            for repo in packed.iter().cycle().take_while(|_| !is_over.load(Ordering::Relaxed)) {
                team.sandbox.command(&repo.path, "git").args(["pack-refs", "--all"]).finish();
            }
        });
        for round in 1..=rounds {
            let racers = places.iter().cycle().skip(round).take(4 * places.len());
            let started: Vec<_> = racers.map(|place| (place, place.spawn("claim 001-notes T001 --json"))).collect();
            let ended = started.into_iter().map(|(place, child)| (place, Ran::of(child)));
            let (won, lost): (Vec<_>, Vec<_>) = ended.partition(|(_, ran)| ran.code == Some(0));
            let [(winner, claim)] = &won[..] else {
                panic!("round {round} had {} winners: {:?}", won.len(), lost[0].1)
            };
            assert_eq!(claim.json()["fence"], round);
            let holder = format!("(in {})", winner.path.file_name().unwrap().display());
            lost.into_iter().for_each(|(_, ran)| drop(ran.exits(4).says(&holder)));
            winner.speckit("release").ok().says("released");
        }
    });
}

#[test]
fn one_of_32_processes_in_8_worktrees_wins() {
    let team = Team::new();
    team.sandbox.sh("for n in 1 2 3 4 5 6 7 8; do git worktree add -q --detach ../w$n; done");
    let worktrees: Vec<Member> = (1..=8).map(|n| team.member(&format!("w{n}"))).collect();
    race(&team, &worktrees, &[team.member("repo")], size(3, 200));
}

fn clones_race(transport: Transport) {
    let team = Team::of(Sandbox::feature(), transport);
    let clones: Vec<Member> = (1..=8).map(|n| team.join(&format!("c{n}"))).collect();
    race(&team, &clones, &[&clones[..], &[team.remote()]].concat(), size(1, 200));
}

#[test]
fn one_of_32_processes_in_8_clones_wins_over_a_path() {
    clones_race(Transport::Path);
}

#[test]
fn one_of_32_processes_in_8_clones_wins_over_a_daemon() {
    clones_race(Transport::Daemon);
}

#[test]
fn only_one_clone_starts_an_agent() {
    let team = Team::new();
    team.sandbox.agent("pause agent; build");
    let clones = [team.join("a"), team.join("b")];
    clones.iter().for_each(|clone| drop(clone.sh("git config user.name Same")));
    let runs = clones.map(|clone| clone.spawn("step")).map(std::sync::Mutex::new);
    wait_until("a loser", || runs.iter().any(|run| run.lock().unwrap().try_wait().unwrap().is_some()));
    team.sandbox.let_go("agent");
    let codes: BTreeSet<_> = runs.map(|run| Ran::of(run.into_inner().unwrap()).code).into();
    assert_eq!(codes, [Some(0), Some(4)].into());
    assert_eq!(team.sandbox.calls(), ["implement T001 T002"]);
}

fn drain(transport: Transport, land: &str, features: usize) {
    let sandbox = Sandbox::project();
    let ids: Vec<String> = (1..=features).map(|number| format!("{number:03}-part")).collect();
    ids.iter().for_each(|id| sandbox.add_feature(id, TASKS));
    sandbox.commit();
    sandbox.set("land", land);
    sandbox.agent("build; case $PWD:$SPECKIT_TASKS in */doomed.worktrees/*:T003) pause agent ;; esac");
    let team = Team::of(sandbox, transport);
    let [doomed, others @ ..] = ["doomed", "a", "b", "c"].map(|name| team.join(name));
    doomed.sh("git config speckit.lease 3s");

    let mut killed = doomed.spawn("run --all");
    team.sandbox.wait_for("agent");
    let runs = others.each_ref().map(|clone| clone.spawn("run --all --max-iterations 500"));
    killed.kill().unwrap();
    killed.wait().unwrap();
    team.sandbox.let_go("agent");
    runs.map(Ran::of).into_iter().for_each(|ran| drop(ran.ok()));
    wait_until("the lease to end", || {
        others[0].sync().is_object() && others[0].status(&ids[0])["holders"][0].is_null()
    });
    others[0].speckit("run --all").ok();
    // The killed clone comes back with a step that another has done since.
    doomed.speckit("run --all").ok();

    let fresh = team.join("fresh");
    let mut accepted = fresh.accepted();
    accepted.sort();
    assert_eq!(
        accepted,
        ids.iter().flat_map(|id| [format!("{id} T001 T002"), format!("{id} T003")]).collect::<Vec<_>>()
    );
    assert_eq!(team.sandbox.calls().len(), 2 * features + 1);
    let landings = fresh.log().into_iter().filter(|event| event["type"] == "landed").count();
    assert_eq!(landings, if land == "none" { 0 } else { features });
    if land == "push" {
        assert_eq!(team.remote().sh("git ls-tree -r --name-only main src").lines().count(), 3 * features);
        assert_eq!(team.remote().sh("git log --oneline --grep ^Feature: main").lines().count(), features);
    }
}

#[test]
fn four_clones_drain_the_features_over_a_path_though_one_is_killed() {
    drain(Transport::Path, "push", size(4, 20));
}

#[test]
fn four_clones_drain_the_features_over_a_daemon_though_one_is_killed() {
    drain(Transport::Daemon, "push", size(4, 20));
}

#[test]
fn a_feature_that_is_finished_but_not_pushed_is_not_done_again() {
    drain(Transport::Path, "local", size(2, 20));
    drain(Transport::Path, "none", size(2, 20));
}

#[test]
fn clones_that_start_features_at_once_get_different_numbers() {
    let team = Team::new();
    let clones = ["login", "search", "export"].map(|name| (name, team.join(name)));
    let runs =
        clones.each_ref().map(|(name, clone)| clone.spawn(&format!("run --describe {name} --max-iterations 1 --json")));
    let ids = runs.map(|run| Ran::of(run).exits(5).json()["feature"].as_str().unwrap()[..3].to_owned());
    assert_eq!(BTreeSet::from(ids), ["002", "003", "004"].map(str::to_owned).into());
}

/// Random commands in three clones that lose and regain the remote.
fn converge(transport: Transport, seed: u64) {
    let sandbox = Sandbox::feature();
    sandbox.add_feature("002-tags", TASKS);
    sandbox.commit();
    sandbox.set("land", "none");
    sandbox.set("unit", "task");
    let (team, mut random) = (Team::of(sandbox, transport), fastrand::Rng::with_seed(seed));
    let clones = ["a", "b", "c"].map(|name| team.join(name));
    let mut written = BTreeSet::new();
    let events_of = |clone: &Member| -> Vec<String> {
        clone.sh("git rev-list --glob=refs/speckit/features").lines().map(str::to_owned).collect()
    };
    for turn in 0..size(24, 80) {
        let (clone, feature) = (&clones[random.usize(..3)], [FEATURE, "002-tags"][random.usize(..2)]);
        match random.u8(..8) {
            0 => clone.go_offline(),
            1 | 2 => clone.go_online(),
            _ => {}
        }
        let command = match random.u8(..10) {
            0 => format!("block {feature} -m {turn}"),
            1 | 2 => format!("unblock {feature}"),
            3 => format!("pause {feature}"),
            4 => format!("claim {feature} T003"),
            5 => format!("release {feature} --force"),
            6 | 7 => format!("step {feature}"),
            _ => "sync".to_owned(),
        };
        let code = clone.speckit(&format!("{command} --json")).json()["error"]["code"].take();
        let refusals = ["remote_failed", "claim_held", "blocked", "already_done", "needs_person"];
        assert!(code.is_null() || refusals.iter().any(|refusal| code == *refusal), "seed {seed}, {command}: {code}");
        written.extend(events_of(clone));
    }
    clones.iter().for_each(Member::go_online);
    for _ in 0..2 {
        let mut order = clones.each_ref();
        random.shuffle(&mut order);
        order.iter().for_each(|clone| assert_eq!(clone.sync()["set_aside"], Value::Array(Vec::new())));
    }
    let fresh = team.join("fresh");
    let state = |clone: &Member| {
        let counts = [FEATURE, "002-tags"].map(|feature| clone.status(feature)["tasks"].take());
        (clone.sh("git for-each-ref refs/speckit/features refs/speckit/claims refs/notes"), clone.log(), counts)
    };
    clones.iter().for_each(|clone| assert_eq!(state(clone), state(&fresh), "seed {seed}"));
    assert!(written.is_subset(&events_of(&fresh).into_iter().collect()), "seed {seed} lost an event");
    assert_eq!(BTreeSet::from_iter(fresh.accepted()).len(), fresh.accepted().len(), "seed {seed} did a step twice");
}

#[test]
fn clones_agree_after_random_events_partitions_and_syncs() {
    for seed in 0..size(2, 20) as u64 {
        converge([Transport::Path, Transport::Daemon][seed as usize % 2], seed);
    }
}
