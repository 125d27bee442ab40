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
