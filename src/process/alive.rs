//! Whether another program's process still exists.

/// True where that cannot be told, since nothing may be freed on a guess.
#[cfg(unix)]
pub fn may_be_alive(pid: u32) -> bool {
    let pid = i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw);
    pid.is_none_or(|pid| rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

#[cfg(not(unix))]
pub fn may_be_alive(_: u32) -> bool {
    true
}

/// Whether some process has `file` among its arguments, as an editor does. False where that cannot be told.
pub fn is_named_by_a_process(file: &std::path::Path) -> bool {
    bstr::ByteSlice::contains_str(&command_lines()[..], file.as_os_str().as_encoded_bytes())
}

fn command_lines() -> Vec<u8> {
    if cfg!(target_os = "linux") {
        let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        return processes.flat_map(|process| std::fs::read(process.path().join("cmdline"))).flatten().collect();
    }
    let listed = super::capture(std::process::Command::new("/bin/ps").args(["-axww", "-o", "command="]), b"");
    listed.map(|listed| listed.stdout).unwrap_or_default()
}
