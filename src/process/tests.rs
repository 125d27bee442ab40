use std::time::Duration;

use super::*;

fn job<'a>(script: &str, mark: &'a str) -> Job<'a> {
    Job { command: shell(script), stdin: b"", timeout: Duration::from_secs(60), mark }
}

fn unique_mark() -> String {
    format!("test mark,{}", fastrand::u64(..))
}

fn is_alive(pid: &str) -> bool {
    let state = match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(stat) => stat.rsplit(") ").next().unwrap().as_bytes().to_vec(),
        Err(_) if cfg!(target_os = "linux") => return false,
        Err(_) => capture(&mut shell(&format!("ps -o state= -p {pid}")), b"").unwrap().stdout,
    };
    !matches!(state.first(), None | Some(b'Z' | b'X'))
}

#[test]
fn capture_passes_large_input_through() {
    let input = vec![b'x'; 3 << 20];
    let captured = capture(&mut shell("cat; echo no >&2; exit 3"), &input).unwrap();
    assert_eq!((captured.code, captured.stdout == input, &captured.stderr[..]), (Some(3), true, &b"no\n"[..]));
}

#[test]
fn a_job_reports_how_it_ended_and_what_it_printed() {
    let prompt = "a \"%&\n".repeat(50_000);
    for (script, end, output) in [
        ("cat", End::Exited(0), prompt.as_str()),
        ("printf 'a\\r\\n\\nb'; exit 4", End::Exited(4), "a\n\nb\n"),
        ("echo gone >&2; kill -9 $$", End::Signalled(9), "gone\n"),
    ] {
        let job = Job { stdin: prompt.as_bytes(), ..job(script, "ends") };
        assert!(collect(job, 1 << 20).unwrap() == (end, output.to_owned()), "{script}");
    }
}

#[test]
fn output_is_bounded() {
    let mut longest = 0;
    supervise(job("head -c 20000000 /dev/zero", "endless"), &mut |_, line| {
        longest = longest.max(line.len());
        Flow::Continue
    })
    .unwrap();
    assert!((1..2 * crate::limits::OUTPUT_LINE_BYTES).contains(&longest));
    for collect in [collect, collect_leaving_children] {
        let (_, text) = collect(job("echo first; yes | head -n 50000; echo last", "long"), 400).unwrap();
        assert!(text.len() <= 400 && text.starts_with("first\n") && text.ends_with("last\n"), "{text}");
        assert!(text.contains("bytes left out"));
    }
}

#[test]
fn nothing_outlives_its_job() {
    let mut scripts = vec!["sleep 600 & echo $!", "env -i sleep 600 & echo $!", "trap '' TERM; sleep 600 & echo $!"];
    if which::which("setsid").is_ok() {
        scripts.extend(["(setsid sleep 600 & echo $!)"; 40]);
        scripts.push("(setsid sleep 600 & echo $!); sleep 0.6");
    }
    for script in scripts {
        let (end, pid) = collect(job(script, "leaves"), 100).unwrap();
        assert!(end.success() && !is_alive(pid.trim()), "{script}");
    }
}

#[test]
fn a_job_can_be_stopped_or_run_out_of_time() {
    let soon = Duration::from_millis(20);
    for flow in [Flow::Stop, Flow::StopAfter(soon)] {
        assert_eq!(supervise(job("echo done; sleep 600", "stops"), &mut |_, _| flow).unwrap(), End::Stopped);
    }
    for script in ["sleep 600", "yes", "kill -STOP $$", "exec >&- 2>&-; sleep 600"] {
        assert_eq!(collect(Job { timeout: soon, ..job(script, "slow") }, 100).unwrap().0, End::TimedOut);
    }
}

#[test]
fn daemons_of_a_successful_job_live_until_their_mark_is_ended() {
    let mark = unique_mark();
    let (_, kept) = collect_leaving_children(job("sleep 600 & echo $!", &mark), 100).unwrap();
    let (_, failed) = collect_leaving_children(job("sleep 600 & echo $!; exit 1", &mark), 100).unwrap();
    collect(job("sleep 600 &", &mark), 100).unwrap();
    assert_eq!(end_marked(&mark[..mark.len() - 1]), 0);
    assert!(is_alive(kept.trim()) && !is_alive(failed.trim()));
    assert_eq!(end_marked(&mark), 1);
    assert!(!is_alive(kept.trim()));
}

#[test]
fn a_detached_process_writes_to_its_log() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("logs/run.log");
    let pid = spawn_detached(shell("echo out; echo err >&2"), &log).unwrap().to_string();
    while is_alive(&pid) {
        std::thread::yield_now();
    }
    assert_eq!(std::fs::read_to_string(log).unwrap(), "out\nerr\n");
}
