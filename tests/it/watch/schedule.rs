//! `watch schedule`, with a scratch home and stand-ins for the three schedulers.

use super::NOW;
use crate::support::sandbox::Sandbox;

/// Only the stand-in named in `$OUT/present` answers as a working scheduler does.
const STAND_IN: &str = r#"#!/bin/sh
me=${0##*/}; echo "$me $*" >>"$OUT/asked"
grep -q "$me" "$OUT/present" || { echo "$me is out of order" >&2; exit 1; }
case "$me $1" in
"crontab -l") cat "$OUT/table" ;;
"crontab -") cat >"$OUT/table" ;;
esac
"#;

fn with_scheduler(program: &str) -> Sandbox {
    let mut sandbox = Sandbox::feature();
    ["systemctl", "launchctl", "crontab"].iter().for_each(|name| sandbox.write(&format!("../bin/{name}"), STAND_IN));
    sandbox.sh(&format!("chmod +x ../bin/*; echo {program} >../present; echo '0 3 * * * backup' >../table"));
    sandbox.env.insert("PATH".to_owned(), format!("{}/bin:{}", sandbox.root.display(), sandbox.env["PATH"]));
    sandbox
}

#[test]
fn systemd_and_launchd_get_their_files_and_lose_them_again() {
    for (program, keeps_workers) in [("systemctl", "KillMode=process"), ("launchctl", "AbandonProcessGroup")] {
        let sandbox = with_scheduler(program);
        let installed = sandbox.json("watch schedule install --dispatch --interval 5");
        let text = sandbox.read(installed["files"][0].as_str().unwrap());
        assert!(
            [keeps_workers, "--dispatch", &format!("{}/bin", sandbox.root.display())]
                .iter()
                .all(|it| text.contains(it)),
            "{text}"
        );
        sandbox.speckit("watch schedule status").ok().says("every 5 minutes");
        assert_eq!(sandbox.json("watch schedule uninstall")["installed"], false);
        assert_eq!(sandbox.sh("find \"$HOME\" -name 'git-speckit-*'"), "");
    }
}

#[test]
fn a_gate_only_cron_line_logs_the_plan_and_leaves_the_users_own_lines() {
    let mut sandbox = with_scheduler("crontab");
    sandbox.speckit("step").ok();
    sandbox.speckit("watch schedule install").exits(129);
    sandbox.speckit("watch schedule install --dispatch --with cron").ok();
    sandbox.speckit(&format!("watch schedule install --gate-only --with cron {NOW}")).ok();
    let table = sandbox.read("../table");
    let ["0 3 * * * backup", line] = table.lines().collect::<Vec<_>>()[..] else { panic!("{table}") };
    sandbox.sh_in(&sandbox.root, &format!("PATH=/nowhere; {}", line.strip_prefix("*/15 * * * * ").unwrap()));
    assert!(sandbox.sh("cat .git/speckit/logs/watch/*.log").contains("resume"));
    assert_eq!(sandbox.events("repair_claimed").len(), 0);
    sandbox.speckit("watch schedule uninstall").ok();

    sandbox.write("../present", "");
    sandbox.speckit("watch schedule install --dispatch --with cron").exits(1).says("out of order");
    sandbox.env.insert("CI".to_owned(), "true".to_owned());
    sandbox.speckit("watch schedule install --dispatch").exits(1).says("in_ci");
    assert_eq!(sandbox.read("../table"), "0 3 * * * backup\n");
}
